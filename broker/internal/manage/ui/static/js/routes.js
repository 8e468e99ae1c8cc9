// Which page an address shows.

import { connectionPage } from "./pages/connection.js";
import { channelsPage, connectionsPage } from "./pages/connections.js";
import { deadLettersPage, deadQueuesPage } from "./pages/dead.js";
import { definitionsPage } from "./pages/definitions.js";
import { exchangePage } from "./pages/exchange.js";
import { exchangesPage } from "./pages/exchanges.js";
import { overviewPage } from "./pages/overview.js";
import { policiesPage } from "./pages/policies.js";
import { queuePage } from "./pages/queue.js";
import { queuesPage } from "./pages/queues.js";
import { usersPage } from "./pages/users.js";
import { vhostsPage } from "./pages/vhosts.js";

/** @import { Page } from "./live.js" */

/** @type {Record<string, (...names: string[]) => Page>} */
const routes = {
  "": overviewPage,
  queues: queuesPage,
  "queues/*/*": queuePage,
  dead: deadQueuesPage,
  "dead/*/*": deadLettersPage,
  exchanges: exchangesPage,
  "exchanges/*/*": exchangePage,
  connections: connectionsPage,
  "connections/*": connectionPage,
  channels: channelsPage,
  users: usersPage,
  vhosts: vhostsPage,
  policies: policiesPage,
  definitions: definitionsPage,
};

export const currentSection = () => location.hash.slice(2).split("/")[0];

/** @returns {Page} */
export function currentPage() {
  const [section, ...names] = location.hash.slice(2).split("/");
  const route = [section, ...names.map(() => "*")].join("/");
  try {
    if (Object.hasOwn(routes, route)) return routes[route](...names.map(decodeURIComponent));
    throw new Error("The dashboard has no page at this address.");
  } catch (error) {
    return { title: "Not found", load: () => Promise.reject(error) };
  }
}

import { get, path } from "../api.js";
import { button, empty, pageHeader } from "../components/blocks.js";
import { MessageBrowser } from "../components/messages.js";
import { confirmPurge, moveMessages } from "../components/queue-actions.js";
import { oldestAge } from "../components/queues.js";
import { table } from "../components/table.js";
import { attempt } from "../components/toast.js";
import { h } from "../dom.js";
import { DEAD_PATTERN, FAILURE_HEADERS, isDeadLetterQueue, originOf } from "../envelope.js";
import { count, plural } from "../format.js";
import { address, resourceLink } from "../links.js";

/** @import { Column } from "../components/table.js" */
/** @import { Page } from "../live.js" */
/** @import { Listing, Queue } from "../types.js" */

const allClear = () => empty("check", "No dead letters", "A job that fails every attempt is kept here, with its error, until you replay or purge it.");

/** @type {Column<Queue>[]} */
const columns = [
  { label: "Queue", cell: (q) => resourceLink("dead", q) },
  { label: "Dead letters", kind: "number", cell: (q) => count(q.messages_ready) },
  { label: "Oldest", kind: "number wide", cell: oldestAge },
  { label: "", kind: "end", cell: (q) => button("Replay all", () => replay(q), { icon: "replay", kind: "small" }) },
];

/** @returns {Page} */
export function deadQueuesPage() {
  return {
    title: "Dead letters",
    async load() {
      /** @type {Listing<Queue>} */
      const { items } = await get("queues", {
        name: DEAD_PATTERN,
        use_regex: true,
        columns: "name,vhost,messages_ready,oldest_message_age",
        sort: "messages_ready",
        sort_reverse: true,
        page: 1,
        page_size: 500,
      });
      // By name, so that a row does not change places just as its button is pressed.
      const queues = items.filter((q) => q.messages_ready > 0 && isDeadLetterQueue(q.name)).sort((a, b) => a.name.localeCompare(b.name));
      return () => [
        pageHeader("Dead letters", { about: "Jobs that failed for good. Open a queue to see why." }),
        h("section.card", {}, queues.length > 0 ? table(columns, queues, (q) => [q.vhost, q.name]) : allClear()),
      ];
    },
  };
}

/**
 * @param {string} vhost
 * @param {string} name of the dead-letter queue
 * @returns {Page}
 */
export function deadLettersPage(vhost, name) {
  const browser = new MessageBrowser();
  const changed = () => browser.release();
  return {
    title: name,
    async load() {
      /** @type {Queue} */
      const queue = await get(path`queues/${vhost}/${name}`);
      await browser.load(queue);
      const disabled = queue.messages_ready === 0;
      const origin = h("a", { href: address("queues", vhost, originOf(name)) }, originOf(name));
      return () => [
        pageHeader(name, {
          parent: ["dead", "Dead letters"],
          about: h("span", {}, "A replayed job goes back to ", origin, " with its id, and starts again at attempt 1."),
          actions: [
            button("Replay all", () => replay(queue, undefined, changed), { icon: "replay", kind: "primary", disabled }),
            button("Purge", () => confirmPurge(queue, changed), { kind: "danger", disabled }),
            h("a.button", { href: address("queues", vhost, name) }, "Queue details"),
          ],
        }),
        browser.view(plural(queue.messages_ready, "dead letter"), allClear(), (message) =>
          button("Replay", () => replay(queue, [message.id], changed), { icon: "replay", kind: "small" }),
        ),
      ];
    },
  };
}

/**
 * @param {Queue} queue
 * @param {string[]} [ids] all, if absent
 * @param {() => void} [done]
 */
function replay(queue, ids, done) {
  return attempt(async () => {
    const destination = originOf(queue.name);
    const moved = await moveMessages(queue, { destination, ids, remove_headers: FAILURE_HEADERS }).finally(done);
    return `Replayed ${plural(moved, "message")} to ${destination}.`;
  });
}

import { empty, pageHeader, status, tabs, tags } from "../components/blocks.js";
import { List } from "../components/list.js";
import { h } from "../dom.js";
import { ago, count, text } from "../format.js";
import { connectionLink } from "../links.js";

/** @import { Column } from "../components/table.js" */
/** @import { Page } from "../live.js" */
/** @import { Channel, Connection } from "../types.js" */

const sections = { connections: "Connections", channels: "Channels" };

/** @param {Connection} connection */
export function connectionStatus({ state }) {
  return state === "running" ? status("Running", "good") : status(state[0].toUpperCase() + state.slice(1), "warn");
}

/** @param {Connection} connection */
export const clientName = ({ name, client_properties }) => text(client_properties.connection_name || name);

/** @type {Column<Connection>[]} */
const connectionColumns = [
  {
    label: "Client",
    sort: "name",
    cell: (c) => [connectionLink(c.name, clientName(c)), clientName(c) !== c.name && h("small", {}, c.name)],
  },
  { label: "State", sort: "state", cell: connectionStatus },
  { label: "User", kind: "wide", sort: "user", cell: (c) => [c.user, c.ssl && tags("TLS")] },
  { label: "Virtual host", kind: "wide", sort: "vhost", cell: (c) => c.vhost },
  { label: "Channels", kind: "number wide", sort: "channels", cell: (c) => count(c.channels) },
  { label: "Connected", kind: "number wide", sort: "connected_at", cell: (c) => ago(c.connected_at) },
];

/** @type {Column<Channel>[]} */
export const channelFigures = [
  { label: "Mode", kind: "wide", cell: (c) => tags(c.confirm && "confirms", c.transactional && "transactions") },
  { label: "Consumers", kind: "number wide", sort: "consumer_count", cell: (c) => count(c.consumer_count) },
  { label: "Prefetch", kind: "number wide", sort: "prefetch_count", cell: (c) => (c.prefetch_count ? count(c.prefetch_count) : "–") },
  { label: "Unacked", kind: "number", sort: "messages_unacknowledged", cell: (c) => count(c.messages_unacknowledged) },
  { label: "Unconfirmed", kind: "number wide", sort: "messages_unconfirmed", cell: (c) => count(c.messages_unconfirmed) },
];

/** @type {Column<Channel>[]} */
const channelColumns = [
  { label: "Channel", sort: "name", cell: (c) => connectionLink(c.connection_details.name, c.name) },
  { label: "User", kind: "wide", sort: "user", cell: (c) => c.user },
  ...channelFigures,
];

const searchLabel = "Search by address";
const connections = new List("connections", connectionColumns, { searchLabel });
const channels = new List("channels", channelColumns, { searchLabel });

export const connectionsPage = () => clientsPage("connections", connections);
export const channelsPage = () => clientsPage("channels", channels);

/**
 * @template {{name: string}} T
 * @param {keyof typeof sections} section
 * @param {List<T>} list
 * @returns {Page}
 */
function clientsPage(section, list) {
  return {
    title: sections[section],
    async load() {
      const listing = await list.load();
      return () => [
        pageHeader(sections[section], { about: `${count(listing.total_count)} open` }),
        tabs(section, sections),
        list.view(listing, empty("connection", `No ${section}`, "Publishers, consumers and other AMQP clients appear here as they connect.")),
      ];
    },
  };
}

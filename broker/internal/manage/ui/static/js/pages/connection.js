import { get, path, send } from "../api.js";
import { button, card, facts, nothing, pageHeader } from "../components/blocks.js";
import { confirmAction } from "../components/dialog.js";
import { table } from "../components/table.js";
import { h } from "../dom.js";
import { ago, duration } from "../format.js";
import { go } from "../links.js";
import { channelFigures, clientName, connectionStatus } from "./connections.js";

/** @import { Column } from "../components/table.js" */
/** @import { Page } from "../live.js" */
/** @import { Channel, Connection } from "../types.js" */

/** @type {Column<Channel>[]} */
const columns = [{ label: "Number", cell: (c) => c.number }, ...channelFigures];

/**
 * @param {string} name
 * @returns {Page}
 */
export function connectionPage(name) {
  return {
    title: name,
    async load() {
      /** @type {[Connection, Channel[]]} */
      const [connection, channels] = await Promise.all([get(path`connections/${name}`), get(path`connections/${name}/channels`)]);
      const { capabilities: _, ...client } = connection.client_properties;
      return () => [
        pageHeader(clientName(connection), {
          parent: ["connections", "Connections"],
          about: connectionStatus(connection),
          actions: button("Disconnect", () => confirmDisconnect(connection), { kind: "danger" }),
        }),
        h("div.pair", {}, card("Connection", null, describe(connection)), card("Client", null, facts(client))),
        card("Channels", null, channels.length > 0 ? table(columns, channels, (c) => c.number) : nothing("No channels.")),
      ];
    },
  };
}

/** @param {Connection} connection */
function describe(connection) {
  return facts({
    Addresses: connection.name,
    User: connection.user,
    "Virtual host": connection.vhost,
    TLS: connection.ssl ? "yes" : "no",
    Heartbeat: connection.timeout ? duration(connection.timeout) : "off",
    Connected: ago(connection.connected_at),
  });
}

/** @param {Connection} connection */
function confirmDisconnect(connection) {
  const consequence = "Its unacknowledged messages go back to their queues. Most clients reconnect by themselves.";
  confirmAction("Disconnect", clientName(connection), consequence, async () => {
    await send("DELETE", path`connections/${connection.name}`);
    go("connections");
    return "Connection closed.";
  });
}

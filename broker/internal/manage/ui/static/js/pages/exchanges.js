import { path, send } from "../api.js";
import { button, inlineFacts, nothing, pageHeader, tags } from "../components/blocks.js";
import { openDialog } from "../components/dialog.js";
import { checkbox, input, parseTable, select, tableField, vhostField } from "../components/form.js";
import { List } from "../components/list.js";
import { go, resourceLink } from "../links.js";

/** @import { Column } from "../components/table.js" */
/** @import { Page } from "../live.js" */
/** @import { Exchange } from "../types.js" */

/** @param {Exchange} exchange */
export const isBuiltIn = ({ name }) => name === "" || name.startsWith("amq.");

/** @param {Exchange} exchange */
export function exchangeFeatures(exchange) {
  const lifetime = exchange.durable ? "durable" : "transient";
  return tags(isBuiltIn(exchange) ? "built in" : lifetime, exchange.auto_delete && "auto-delete", exchange.internal && "internal");
}

/** @type {Column<Exchange>[]} */
const columns = [
  { label: "Name", sort: "name", cell: (e) => resourceLink("exchanges", e) },
  { label: "Type", sort: "type", cell: (e) => e.type },
  { label: "Features", cell: exchangeFeatures },
  { label: "Arguments", kind: "wide", cell: (e) => inlineFacts(e.arguments) },
];

const list = new List("exchanges", columns, { hasHelpers: true });

/** @returns {Page} */
export function exchangesPage() {
  return {
    title: "Exchanges",
    async load() {
      const exchanges = await list.load();
      return () => [
        pageHeader("Exchanges", {
          about: "An exchange routes each message to the queues that are bound to it.",
          actions: button("Add exchange", openAddExchange, { icon: "add", kind: "primary" }),
        }),
        list.view(exchanges, nothing("No exchanges.")),
      ];
    },
  };
}

function openAddExchange() {
  openDialog({
    title: "Add an exchange",
    verb: "Add exchange",
    body: [
      input("Name", "name", { required: true }),
      vhostField(),
      select("Type", "type", ["direct", "fanout", "topic", "headers"]),
      checkbox("Internal: only other exchanges may publish to it", "internal"),
      tableField("Arguments", "arguments", "alternate-exchange: unrouted"),
    ],
    async submit(values) {
      const name = values.name.trim();
      const exchange = { type: values.type, durable: true, internal: "internal" in values, arguments: parseTable(values.arguments) };
      await send("PUT", path`exchanges/${values.vhost}/${name}`, exchange);
      go("exchanges", values.vhost, name);
      return `Added ${name}.`;
    },
  });
}

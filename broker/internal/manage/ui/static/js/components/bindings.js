// The bindings of a queue or an exchange.

import { path, send } from "../api.js";
import { count } from "../format.js";
import { resourceLink } from "../links.js";
import { button, card, inlineFacts, nothing, tags } from "./blocks.js";
import { confirmAction, openDialog } from "./dialog.js";
import { input, parseTable, row, select, tableField } from "./form.js";
import { table } from "./table.js";

/** @import { Binding } from "../types.js" */
/** @import { Column } from "./table.js" */
/** @typedef {Pick<Binding, "vhost" | "source" | "destination" | "destination_type">} Ends */

const MOST_SHOWN = 200;

/** @param {Ends} ends */
function route({ vhost, source, destination, destination_type }) {
  return path`bindings/${vhost}/e/${source}/${destination_type[0]}/${destination}`;
}

/** @type {Column<Binding>} */
const fromColumn = { label: "From exchange", cell: (b) => resourceLink("exchanges", { vhost: b.vhost, name: b.source }) };

/** @type {Column<Binding>} */
const toColumn = {
  label: "To",
  cell: (b) => [
    resourceLink(`${b.destination_type}s`, { vhost: b.vhost, name: b.destination }),
    b.destination_type === "exchange" && tags("exchange"),
  ],
};

/**
 * @param {string} title
 * @param {Binding[]} bindings
 * @param {Partial<Ends> & {vhost: string}} known the end that the page is about
 */
export function bindingsCard(title, bindings, known) {
  // Every queue has the default exchange's binding, which nobody can change.
  const explicit = bindings.filter((binding) => binding.source !== "");
  /** @type {Column<Binding>[]} */
  const columns = [
    known.source ? toColumn : fromColumn,
    { label: "Routing key", kind: "code", cell: (b) => b.routing_key },
    { label: "Arguments", kind: "wide", cell: (b) => inlineFacts(b.arguments) },
    { label: "", kind: "end", cell: (b) => button("Unbind", () => confirmUnbind(b), { kind: "small danger" }) },
  ];
  return card(title, button("Bind", () => openBind(known), { icon: "add", kind: "small" }),
    explicit.length > 0
      ? table(columns, explicit.slice(0, MOST_SHOWN), (b) => [b.source, b.destination_type, b.destination, b.properties_key])
      : nothing("No bindings."),
    explicit.length > MOST_SHOWN && nothing(`And ${count(explicit.length - MOST_SHOWN)} more.`),
  );
}

/** @param {Partial<Ends> & {vhost: string}} known */
function openBind(known) {
  openDialog({
    title: known.source ? `Bind from ${known.source}` : `Bind to ${known.destination}`,
    verb: "Bind",
    body: [
      known.source
        ? row(select("To", "destination_type", ["queue", "exchange"]), input("Named", "destination", { required: true }))
        : input("From exchange", "source", { required: true }),
      input("Routing key", "routing_key", { placeholder: "orders.*" }),
      tableField("Arguments", "arguments", "x-match: all"),
    ],
    async submit(values) {
      const ends = /** @type {Ends} */ ({ ...values, source: values.source?.trim(), destination: values.destination?.trim(), ...known });
      await send("POST", route(ends), { routing_key: values.routing_key, arguments: parseTable(values.arguments) });
      return "Binding added.";
    },
  });
}

/** @param {Binding} binding */
function confirmUnbind(binding) {
  const consequence = `${binding.source} stops routing “${binding.routing_key}” to it. Messages that match no other binding are lost.`;
  confirmAction("Unbind", binding.destination, consequence, async () => {
    await send("DELETE", route(binding) + path`/${binding.properties_key}`);
    return "Binding removed.";
  });
}

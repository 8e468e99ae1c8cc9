import { get, path, send } from "../api.js";
import { bindingsCard } from "../components/bindings.js";
import { button, card, inlineFacts, nothing, pageHeader, tags } from "../components/blocks.js";
import { confirmAction } from "../components/dialog.js";
import { openPublishDialog } from "../components/publish.js";
import { DEFAULT_EXCHANGE, go } from "../links.js";
import { exchangeFeatures, isBuiltIn } from "./exchanges.js";

/** @import { Page } from "../live.js" */
/** @import { Binding, Exchange } from "../types.js" */

/**
 * @param {string} vhost
 * @param {string} name
 * @returns {Page}
 */
export function exchangePage(vhost, name) {
  const isDefault = name === DEFAULT_EXCHANGE;
  return {
    title: name,
    async load() {
      const route = path`exchanges/${vhost}/${name}`;
      /** @type {[Exchange, Binding[], Binding[]]} */
      const [exchange, outgoing, incoming] = await Promise.all([
        get(route),
        isDefault ? [] : get(`${route}/bindings/source`),
        isDefault ? [] : get(`${route}/bindings/destination`),
      ]);
      return () => [
        pageHeader(isDefault ? "Default exchange" : name, {
          parent: ["exchanges", "Exchanges"],
          about: [tags(exchange.type), exchangeFeatures(exchange), inlineFacts(exchange.arguments)],
          actions: [
            !exchange.internal && button("Publish", () => openPublishDialog(vhost, { exchange: name }), { icon: "send", kind: "primary" }),
            !isBuiltIn(exchange) && button("Delete", () => confirmDelete(exchange), { kind: "danger" }),
          ],
        }),
        isDefault
          ? card("Routes to", null, nothing("The queue whose name is the routing key. It needs no bindings."))
          : [
              bindingsCard("Routes to", outgoing, { vhost, source: name }),
              bindingsCard("Receives from", incoming, { vhost, destination: name, destination_type: "exchange" }),
            ],
      ];
    },
  };
}

/** @param {Exchange} exchange */
function confirmDelete({ vhost, name }) {
  confirmAction("Delete", name, "Its bindings go with it, and clients that publish to it get an error.", async () => {
    await send("DELETE", path`exchanges/${vhost}/${name}`);
    go("exchanges");
    return `Deleted ${name}.`;
  });
}

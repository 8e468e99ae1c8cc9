// Publishing from the page, and the command that does the same from a shell.

import { path, send } from "../api.js";
import { h } from "../dom.js";
import { DEFAULT_EXCHANGE } from "../links.js";
import { openDialog } from "./dialog.js";
import { input, parseTable, row, tableField, textarea } from "./form.js";

/** @import { Values } from "./form.js" */

const PERSISTENT = 2;

/**
 * @param {string} vhost
 * @param {{queue: string} | {exchange: string}} target
 */
export function openPublishDialog(vhost, target) {
  const toQueue = "queue" in target;
  const exchange = toQueue ? DEFAULT_EXCHANGE : target.exchange;
  openDialog({
    title: `Publish to ${toQueue ? target.queue : exchange}`,
    verb: "Publish",
    body: [
      !toQueue && input("Routing key", "routing_key"),
      textarea("Body", "payload", { rows: 5, placeholder: "hello" }),
      row(
        input("Content type", "content_type", { placeholder: "text/plain" }),
        input("Priority", "priority", { type: "number", min: 0, max: 255, placeholder: "default" }),
      ),
      tableField("Headers", "headers", "tenant: acme"),
    ],
    async submit(values) {
      const { routed } = await send("POST", path`exchanges/${vhost}/${exchange}/publish`, {
        routing_key: toQueue ? target.queue : values.routing_key,
        payload: values.payload,
        payload_encoding: "string",
        properties: propertiesOf(values),
      });
      if (!routed) throw new Error("No queue took the message. Check the routing key and the bindings.");
      return "Message published.";
    },
  });
}

/** @param {Values} values */
function propertiesOf(values) {
  // randomUUID exists only on HTTPS and localhost.
  const id = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0"));
  return {
    message_id: id.join(""),
    delivery_mode: PERSISTENT,
    content_type: values.content_type.trim() || "text/plain",
    priority: values.priority ? Number(values.priority) : undefined,
    headers: parseTable(values.headers),
  };
}

/** @param {string} [queue] */
export function curlCommand(queue) {
  const url = `${location.protocol}//${location.hostname}:8080/publish`;
  const target = queue === undefined ? url : `'${url}?queue=${encodeURIComponent(queue).replaceAll("'", "%27")}'`;
  return h("pre.command", { tabindex: 0 }, `curl -d 'hello' ${target}`);
}

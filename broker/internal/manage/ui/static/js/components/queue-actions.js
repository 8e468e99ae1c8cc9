// The dialogs that create, empty, move and delete queues.

import { path, send } from "../api.js";
import { h } from "../dom.js";
import { count, plural } from "../format.js";
import { go } from "../links.js";
import { confirmAction, openDialog } from "./dialog.js";
import { input, parseTable, select, tableField, vhostField } from "./form.js";

/** @import { Queue, Resource } from "../types.js" */

export function openAddQueue() {
  openDialog({
    title: "Add a queue",
    verb: "Add queue",
    body: [
      input("Name", "name", { required: true }),
      vhostField(),
      select("Type", "type", ["quorum", "classic"]),
      tableField("Arguments", "arguments", "x-max-length: 100000"),
    ],
    async submit(values) {
      const name = values.name.trim();
      const args = { "x-queue-type": values.type, ...parseTable(values.arguments) };
      await send("PUT", path`queues/${values.vhost}/${name}`, { durable: true, arguments: args });
      go("queues", values.vhost, name);
      return `Added ${name}.`;
    },
  });
}

/**
 * @param {Resource} queue
 * @param {{destination: string, count?: number, ids?: string[], remove_headers?: string[]}} order
 * @returns {Promise<number>} how many moved
 */
export async function moveMessages({ vhost, name }, order) {
  return (await send("POST", path`harelane/queues/${vhost}/${name}/move`, order)).moved;
}

/**
 * @param {Queue} queue
 * @param {() => void} done
 */
export function openMove(queue, done) {
  openDialog({
    title: `Move messages from ${queue.name}`,
    verb: "Move",
    body: [
      h("p", {}, "Messages leave from the front of this queue and join the back of the other."),
      input("To queue", "destination", { required: true }),
      input("How many", "count", { type: "number", min: 1, placeholder: `All (${count(queue.messages_ready)})` }),
    ],
    async submit(values) {
      const destination = values.destination.trim();
      const moved = await moveMessages(queue, { destination, count: Number(values.count) || undefined }).finally(done);
      return `Moved ${plural(moved, "message")} to ${destination}.`;
    },
  });
}

/**
 * @param {Queue} queue
 * @param {() => void} done
 */
export function confirmPurge({ vhost, name, messages_ready }, done) {
  confirmAction("Purge", name, `Every ready message (${count(messages_ready)} now) is deleted for good.`, async () => {
    await send("DELETE", path`queues/${vhost}/${name}/contents`);
    done();
    return `Purged ${name}.`;
  });
}

/** @param {Queue} queue */
export function confirmDelete({ vhost, name, messages_ready, messages_unacknowledged }) {
  const held = plural(messages_ready + messages_unacknowledged, "message");
  confirmAction("Delete", name, `The queue, its bindings and its ${held} are deleted for good.`, async () => {
    await send("DELETE", path`queues/${vhost}/${name}`);
    go("queues");
    return `Deleted ${name}.`;
  });
}

import { get, path } from "../api.js";
import { bindingsCard } from "../components/bindings.js";
import { button, card, empty, facts, notice, nothing, pageHeader, stat, status, tags } from "../components/blocks.js";
import { trafficCharts } from "../components/chart.js";
import { MessageBrowser } from "../components/messages.js";
import { curlCommand, openPublishDialog } from "../components/publish.js";
import { confirmDelete, confirmPurge, openMove } from "../components/queue-actions.js";
import { diagnose, oldestAge, queueStatus } from "../components/queues.js";
import { table } from "../components/table.js";
import { h } from "../dom.js";
import { deadLetterQueueOf, isDeadLetterQueue, isHelper, isSuspectQueue } from "../envelope.js";
import { bytes, count, duration, literal, plural, rate } from "../format.js";
import { address, connectionLink } from "../links.js";

/** @import { Column } from "../components/table.js" */
/** @import { Page } from "../live.js" */
/** @import { Binding, Consumer, Queue } from "../types.js" */

const SECONDS = 120;

/**
 * @param {string} vhost
 * @param {string} name
 * @returns {Page}
 */
export function queuePage(vhost, name) {
  const browser = new MessageBrowser();
  return {
    title: name,
    async load() {
      /** @type {[Queue, Binding[], number]} */
      const [queue, bindings, dead] = await Promise.all([
        get(path`queues/${vhost}/${name}`, { history: SECONDS }),
        get(path`queues/${vhost}/${name}/bindings`),
        countDeadLetters(vhost, name),
      ]);
      await browser.load(queue);
      const { label, tone, advice } = diagnose(queue);
      return () => [
        header(queue, () => browser.release()),
        advice && notice(tone, `${label}.`, advice),
        dead > 0 &&
          notice("bad", `${plural(dead, "dead letter")}.`, h("a", { href: address("dead", vhost, deadLetterQueueOf(name)) }, "Review and replay")),
        figures(queue),
        trafficCharts(queue.history, SECONDS, "Depth"),
        browser.view("Messages", noMessages(queue)),
        consumers(queue.consumer_details),
        h("div.pair", {},
          bindingsCard("Bindings", bindings, { vhost, destination: name, destination_type: "queue" }),
          settings(queue),
        ),
      ];
    },
  };
}

/**
 * @param {string} vhost
 * @param {string} name
 * @returns {Promise<number>}
 */
async function countDeadLetters(vhost, name) {
  // A search, unlike a lookup, is no error when the queue has no such companion. It ignores case unless told.
  const pattern = `(?-i)^${literal(deadLetterQueueOf(name))}$`;
  const { items } = await get(path`queues/${vhost}`, { name: pattern, use_regex: true, page: 1, columns: "messages_ready" });
  return items[0]?.messages_ready ?? 0;
}

/**
 * @param {Queue} queue
 * @param {() => void} changed
 */
function header(queue, changed) {
  const disabled = queue.messages_ready === 0;
  return pageHeader(queue.name, {
    parent: ["queues", "Queues"],
    about: [
      queueStatus(queue),
      tags(
        queue.vhost !== "/" && `in ${queue.vhost}`,
        queue.type,
        queue.durable ? "durable" : "transient",
        queue.exclusive && "exclusive",
        queue.auto_delete && "auto-delete",
      ),
    ],
    actions: [
      button("Publish", () => openPublishDialog(queue.vhost, { queue: queue.name }), { icon: "send", kind: "primary" }),
      button("Move", () => openMove(queue, changed), { icon: "move", disabled }),
      button("Purge", () => confirmPurge(queue, changed), { kind: "danger", disabled }),
      button("Delete", () => confirmDelete(queue), { kind: "danger" }),
    ],
  });
}

/** @param {Queue} queue */
function figures(queue) {
  return h("div.stats", {},
    stat("Ready", count(queue.messages_ready), bytes(queue.message_bytes_ready)),
    stat("Unacked", count(queue.messages_unacknowledged), `With ${plural(queue.consumers, "consumer")}`),
    stat("Oldest message", oldestAge(queue), queue.messages_ready > 0 ? "Time spent waiting" : "Nothing is waiting"),
    timeToDrain(queue),
  );
}

/** @param {Queue} queue */
function timeToDrain({ messages_ready, messages_details }) {
  const label = "Time to drain";
  const shrink = -messages_details.rate;
  if (messages_ready === 0) return stat(label, "–", "No backlog");
  if (shrink > 0) return stat(label, duration(messages_ready / shrink), `Shrinking by ${rate(shrink)}`);
  return stat(label, "Never", shrink < 0 ? `Growing by ${rate(-shrink)}` : "At the current rates");
}

/** @param {Queue} queue */
function noMessages({ name }) {
  if (isHelper(name) || isDeadLetterQueue(name) || isSuspectQueue(name)) return nothing("No message is waiting.");
  return empty("queue", "No message is waiting", "Publish one from this page, or through the publisher:", curlCommand(name));
}

/** @type {Column<Consumer>[]} */
const consumerColumns = [
  { label: "Tag", kind: "code", cell: (c) => c.consumer_tag },
  { label: "Connection", kind: "wide", cell: (c) => connectionLink(c.channel_details.connection_name) },
  { label: "State", cell: (c) => (c.active ? status("Active", "good") : status("Standing by", "plain")) },
  { label: "Acks", kind: "wide", cell: (c) => (c.ack_required ? "Manual" : "Automatic") },
  { label: "Prefetch", kind: "number", cell: (c) => (c.prefetch_count ? count(c.prefetch_count) : "No limit") },
];

/** @param {Consumer[]} all */
function consumers(all) {
  const body = all.length > 0 ? table(consumerColumns, all, (c) => [c.channel_details.name, c.consumer_tag]) : nothing("No consumers.");
  return card("Consumers", null, body);
}

/** @param {Queue} queue */
function settings(queue) {
  const all = { ...queue.effective_policy_definition, ...queue.arguments };
  const body = Object.keys(all).length > 0 ? facts(all) : nothing("No arguments and no policy.");
  return card("Settings", queue.policy && `With policy ${queue.policy}`, body);
}

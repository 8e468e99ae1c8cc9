// What a queue's figures mean, and the columns that show them.

import { isDeadLetterQueue, isHelper, isSuspectQueue } from "../envelope.js";
import { count, duration, rate } from "../format.js";
import { resourceLink } from "../links.js";
import { status } from "./blocks.js";
import { sparkline } from "./chart.js";

/** @import { Queue } from "../types.js" */
/** @import { Tone } from "./blocks.js" */
/** @import { Column } from "./table.js" */

const SPARK_SECONDS = 60;

/** Asks for no more than queueColumns shows. */
export const queueQuery = {
  history: SPARK_SECONDS,
  columns: [
    "name,vhost,consumers,damage,oldest_message_age",
    "messages_ready,messages_unacknowledged,messages_details,message_stats,history.messages_ready",
  ].join(),
};

/**
 * @param {Queue} queue
 * @returns {{label: string, tone: Tone, advice?: string}}
 */
export function diagnose(queue) {
  const waiting = queue.messages_ready > 0;
  if (queue.damage) return { label: "Damaged", tone: "bad", advice: queue.damage };
  if (!waiting) {
    const busy = queue.messages_unacknowledged > 0 || Boolean(queue.message_stats.deliver_get_details?.rate);
    return busy ? { label: "Keeping up", tone: "good" } : { label: "Idle", tone: "plain" };
  }
  if (isHelper(queue.name)) return { label: "Delaying", tone: "plain" };
  if (isDeadLetterQueue(queue.name)) return { label: "Dead letters", tone: "bad" };
  if (isSuspectQueue(queue.name)) {
    return { label: "Suspects", tone: "warn", advice: "A consumer died while it held these. Each is tried again alone." };
  }
  if (queue.consumers === 0) {
    return { label: "No consumers", tone: "warn", advice: "Messages wait here until a consumer subscribes to this queue." };
  }
  const trend = queue.messages_details.rate;
  // A busy queue always holds a few; only a wait of some seconds is a backlog.
  if ((queue.oldest_message_age ?? 0) < 2) return { label: "Keeping up", tone: "good" };
  if (trend > 0) {
    const advice = `Messages arrive faster than they are finished, by ${rate(trend)}. Add consumers or workers.`;
    return { label: "Growing", tone: "warn", advice };
  }
  return trend < 0 ? { label: "Draining", tone: "good" } : { label: "Waiting", tone: "plain" };
}

/** @param {Queue} queue */
export function queueStatus(queue) {
  const { label, tone } = diagnose(queue);
  return status(label, tone);
}

/** @param {Queue} queue */
export const oldestAge = (queue) => (queue.oldest_message_age === null ? "–" : duration(queue.oldest_message_age));

/** @type {Column<Queue>[]} */
export const queueColumns = [
  { label: "Name", sort: "name", cell: (q) => resourceLink(isDeadLetterQueue(q.name) ? "dead" : "queues", q) },
  { label: "State", cell: queueStatus },
  { label: "Last minute", kind: "wide", cell: (q) => sparkline(q.history.messages_ready, SPARK_SECONDS) },
  { label: "Ready", kind: "number", sort: "messages_ready", cell: (q) => count(q.messages_ready) },
  { label: "Unacked", kind: "number wide", sort: "messages_unacknowledged", cell: (q) => count(q.messages_unacknowledged) },
  {
    label: "In",
    kind: "number wide",
    sort: "message_stats.publish_details.rate",
    cell: (q) => rate(q.message_stats.publish_details?.rate),
  },
  {
    label: "Out",
    kind: "number wide",
    sort: "message_stats.deliver_get_details.rate",
    cell: (q) => rate(q.message_stats.deliver_get_details?.rate),
  },
  { label: "Consumers", kind: "number wide", sort: "consumers", cell: (q) => count(q.consumers) },
];

// What the dashboard knows of the publisher's and the consumer's conventions.
// The Go package pkg/message defines them.

import { literal, text } from "./format.js";

/** @import { Message } from "./types.js" */

/** Starts the names of the queues and exchanges in which delayed messages wait. */
export const HELPER_PREFIX = "harelane.delay.";
const DEAD_SUFFIX = ".dead";

export const DEAD_PATTERN = `${literal(DEAD_SUFFIX)}$`;
export const SET_ASIDE_PATTERN = `^${literal(HELPER_PREFIX)}|${DEAD_PATTERN}`;

/** What a replay strips, so that the message starts afresh and reaches one queue only. */
export const FAILURE_HEADERS = [
  "harelane-attempt",
  "harelane-due-at",
  "harelane-expires-at",
  "harelane-error",
  "harelane-dead-reason",
  "harelane-dead-attempts",
  "harelane-dead-at",
  "harelane-dead-queue",
  "x-death",
  ...["queue", "reason", "exchange"].flatMap((part) => [`x-first-death-${part}`, `x-last-death-${part}`]),
  "x-delivery-count",
  "x-acquired-count",
  "x-deduplication-header",
  "CC",
  "BCC",
];

/** @param {string} queue */
export const isHelper = (queue) => queue.startsWith(HELPER_PREFIX);

/** @param {string} queue */
export const isDeadLetterQueue = (queue) => queue.endsWith(DEAD_SUFFIX) && !isHelper(queue);

/** @param {string} queue */
export const isSuspectQueue = (queue) => queue.endsWith(".suspect");

/** @param {string} queue */
export const deadLetterQueueOf = (queue) => queue + DEAD_SUFFIX;

/** @param {string} deadLetterQueue */
export function originOf(deadLetterQueue) {
  if (!isDeadLetterQueue(deadLetterQueue)) throw new Error(`${deadLetterQueue} is not a dead-letter queue.`);
  return deadLetterQueue.slice(0, -DEAD_SUFFIX.length);
}

/** @type {Record<string, string>} */
const BROKER_REASONS = {
  rejected: "A consumer rejected it.",
  expired: "It expired in its queue.",
  maxlen: "Its queue was full.",
  delivery_limit: "It reached its queue's delivery limit.",
};

/**
 * Why a message failed, as the consumer or else the broker recorded it.
 * @param {Message} message
 * @returns {{error: string, attempts?: number} | null}
 */
export function failureOf({ properties: { headers = {} } }) {
  const error = headers["harelane-error"];
  if (error !== undefined) {
    const attempts = Number(headers["harelane-dead-attempts"] ?? Number(headers["harelane-attempt"]) - 1);
    return { error: text(error), attempts: Number.isNaN(attempts) ? undefined : attempts };
  }
  // A delayed message "dies" at each step of its wait, which is no failure.
  const reason = String(headers["x-last-death-reason"]);
  if (!Object.hasOwn(BROKER_REASONS, reason) || isHelper(String(headers["x-last-death-queue"]))) return null;
  return { error: BROKER_REASONS[reason] };
}

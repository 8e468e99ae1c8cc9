// A look at the messages that wait in a queue. Looking changes nothing.

import { get, path, reasonOf } from "../api.js";
import { h } from "../dom.js";
import { failureOf } from "../envelope.js";
import { ago, bytes, localTime, plural } from "../format.js";
import { redraw, refresh } from "../live.js";
import { card, facts, nothing, tags } from "./blocks.js";
import { icon } from "./icons.js";
import { pager } from "./table.js";

/** @import { Child } from "../dom.js" */
/** @import { Message, Queue } from "../types.js" */
/** @typedef {{total: number, items: Message[]}} Peek */

const PAGE_SIZE = 10;
const DEEPEST = 10_000;
const BODY_LIMIT = 50_000;

export class MessageBrowser {
  #page = 1;
  #open = /** @type {Set<string>} */ (new Set());
  #shown = /** @type {Peek} */ ({ total: 0, items: [] });
  #version = "";
  #latest = 0;
  /** Why the messages cannot be read; the rest of a page still works without the read permission. */
  #refusal = "";

  /**
   * Reads the messages again if the queue has changed, unless one is open: it must not vanish while being read.
   * @param {Queue} queue
   * @returns {Promise<void>}
   */
  async load(queue) {
    const { publish, deliver_get } = queue.message_stats;
    const version = [this.#page, queue.messages_ready, queue.messages_unacknowledged, publish, deliver_get].join();
    if (version === this.#version || this.#open.size > 0) return;
    const turn = ++this.#latest;
    const query = { offset: (this.#page - 1) * PAGE_SIZE, count: PAGE_SIZE, truncate: BODY_LIMIT };
    try {
      const peek = await get(path`harelane/queues/${queue.vhost}/${queue.name}/messages`, query);
      if (turn !== this.#latest || this.#open.size > 0) return;
      if (peek.items.length === 0 && this.#page > 1) {
        this.#page = 1;
        return await this.load(queue);
      }
      this.#shown = peek;
      this.#version = version;
      this.#refusal = "";
    } catch (error) {
      this.#refusal = reasonOf(error);
    }
  }

  /** Closes every message, so that the next load reads them afresh. */
  release() {
    this.#open.clear();
    this.#version = "";
  }

  /**
   * @param {string} title
   * @param {Child} whenEmpty
   * @param {(message: Message) => Child} [action]
   */
  view(title, whenEmpty, action) {
    if (this.#refusal) return card(title, null, nothing(this.#refusal));
    const { total, items } = this.#shown;
    if (items.length === 0) return card(title, null, whenEmpty);
    /** @param {number} page */
    const turn = (page) => {
      this.#page = page;
      this.release();
      refresh();
    };
    return card(title, this.#open.size > 0 ? "Paused while a message is open" : "Next first. Looking changes nothing.",
      h("ol.messages", {}, items.map((message) => this.#item(message, action?.(message)))),
      pager({ page: this.#page, size: PAGE_SIZE, total, reachable: DEEPEST }, turn),
    );
  }

  /**
   * @param {Message} message
   * @param {Child} action
   */
  #item(message, action) {
    const open = this.#open.has(message.id);
    const onclick = () => {
      if (!this.#open.delete(message.id)) this.#open.add(message.id);
      redraw();
    };
    const toggle = h("button.summary", { type: "button", "aria-expanded": String(open), onclick }, icon("chevron"), summary(message));
    return h("li", { key: message.id }, h("div.line", {}, toggle, action), open && details(message));
  }
}

/** @param {Message} message */
function summary(message) {
  const failure = failureOf(message);
  const preview = message.payload_encoding === "base64" ? "(binary)" : message.payload.slice(0, 200) || "(empty)";
  return [
    h("span.gist", {}, h("code", {}, preview), failure && h("span.error", {}, failure.error)),
    h("span.meta", {},
      tags(
        failure?.attempts !== undefined && plural(failure.attempts, "attempt"),
        message.delivery_count > 0 && `delivered ${plural(message.delivery_count, "time")}`,
      ),
      h("span", {}, bytes(message.payload_bytes)),
      h("span", {}, ago(message.enqueued_at)),
    ),
  ];
}

/** @param {Message} message */
function details(message) {
  const { headers = {}, ...properties } = message.properties;
  const failure = failureOf(message);
  const notes = [
    message.payload_encoding === "base64" && "in Base64",
    message.payload_bytes > BODY_LIMIT && `the first ${bytes(BODY_LIMIT)} of ${bytes(message.payload_bytes)}`,
  ];
  const route = { exchange: message.exchange || "(default)", routing_key: message.routing_key };
  if (typeof properties.timestamp === "number") properties.timestamp = localTime(properties.timestamp * 1000);
  return h("div.details", {},
    failure && [h("h3", {}, "Last error"), h("pre.error", { tabindex: 0 }, failure.error)],
    h("h3", {}, ["Body", ...notes].filter(Boolean).join(", ")),
    h("pre", { tabindex: 0 }, message.payload),
    h("div.pair", {},
      h("div", {}, h("h3", {}, "Properties"), facts({ ...properties, ...route, queued: localTime(message.enqueued_at) })),
      Object.keys(headers).length > 0 && h("div", {}, h("h3", {}, "Headers"), facts(headers)),
    ),
  );
}

import { get } from "../api.js";
import { card, empty, notice, pageHeader, stat, status } from "../components/blocks.js";
import { trafficCharts } from "../components/chart.js";
import { curlCommand } from "../components/publish.js";
import { queueColumns, queueQuery } from "../components/queues.js";
import { table } from "../components/table.js";
import { h } from "../dom.js";
import { HELPER_PREFIX, isDeadLetterQueue, isHelper, isSuspectQueue, SET_ASIDE_PATTERN } from "../envelope.js";
import { bytes, count, duration, plural, rate } from "../format.js";
import { address } from "../links.js";
import { hasRole } from "../session.js";

/** @import { Page } from "../live.js" */
/** @import { BrokerNode, History, Listing, Overview, Queue } from "../types.js" */

const SECONDS = 120;
const QUEUES_SHOWN = 6;

/** @returns {Page} */
export function overviewPage() {
  return {
    title: "Overview",
    async load() {
      const fullest = { exclude_prefix: HELPER_PREFIX, sort: "messages", sort_reverse: true, page: 1, page_size: 3 * QUEUES_SHOWN };
      const setAside = { name: SET_ASIDE_PATTERN, use_regex: true, sort: "messages", sort_reverse: true, page: 1, page_size: 500 };
      /** @type {[Overview, History, Listing<Queue>, Listing<Queue>, BrokerNode[]]} */
      const [overview, history, queues, aside, [node]] = await Promise.all([
        get("overview"),
        get("harelane/history", { seconds: SECONDS }),
        get("queues", { ...queueQuery, ...fullest }),
        get("queues", { columns: "name,messages_ready", ...setAside }),
        hasRole("monitoring") ? get("nodes") : [],
      ]);
      return () => [
        header(overview, node),
        overview.alarms.map(alarm),
        isUnused(overview) && welcome(),
        totals(overview, aside.items),
        trafficCharts(history, SECONDS, "Depth, with delayed and dead"),
        queues.items.length > 0 && fullestQueues(queues),
        node && resources(node),
      ];
    },
  };
}

/**
 * @param {Overview} overview
 * @param {BrokerNode} [node]
 */
function header({ alarms, product_version, object_totals }, node) {
  const about = [
    `Harelane ${product_version}`,
    node && `up ${duration(node.uptime / 1000)}`,
    plural(object_totals.connections, "connection"),
  ];
  const health = alarms.length > 0 ? status("Publishers blocked", "bad") : status("No alarms", "good");
  return pageHeader("Overview", { about: about.filter(Boolean).join(" · "), actions: health });
}

/** @param {string} resource */
function alarm(resource) {
  const cure = resource === "disk" ? "Free some space, or drain or purge a queue." : "Drain queues, or give the broker more.";
  return notice("bad", `The broker is low on ${resource}.`, `Publishers are blocked, and consumers carry on. ${cure}`);
}

/** @param {Overview} overview */
function isUnused({ message_stats, queue_totals }) {
  return !message_stats.publish && !message_stats.deliver_get && queue_totals.messages_ready === 0;
}

function welcome() {
  const explanation = "Run this against the publisher, and watch the message arrive below.";
  return h("section.card.welcome", {}, empty("send", "Send your first message", explanation, curlCommand()));
}

/**
 * @param {Overview} overview
 * @param {Queue[]} setAside the delay and dead-letter queues
 */
function totals({ queue_totals, object_totals, message_stats }, setAside) {
  /** @param {(name: string) => boolean} kind */
  const heldIn = (kind) => setAside.filter((q) => kind(q.name)).reduce((sum, q) => sum + q.messages_ready, 0);
  const delayed = heldIn(isHelper);
  const dead = heldIn(isDeadLetterQueue);
  const waiting = Math.max(0, queue_totals.messages_ready - delayed - dead);
  const review = dead > 0 ? h("a", { href: address("dead") }, "Review and replay") : "None to review";
  return h("div.stats", {},
    stat("Waiting", count(waiting), `${rate(message_stats.publish_details?.rate)} published`),
    stat("In progress", count(queue_totals.messages_unacknowledged), `With ${plural(object_totals.consumers, "consumer")}`),
    stat("Delayed", count(delayed), "Scheduled or retrying"),
    stat("Dead letters", count(dead), review, dead > 0 ? "bad" : "plain"),
  );
}

/** @param {Listing<Queue>} queues */
function fullestQueues({ items, filtered_count }) {
  const all = h("a", { href: address("queues") }, `See all ${count(filtered_count)}`);
  // Each work queue has two companions, which matter only when they hold something.
  const notable = items.filter((q) => q.messages_ready > 0 || !(isDeadLetterQueue(q.name) || isSuspectQueue(q.name)));
  return card("Fullest queues", all, table(queueColumns, notable.slice(0, QUEUES_SHOWN), (q) => [q.vhost, q.name]));
}

/** @param {BrokerNode} node */
function resources(node) {
  return card("Resources", "Publishers are blocked when memory or disk reaches its limit",
    h("div.gauges", {},
      gauge("Memory", bytes(node.mem_used), `of ${bytes(node.mem_limit)}`, node.mem_used / node.mem_limit),
      gauge("Disk", `${bytes(node.disk_free)} free`, `needs ${bytes(node.disk_free_limit)}`, node.disk_free_limit / node.disk_free),
      gauge("Open files", count(node.fd_used), `of ${count(node.fd_total)}`, node.fd_used / node.fd_total),
    ),
  );
}

/**
 * @param {string} label
 * @param {string} value
 * @param {string} limit
 * @param {number} share how near the limit is: 1 when it is reached
 */
function gauge(label, value, limit, share) {
  const percent = Math.min(100, Math.round(100 * share) || 0);
  const tone = percent >= 100 ? "bad" : percent >= 80 ? "warn" : "good";
  return h("div.gauge", { class: tone },
    h("span", {}, label),
    h("p", {}, h("strong", {}, value), " ", limit),
    h("div", { role: "meter", "aria-label": label, "aria-valuenow": percent }, h("i", { style: `width: ${percent}%` })),
  );
}

// The addresses of the dashboard's pages.

import { h } from "./dom.js";
import { session } from "./session.js";

/** @import { Resource } from "./types.js" */

/** @param {string[]} segments */
export const address = (...segments) => `#/${segments.map(encodeURIComponent).join("/")}`;

/** @param {string[]} segments */
export function go(...segments) {
  location.hash = address(...segments);
}

/** The default exchange has no name, and goes by this one in addresses. */
export const DEFAULT_EXCHANGE = "amq.default";

/**
 * @param {"queues" | "exchanges" | "dead"} section
 * @param {Resource} resource
 */
export function resourceLink(section, { vhost, name }) {
  return [
    h("a.name", { href: address(section, vhost, name || DEFAULT_EXCHANGE) }, name || "(default)"),
    vhost !== "/" && session.vhosts.length > 1 && h("span.vhost", { title: "Virtual host" }, vhost),
  ];
}

/**
 * @param {string} name
 * @param {string} [label]
 */
export const connectionLink = (name, label = name) => h("a.name", { href: address("connections", name) }, label);

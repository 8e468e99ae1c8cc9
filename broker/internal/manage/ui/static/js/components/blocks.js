// The small pieces that pages are made of.

import { h } from "../dom.js";
import { text } from "../format.js";
import { address } from "../links.js";
import { icon } from "./icons.js";

/** @import { Child } from "../dom.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Table } from "../types.js" */
/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

export const brand = () => h("span.brand", {}, h("img", { src: "logo.svg", alt: "" }), "Harelane");

/**
 * @param {string} title
 * @param {{parent?: [section: string, label: string], about?: Child, actions?: Child}} [parts]
 */
export function pageHeader(title, { parent, about, actions } = {}) {
  return h("header.page-header", {},
    h("div", {},
      parent && h("a.parent", { href: address(parent[0]) }, parent[1], icon("chevron")),
      h("h1", {}, title),
      about && h("p.about", {}, about),
    ),
    h("div.actions", {}, actions),
  );
}

/**
 * @param {string} current
 * @param {Record<string, string>} labels by section
 */
export function tabs(current, labels) {
  const links = Object.entries(labels).map(([section, label]) =>
    h("a", { href: address(section), "aria-current": section === current && "page" }, label),
  );
  return h("nav.tabs", { "aria-label": "Section" }, links);
}

/**
 * @param {string} title
 * @param {Child} aside
 * @param {Child[]} body
 */
export function card(title, aside, ...body) {
  return h("section.card", { "aria-label": title }, h("header", {}, h("h2", {}, title), h("div.aside", {}, aside)), body);
}

/**
 * @param {string} label
 * @param {string} value
 * @param {Child} note
 * @param {Tone} [tone]
 */
export function stat(label, value, note, tone = "plain") {
  return h("div.stat", { class: tone }, h("span", {}, label), h("strong", {}, value), h("small", {}, note));
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{icon?: IconName, kind?: string, disabled?: boolean}} [options]
 */
export function button(label, onclick, options = {}) {
  const props = { type: "button", class: options.kind, disabled: options.disabled, onclick };
  return h("button.button", props, options.icon && icon(options.icon), label);
}

/**
 * @param {string} label
 * @param {Tone} tone
 */
export const status = (label, tone) => h("span.status", { class: tone }, label);

/** @param {(string | false | undefined)[]} labels */
export const tags = (...labels) => h("span.tags", {}, labels.map((label) => label && h("span.tag", {}, label)));

/**
 * @param {Tone} tone
 * @param {string} heading
 * @param {Child[]} body
 */
export function notice(tone, heading, ...body) {
  const props = { class: tone, role: tone === "bad" ? "alert" : null };
  return h("div.notice", props, icon("alert"), h("p", {}, h("strong", {}, heading), " ", body));
}

/**
 * @param {IconName} name
 * @param {string} heading
 * @param {string} explanation
 * @param {Child} [action]
 */
export function empty(name, heading, explanation, action) {
  return h("div.empty", {}, icon(name), h("h3", {}, heading), h("p", {}, explanation), action);
}

/** @param {string} sentence */
export const nothing = (sentence) => h("p.nothing", {}, sentence);

/** @param {Table} table */
export function facts(table) {
  const rows = Object.entries(table).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, text(value))));
  return h("dl.facts", {}, rows);
}

/** @param {Table} table */
export const inlineFacts = (table) => tags(...Object.entries(table).map(([name, value]) => `${name}: ${text(value)}`));

// Forms and their fields.

import { parseJSON, reasonOf } from "../api.js";
import { h } from "../dom.js";
import { session } from "../session.js";

/** @import { Child, Props } from "../dom.js" */
/** @import { Table } from "../types.js" */
/** @typedef {Record<string, string>} Values By field name; an unticked checkbox and a file are absent. */

/**
 * A form that submits once at a time, and shows a failure without losing what was typed.
 * @param {Child} fields
 * @param {Child} buttons
 * @param {(values: Values, data: FormData) => Promise<void>} submit
 */
export function form(fields, buttons, submit) {
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  async function onsubmit(event) {
    event.preventDefault();
    const element = event.target;
    if (element.hasAttribute("aria-busy")) return;
    const problem = /** @type {HTMLElement} */ (element.querySelector(".problem"));
    problem.textContent = "";
    element.setAttribute("aria-busy", "true");
    try {
      const data = new FormData(element);
      await submit(valuesOf(data), data);
    } catch (error) {
      problem.textContent = reasonOf(error);
    }
    element.removeAttribute("aria-busy");
  }
  return h("form", { onsubmit }, fields, h("p.problem", { role: "alert" }), h("footer", {}, buttons));
}

/** @param {FormData} data */
function valuesOf(data) {
  /** @type {Values} */
  const values = {};
  for (const [name, value] of data) {
    if (typeof value === "string") values[name] = value;
  }
  return values;
}

/**
 * @param {string} label
 * @param {Child} control
 * @param {string} [hint]
 */
const field = (label, control, hint) => h("label.field", {}, h("span", {}, label), control, hint && h("small", {}, hint));

const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/**
 * @param {string} label
 * @param {string} name
 * @param {Props & {hint?: string}} [options]
 */
export function input(label, name, { hint, ...props } = {}) {
  return field(label, h("input", { name, ...VERBATIM, ...props }), hint);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Props & {hint?: string, value?: string}} [options]
 */
export function textarea(label, name, { hint, value, ...props } = {}) {
  return field(label, h("textarea", { name, rows: 3, ...VERBATIM, ...props }, value), hint);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string[]} choices
 * @param {string} [chosen]
 */
export function select(label, name, choices, chosen) {
  return field(label, h("select", { name }, choices.map((value) => h("option", { value, selected: value === chosen }, value))));
}

/**
 * @param {string} label
 * @param {string} name
 * @param {boolean} [checked]
 */
export function checkbox(label, name, checked = false) {
  return h("label.checkbox", {}, h("input", { type: "checkbox", name, checked }), label);
}

/** @param {Child[]} fields */
export const row = (...fields) => h("div.row", {}, fields);

/** Asks for a virtual host only when there is a choice. */
export function vhostField() {
  const { vhosts } = session;
  if (vhosts.length > 1) return select("Virtual host", "vhost", vhosts);
  return h("input", { type: "hidden", name: "vhost", value: vhosts[0] ?? "/" });
}

/**
 * A field for headers or arguments, which parseTable reads.
 * @param {string} label
 * @param {string} name
 * @param {string} example
 */
export function tableField(label, name, example) {
  return textarea(label, name, { placeholder: example, hint: 'One "name: value" a line. Quote a number to keep it as text.' });
}

/**
 * @param {string} typed lines of "name: value", or a JSON object
 * @returns {Table}
 */
export function parseTable(typed) {
  if (typed.trim().startsWith("{")) return parseJSON(typed);
  const lines = typed.split("\n").map((line) => line.trim()).filter(Boolean);
  return Object.fromEntries(
    lines.map((line) => {
      const parts = /^"?([^:="]+?)"?\s*[:=]\s*(.*)$/.exec(line);
      if (!parts) throw new Error(`Write "${line}" as "name: value".`);
      return [parts[1], parseValue(parts[2])];
    }),
  );
}

/** @param {string} typed */
function parseValue(typed) {
  try {
    const value = parseJSON(typed);
    // A long id or a version such as 1.10 would change as a number.
    return typeof value === "number" && String(value) !== typed ? typed : value;
  } catch {
    return typed;
  }
}

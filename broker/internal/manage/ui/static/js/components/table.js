// Tables, and the buttons that page through them.

import { h } from "../dom.js";
import { count } from "../format.js";
import { button } from "./blocks.js";

/** @import { Child } from "../dom.js" */

/**
 * @template T
 * @typedef {object} Column
 * @property {string} label
 * @property {(row: T) => Child} cell
 * @property {string} [sort] the API field to sort by
 * @property {string} [kind] classes: "number" aligns right, "wide" hides on a phone, "end" holds buttons
 */

/** @typedef {{field: string, descending: boolean, change: (field: string, descending: boolean) => void}} Order */

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {T[]} rows
 * @param {(row: T) => unknown} identify
 * @param {Order} [order]
 */
export function table(columns, rows, identify, order) {
  const body = rows.map((row) =>
    h("tr", { key: JSON.stringify(identify(row)) }, columns.map((column) => h("td", { class: column.kind }, column.cell(row)))),
  );
  const head = h("tr", {}, columns.map((column) => heading(column, order)));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/**
 * @template T
 * @param {Column<T>} column
 * @param {Order} [order]
 */
function heading({ label, sort, kind }, order) {
  if (!order || !sort) return h("th", { scope: "col", class: kind }, label);
  const current = order.field === sort;
  const direction = order.descending ? "descending" : "ascending";
  const onclick = () => order.change(sort, current ? !order.descending : Boolean(kind?.includes("number")));
  return h("th", { scope: "col", class: kind, "aria-sort": current && direction }, h("button", { type: "button", onclick }, label));
}

/**
 * @param {{page: number, size: number, total: number, reachable?: number}} position pages count from 1
 * @param {(page: number) => void} turn
 */
export function pager({ page, size, total, reachable = total }, turn) {
  if (total <= size && page === 1) return null;
  const last = Math.min(total, page * size);
  return h("footer.pager", {},
    h("span", {}, `${count((page - 1) * size + 1)}–${count(last)} of ${count(total)}`),
    button("Previous", () => turn(page - 1), { kind: "small", disabled: page === 1 }),
    button("Next", () => turn(page + 1), { kind: "small", disabled: last >= Math.min(total, reachable) }),
  );
}

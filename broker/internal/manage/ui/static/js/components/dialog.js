// Modal forms. They live outside the page, so a refresh never touches them.

import { reasonOf } from "../api.js";
import { h, patch } from "../dom.js";
import { refresh } from "../live.js";
import { button } from "./blocks.js";
import { form } from "./form.js";
import { toast } from "./toast.js";

/** @import { Child } from "../dom.js" */
/** @import { Values } from "./form.js" */

/**
 * @typedef {object} Dialog
 * @property {string} title
 * @property {Child} body
 * @property {string} verb the label of the button that submits
 * @property {boolean} [destructive]
 * @property {(values: Values, data: FormData) => Promise<string>} submit returns what to report; if it throws, the dialog stays open
 */

/** @param {Dialog} options */
export function openDialog({ title, body, verb, destructive, submit }) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.setAttribute("aria-label", title);
  dialog.onclose = () => dialog.remove();

  /**
   * @param {Values} values
   * @param {FormData} data
   */
  async function onSubmit(values, data) {
    try {
      toast(await submit(values, data));
      dialog.close();
    } catch (error) {
      if (!dialog.open) toast(reasonOf(error), "bad");
      throw error;
    } finally {
      refresh();
    }
  }

  const buttons = [
    button("Cancel", () => dialog.close()),
    h("button.button", { type: "submit", class: destructive ? "danger solid" : "primary" }, verb),
  ];
  patch(dialog, form([h("h2", {}, title), body], buttons, onSubmit));
  dialog.showModal();
}

/**
 * Asks before something that cannot be undone.
 * @param {string} verb
 * @param {string} subject
 * @param {string} consequence
 * @param {() => Promise<string>} submit
 */
export function confirmAction(verb, subject, consequence, submit) {
  openDialog({ title: `${verb} ${subject}?`, body: h("p", {}, consequence), verb, destructive: true, submit });
}

export function closeDialog() {
  document.querySelector("dialog")?.close();
}

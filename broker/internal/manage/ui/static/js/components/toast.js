// Brief reports of how an action went.

import { reasonOf } from "../api.js";
import { refresh } from "../live.js";

/**
 * @param {string} message
 * @param {"good" | "bad"} [tone]
 */
export function toast(message, tone = "good") {
  const element = document.createElement("p");
  element.className = `toast ${tone}`;
  element.textContent = message;
  document.getElementById("toasts")?.append(element);
  setTimeout(() => element.remove(), tone === "bad" ? 12_000 : 4000);
}

/**
 * Runs an action that needs no dialog, and shows what it returns or throws.
 * @param {() => Promise<string | void>} action
 */
export async function attempt(action) {
  try {
    const outcome = await action();
    if (outcome) toast(outcome);
  } catch (error) {
    toast(reasonOf(error), "bad");
  }
  await refresh();
}

// Who is logged in, and what they may see.

import { get, send } from "./api.js";

/** @import { User } from "./types.js" */

export const session = {
  user: /** @type {User | null} */ (null),
  vhosts: /** @type {string[]} */ ([]),
};

/** Picks up the login that the browser's cookie holds. */
export async function resume() {
  const user = await get("whoami");
  await loadVhosts();
  session.user = user;
}

export async function loadVhosts() {
  /** @type {{name: string}[]} */
  const vhosts = await get("vhosts", { columns: "name" });
  session.vhosts = vhosts.map((vhost) => vhost.name);
}

/**
 * @param {string} username
 * @param {string} password
 */
export async function logIn(username, password) {
  await send("POST", "harelane/login", { username, password });
  await resume();
}

export async function logOut() {
  await send("POST", "harelane/logout");
  session.user = null;
}

/** @param {"administrator" | "monitoring" | "policymaker"} tag */
export function hasRole(tag) {
  return session.user?.tags.some((held) => held === tag || held === "administrator") ?? false;
}

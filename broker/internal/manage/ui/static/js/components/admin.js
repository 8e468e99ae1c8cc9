// What the administration pages share.

import { hasRole } from "../session.js";
import { pageHeader, tabs } from "./blocks.js";

/** @import { Child } from "../dom.js" */

const sections = { users: "Users", vhosts: "Virtual hosts", policies: "Policies", definitions: "Definitions" };

/**
 * @param {keyof typeof sections} section
 * @param {string} about
 * @param {Child} [actions]
 */
export function adminHeader(section, about, actions) {
  return [pageHeader(sections[section], { about, actions }), hasRole("administrator") && tabs(section, sections)];
}

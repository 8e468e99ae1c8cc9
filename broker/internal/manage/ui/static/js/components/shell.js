// The frame around every page: navigation, account and the state of the link to the broker.

import { hasStatus, reasonOf } from "../api.js";
import { h } from "../dom.js";
import { address } from "../links.js";
import { live } from "../live.js";
import { hasRole, logOut, session } from "../session.js";
import { toggleTheme } from "../theme.js";
import { brand, empty, notice } from "./blocks.js";
import { icon } from "./icons.js";
import { attempt } from "./toast.js";

/** @import { IconName } from "./icons.js" */

/** @returns {{label: string, icon: IconName, sections: string[]}[]} */
function destinations() {
  const admin = hasRole("administrator") ? ["users", "vhosts", "policies", "definitions"] : ["policies"];
  return [
    { label: "Overview", icon: "overview", sections: [""] },
    { label: "Queues", icon: "queue", sections: ["queues"] },
    { label: "Dead letters", icon: "dead", sections: ["dead"] },
    { label: "Exchanges", icon: "exchange", sections: ["exchanges"] },
    { label: "Clients", icon: "connection", sections: ["connections", "channels"] },
    { label: "Admin", icon: "admin", sections: hasRole("policymaker") ? admin : [] },
  ];
}

/**
 * @param {string} section
 * @param {() => void} onLogOut
 */
export function shell(section, onLogOut) {
  const links = destinations()
    .filter(({ sections }) => sections.length > 0)
    .map((to) =>
      h("a", { href: address(to.sections[0]), "aria-current": to.sections.includes(section) && "page" }, icon(to.icon), to.label),
    );
  const account = h("div.account", {},
    h("span.who", {}, session.user?.name),
    iconButton("theme", "Switch between light and dark", toggleTheme),
    iconButton("logout", "Log out", () => attempt(() => logOut().then(onLogOut))),
  );
  return h("div.shell", { key: "shell" },
    h("header.sidebar", {}, h("a", { href: address("") }, brand()), h("nav", { "aria-label": "Main" }, links), account),
    h("main", { key: location.hash, tabindex: -1 }, content()),
  );
}

function content() {
  const { view, error } = live;
  if (error && (!view || hasStatus(error, 404))) {
    const heading = hasStatus(error, 404) ? "This does not exist, or no longer" : "This page cannot be shown";
    return empty("alert", heading, reasonOf(error), h("a.button", { href: address("") }, "Go to the overview"));
  }
  return [
    Boolean(error) && notice("bad", "These figures are out of date.", `${reasonOf(error)} Trying again…`),
    view ? view() : h("p.loading", {}, "Loading…"),
  ];
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => void} onclick
 */
function iconButton(name, label, onclick) {
  return h("button.button.quiet", { type: "button", title: label, "aria-label": label, onclick }, icon(name));
}

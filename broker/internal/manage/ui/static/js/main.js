// Starts the dashboard.

import { hasStatus } from "./api.js";
import { closeDialog } from "./components/dialog.js";
import { shell } from "./components/shell.js";
import { patch } from "./dom.js";
import { live, show, start } from "./live.js";
import { loginForm } from "./pages/login.js";
import { currentPage, currentSection } from "./routes.js";
import { resume, session } from "./session.js";
import { restoreTheme } from "./theme.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));

function draw() {
  if (hasStatus(live.error, 401)) {
    session.user = null;
    navigate();
    return;
  }
  document.title = `${live.page?.title ?? "Log in"} · Harelane`;
  patch(app, session.user ? shell(currentSection(), navigate) : loginForm(navigate));
}

function navigate() {
  closeDialog();
  show(session.user && currentPage());
  scrollTo(0, 0);
  // A late refusal shows the login form again, perhaps while it is being filled in.
  if (session.user) focus("main");
  else if (!app.contains(document.activeElement)) focus("input");
}

/** @param {string} selector */
function focus(selector) {
  const element = /** @type {HTMLElement | null} */ (app.querySelector(selector));
  element?.focus({ preventScroll: true });
  return element !== null;
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const busy = event.target instanceof Element && event.target.closest("[type=search], form");
  if (event.key === "/" && !busy && focus("[type=search]")) event.preventDefault();
}

restoreTheme();
start(draw);
addEventListener("hashchange", navigate);
addEventListener("keydown", shortcut);
// Whatever kept the session from resuming, logging in will report it.
resume().then(navigate, navigate);

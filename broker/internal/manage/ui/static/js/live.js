// Keeps the current page's data fresh, while its tab is visible.

/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} Page
 * @property {string} title
 * @property {() => Promise<() => Child>} load fetches data, and returns the function that draws it
 */

const INTERVAL = 1000;
const SLOWEST_INTERVAL = 5000;

export const live = {
  page: /** @type {Page | null} */ (null),
  view: /** @type {(() => Child) | null} */ (null),
  /** Why the last load failed. The view before it stays. */
  error: /** @type {unknown} */ (null),
};

let draw = () => {};
let timer = 0;
let latest = 0;

/** @param {() => void} drawApp */
export function start(drawApp) {
  draw = drawApp;
  document.addEventListener("visibilitychange", refresh);
}

/** @param {Page | null} page */
export function show(page) {
  Object.assign(live, { page, view: null, error: null });
  draw();
  return refresh();
}

/** Draws again from the data at hand. */
export function redraw() {
  draw();
}

/** Loads now. An answer to an earlier load that is still under way is ignored. */
export async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  if (!live.page || (document.hidden && live.view)) return;
  const began = performance.now();
  const outcome = await live.page.load().then(
    (view) => ({ view, error: null }),
    (error) => ({ error }),
  );
  if (turn !== latest) return;
  Object.assign(live, outcome);
  // A broker that answers slowly is busy, and is asked less often.
  const pause = Math.min(SLOWEST_INTERVAL, Math.max(INTERVAL, 10 * (performance.now() - began)));
  timer = setTimeout(refresh, pause);
  draw();
}

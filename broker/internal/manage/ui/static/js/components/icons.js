// Line icons on a 24-unit grid.

import { h } from "../dom.js";

const paths = {
  overview: "M3 12h4l3-8 4 16 3-8h4",
  queue: "M4 6h16M4 12h16M4 18h10",
  dead: "M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5",
  exchange: "M3 12h6l5-6h7M9 12l5 6h7M18 3l3 3-3 3M18 15l3 3-3 3",
  connection: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
  admin: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6z",
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  logout: "M10 4H5v16h5M10 12h11M17 8l4 4-4 4",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l5 5",
  add: "M12 5v14M5 12h14",
  send: "M21 3L3 10l7 4 4 7zM21 3L10 14",
  replay: "M4 4v5h5M4.5 9A8 8 0 1 1 4 13",
  move: "M4 12h16M14 6l6 6-6 6",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  upload: "M12 16V5M7 9l5-5 5 5M5 20h14",
  alert: "M12 4L2.5 20h19zM12 10v4M12 17v.01",
  check: "M5 12.5l4.5 4.5L19 7.5",
  chevron: "M9 6l6 6-6 6",
};

/** @typedef {keyof typeof paths} IconName */

/** @param {IconName} name */
export const icon = (name) => h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: paths[name] }));

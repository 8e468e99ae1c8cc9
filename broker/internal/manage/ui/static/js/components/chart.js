// Charts of one-second samples.

import { h } from "../dom.js";
import { compact, count, duration, rate } from "../format.js";
import { redraw } from "../live.js";
import { card } from "./blocks.js";

/** @import { History } from "../types.js" */
/** @typedef {{label: string, colour: string, values: number[]}} Series */

/** How many seconds back the pointer or the arrow keys are, for both charts at once. */
let cursor = /** @type {number | null} */ (null);

/**
 * @param {History} history
 * @param {number} seconds the width of the charts
 * @param {string} depthTitle
 */
export function trafficCharts(history, seconds, depthTitle) {
  const rates = [
    { label: "Published", colour: "indigo", values: history.publish },
    { label: "Delivered", colour: "amber", values: history.deliver },
    { label: "Acked", colour: "teal", values: history.ack },
    { label: "Redelivered", colour: "rose", values: history.redeliver },
  ];
  const depth = [
    { label: "Ready", colour: "indigo", values: history.messages_ready },
    { label: "Unacked", colour: "amber", values: history.messages_unacknowledged },
  ];
  return h("div.pair", {}, chart("Message rates", rates, rate, seconds), chart(depthTitle, depth, count, seconds));
}

/**
 * @param {string} title
 * @param {Series[]} series
 * @param {(value: number) => string} format
 * @param {number} seconds
 */
function chart(title, series, format, seconds) {
  const top = axisTop(Math.max(0, ...series.flatMap((s) => s.values.slice(-seconds))));
  const back = Math.min(cursor ?? 0, seconds - 1);
  const readings = series.map((s) => {
    const value = s.values.at(-1 - back);
    return { ...s, reading: value === undefined ? "–" : format(value) };
  });
  const drawn = series.filter((s, i) => i === 0 || s.values.some(Boolean));
  const legend = readings.map((s) => h("li", { class: s.colour }, h("span", {}, s.label), h("strong", {}, s.reading)));
  const summary = `${title}: ${readings.map((s) => `${s.label} ${s.reading}`).join(", ")}. Arrow keys look back.`;

  return card(title, cursor === null ? `Last ${duration(seconds)}` : `${duration(back)} ago`,
    h("ul.legend", {}, legend),
    h("div.chart", {},
      h("div.y-axis", { "aria-hidden": "true" }, [top, top / 2, 0].map((n) => h("span", {}, compact(n)))),
      h("div.plot", { role: "img", "aria-label": summary, tabindex: 0, ...cursorListeners(seconds) },
        drawing(drawn.toReversed(), top, seconds),
        cursor !== null && h("i.cursor", { style: `right: ${(100 * back) / (seconds - 1)}%` }),
      ),
      h("div.x-axis", { "aria-hidden": "true" },
        [`${duration(seconds)} ago`, `${duration(seconds / 2)} ago`, "now"].map((label) => h("span", {}, label)),
      ),
    ),
  );
}

/**
 * @param {number[]} values
 * @param {number} seconds
 */
export function sparkline(values, seconds) {
  const top = Math.max(1, ...values);
  const colour = values.some(Boolean) ? "indigo" : "grey";
  return h("div.sparkline", {}, drawing([{ label: "", colour, values }], top, seconds));
}

/**
 * @param {Series[]} series
 * @param {number} top
 * @param {number} seconds
 */
function drawing(series, top, seconds) {
  const right = seconds - 1;
  const shapes = series.map(({ colour, values }) => {
    const shown = values.slice(-seconds);
    const left = seconds - shown.length;
    const points = shown.map((value, i) => `${left + i},${(100 - (100 * value) / top).toFixed(1)}`).join(" ");
    return h("g", { class: colour }, h("polygon", { points: `${left},100 ${points} ${right},100` }), h("polyline", { points }));
  });
  return h("svg", { viewBox: `0 0 ${right} 100`, preserveAspectRatio: "none", "aria-hidden": "true" }, shapes);
}

/**
 * The smallest round number above the peak whose half is round too.
 * @param {number} peak
 */
function axisTop(peak) {
  if (peak <= 2) return 2;
  const magnitude = 10 ** Math.floor(Math.log10(peak));
  return magnitude * ([2, 4, 6, 8].find((step) => step * magnitude >= peak) ?? 10);
}

/** @param {number} seconds */
function cursorListeners(seconds) {
  /** @param {number | null} back */
  function moveTo(back) {
    cursor = back === null ? null : Math.max(0, Math.min(seconds - 1, Math.round(back)));
    redraw();
  }
  return {
    /** @param {PointerEvent & {currentTarget: HTMLElement}} event */
    onpointermove(event) {
      const box = event.currentTarget.getBoundingClientRect();
      moveTo(((box.right - event.clientX) / box.width) * (seconds - 1));
    },
    /** @param {KeyboardEvent} event */
    onkeydown({ key, shiftKey }) {
      const step = shiftKey ? 10 : 1;
      if (key === "ArrowLeft") moveTo((cursor ?? 0) + step);
      if (key === "ArrowRight") moveTo((cursor ?? 0) - step);
    },
    onpointerleave: () => moveTo(null),
    // Removing a focused chart blurs it in the middle of a patch, which must finish first.
    onblur: () => queueMicrotask(() => moveTo(null)),
  };
}

addEventListener("hashchange", () => {
  cursor = null;
});

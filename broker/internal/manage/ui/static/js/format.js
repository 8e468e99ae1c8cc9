// Numbers, sizes and times as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const fine = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const compact = (n) => short.format(n);

/** @param {number} [perSecond] */
export const rate = (perSecond = 0) => `${(perSecond < 100 ? fine : whole).format(perSecond)}/s`;

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${fine.format(n / 1024 ** power)} ${units[power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const s = Math.max(0, Math.round(seconds));
  const parts = [
    `${Math.floor(s / 86400)}d`,
    `${Math.floor(s / 3600) % 24}h`,
    `${Math.floor(s / 60) % 60}m`,
    `${s % 60}s`,
  ];
  const first = parts.findIndex((part) => !part.startsWith("0"));
  if (first < 0) return "0s";
  return parts.slice(first, first + 2).filter((part) => !part.startsWith("0")).join(" ");
}

/** @param {number} unixMillis */
export const ago = (unixMillis) => `${duration((Date.now() - unixMillis) / 1000)} ago`;

/** @param {number} unixMillis */
export const localTime = (unixMillis) => new Date(unixMillis).toLocaleString();

/** @param {unknown} value a header or an argument */
export const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/**
 * A regular expression that matches just this text.
 * @param {string} plain
 */
export const literal = (plain) => plain.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

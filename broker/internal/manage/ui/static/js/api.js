// Calls to the management API. Addresses are relative, so the dashboard also
// works behind a proxy that puts it under a prefix.

const READ_TIMEOUT = 15_000;

class APIError extends Error {
  /**
   * @param {number} status 0 when no answer came
   * @param {string} reason
   */
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

/**
 * @param {unknown} error
 * @param {number} status
 */
export function hasStatus(error, status) {
  return error instanceof APIError && error.status === status;
}

/** @param {unknown} error */
export function reasonOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * A template tag that escapes each name as one path segment.
 * @param {TemplateStringsArray} parts
 * @param {string[]} names
 */
export function path(parts, ...names) {
  if (names.includes("")) throw new Error("Give a name.");
  // Browsers resolve these even when escaped, which would address something else.
  const dots = names.find((name) => name === "." || name === "..");
  if (dots) throw new Error(`A browser cannot address the name "${dots}". Use an AMQP client.`);
  return String.raw(parts, ...names.map(encodeURIComponent));
}

/**
 * @param {string} method
 * @param {string} route
 * @param {RequestInit} [options]
 */
export async function request(method, route, options) {
  const headers = { "X-Requested-With": "harelane", "Content-Type": "application/json" };
  const response = await fetch(`api/${route}`, { method, headers, cache: "no-store", ...options }).catch(() => {
    throw new APIError(0, "The broker does not answer.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new APIError(response.status, problem.reason ?? `The broker answered with status ${response.status}.`);
}

/**
 * @param {string} route
 * @param {Record<string, string | number | boolean>} [query]
 * @returns {Promise<any>}
 */
export async function get(route, query = {}) {
  const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  const response = await request("GET", `${route}?${search}`, { signal: AbortSignal.timeout(READ_TIMEOUT) });
  return parseJSON(await response.text());
}

/**
 * @param {"POST" | "PUT" | "DELETE"} method
 * @param {string} route
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function send(method, route, body) {
  const text = await (await request(method, route, { body: JSON.stringify(body) })).text();
  return text ? JSON.parse(text) : null;
}

/** @param {string} text */
export const parseJSON = (text) => JSON.parse(text, keepDigits);

/**
 * Keeps a 64-bit integer, such as an id in a header, from being rounded.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepDigits(_key, value, context) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}

// Numbers, money and time as people read them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const CENTS = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const SMALL_CHANGE = new Intl.NumberFormat("en", { maximumSignificantDigits: 2, minimumSignificantDigits: 2 });

export const number = WHOLE.format;
export const compact = COMPACT.format;

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number | null} dollars */
export function money(dollars) {
  if (dollars === null) return "unknown";
  return dollars > 0 && dollars < 0.1 ? `$${SMALL_CHANGE.format(dollars)}` : CENTS.format(dollars);
}

/** @param {Usage} usage */
export function cost({ cost_usd, known_cost_usd }) {
  return known_cost_usd === null ? money(cost_usd) : `at least ${money(known_cost_usd)}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  /** @type {(large: number, unit: string, small: number, smallUnit: string) => string} */
  const pair = (large, unit, small, smallUnit) => `${Math.floor(large)}${unit} ${Math.floor(small)}${smallUnit}`;
  if (seconds < 1) return `${Math.max(0, Math.round(milliseconds))}ms`;
  if (seconds < 60) return `${(milliseconds / 1000).toFixed(1)}s`;
  if (seconds < 3600) return pair(seconds / 60, "m", seconds % 60, "s");
  if (seconds < 86400) return pair(seconds / 3600, "h", (seconds / 60) % 60, "m");
  return pair(seconds / 86400, "d", (seconds / 3600) % 24, "h");
}

/** How long it took, or has taken so far. @param {{started_ms: number, ended_ms?: number | null}} times */
export const took = (times) => duration((times.ended_ms ?? Date.now()) - times.started_ms);

/** @param {number} since */
export const age = (since) =>
  Date.now() - since < 60_000 ? "just now" : `${duration(Date.now() - since).split(" ")[0]} ago`;

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${whole ? Math.min(100, (100 * part) / whole).toFixed(3) : 0}%`;

/** @param {string} name */
export const words = (name) => name.replaceAll("_", " ");

/** Text as it is, and anything else as JSON. @param {unknown} value */
export const plain = (value, indent = 0) => (typeof value === "string" ? value : JSON.stringify(value, null, indent));

export const moment = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
}).format;

// Numbers, money and time, written as the command writes them.

export const number = new Intl.NumberFormat("en").format;

/** Unlike `toFixed`, it rounds an exact half to the even digit. @param {number} value @param {number} places */
export function fixed(value, places) {
  const exact = value.toFixed(places + 20);
  const kept = exact.slice(0, -20).replace(/\.$/, "");
  return exact.endsWith("5".padEnd(20, "0")) && /[02468]$/.test(kept) ? kept : value.toFixed(places);
}

/** @param {number} part From 0 to 1. */
export const share = (part) => `${fixed(100 * part, 1)}%`;

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number | null} dollars */
export function money(dollars) {
  if (dollars === null) return "unknown";
  // Whole cents, or as many places as a small amount needs to show two digits.
  const digits = String(Math.round(dollars * 1e9)).length;
  return `$${fixed(dollars, dollars > 0 && digits <= 8 ? 11 - digits : 2)}`;
}

/** @param {Pick<Usage, "cost_usd" | "known_cost_usd">} usage */
export function cost({ cost_usd, known_cost_usd }) {
  return known_cost_usd === null ? money(cost_usd) : `at least ${money(known_cost_usd)}`;
}

/** The worst case of the calls whose replies never came, which the cost includes. @param {Usage} usage */
export const unconfirmed = ({ unconfirmed_usd }) =>
  unconfirmed_usd ? `of which ${money(unconfirmed_usd)} is unconfirmed` : "";

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  const two = (/** @type {number} */ count) => String(Math.floor(count) % 60).padStart(2, "0");
  if (seconds < 1) return `${fixed(Math.max(0, milliseconds), 0)}ms`;
  if (seconds < 10) return `${fixed(milliseconds / 1000, 1)}s`;
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${two(seconds)}s`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)}h ${two(seconds / 60)}m`;
  return `${Math.floor(seconds / 86400)}d ${Math.floor(seconds / 3600) % 24}h`;
}

/** How long it took, or has taken so far. @param {{started_ms: number, ended_ms?: number | null}} times */
export const took = (times) => duration((times.ended_ms ?? Date.now()) - times.started_ms);

/** @param {number} since */
export const age = (since) =>
  Date.now() - since < 60_000 ? "just now" : `${duration(Date.now() - since).split(" ")[0]} ago`;

/** For a width. @param {number} part @param {number} whole */
export const percent = (part, whole) => `${whole ? Math.min(100, (100 * part) / whole).toFixed(3) : 0}%`;

/** @param {string} name */
export const words = (name) => name.replaceAll("_", " ");

export const moment = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
}).format;

// The pieces that several views share.

import { amended } from "./address.js";
import { h } from "./dom.js";
import { cost, number, percent, unconfirmed } from "./format.js";

/** @type {State[]} */
export const STATES = ["succeeded", "failed", "skipped", "cancelled", "running", "waiting", "pending"];

/** A status has a shape as well as a colour. @param {string} status */
export const mark = (status) => h("span.mark", { "data-status": status, role: "img", "aria-label": status });

/** @param {string} status */
export const badge = (status) => h("span.badge", { "data-status": status }, h("span.mark"), status);

/** @param {Counts} counts */
export const describeCounts = (counts) =>
  STATES.filter((state) => counts[state])
    .map((state) => `${number(counts[state])} ${state}`)
    .join(" · ");

/** The one state that says most of several tasks. @param {Counts} counts */
export function stateOf(counts) {
  /** @type {State[]} */
  const byUrgency = ["running", "waiting", "failed", "pending", "cancelled", "skipped"];
  return byUrgency.find((state) => counts[state]) ?? "succeeded";
}

/** @param {Counts} counts */
export function progress(counts) {
  const shares = STATES.filter((state) => counts[state] && state !== "pending").map((state) =>
    h("span", { "data-status": state, style: { width: percent(counts[state], counts.total) } }),
  );
  return h("div.meter", { role: "img", "aria-label": describeCounts(counts) }, shares);
}

/** @param {number} part @param {number} whole */
export const meter = (part, whole, status = "plain") =>
  h("div.meter", {}, part > 0 && h("span", { "data-status": status, style: { width: percent(part, whole) } }));

/** @param {string} title @param {Child} aside @param {...Child} body */
export const card = (title, aside, ...body) =>
  h("section.card", { "data-key": title }, h("header", {}, h("h2", {}, title), h("div.aside", {}, aside)), body);

/** @param {string} label @param {Child} figure @param {...Child} beneath */
export const tile = (label, figure, ...beneath) =>
  h("div.tile", {}, h("div.label", {}, label), h("div.figure", {}, figure), beneath);

/** @param {string} title @param {string} advice @param {...string} commands What to type. */
export const empty = (title, advice, ...commands) =>
  h("div.empty", {}, h("h2", {}, title), h("p", {}, advice), commands.map(command));

/** What stands between backticks is set as code. @param {string} text */
export const withCode = (text) => text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));

/** @param {Error} error */
export const complaint = (error) =>
  h(
    "div.notice",
    { role: "alert", "data-status": "failed", "data-key": "complaint" },
    h("strong", {}, withCode(error.message)),
    typeof error.cause === "string" && h("p", {}, withCode(error.cause)),
  );

/** @param {Usage} usage */
export const spent = (usage) => [cost(usage), unconfirmed(usage) && h("div.warn.small", {}, unconfirmed(usage))];

/**
 * @param {string[]} headings One that starts with `>` is set to the right.
 * @param {Element[]} rows Their cells are labelled, for a screen on which the table `stacks`.
 */
export function table(headings, rows, classes = "") {
  const names = headings.map((text) => text.replace(/^>/, ""));
  for (const row of rows) {
    for (const [place, cell] of [...row.children].entries()) cell.setAttribute("data-label", names[place]);
  }
  const cells = names.map((name, place) => h(name === headings[place] ? "th" : "th.right", {}, name));
  return h("div.scrolls", {}, h(`table.${classes}`, {}, h("thead", {}, h("tr", {}, cells)), h("tbody", {}, rows)));
}

/** @param {Paging} paging */
export function pager({ matching, skipped, size }) {
  if (matching <= size && skipped === 0) return null;
  /** @type {(label: string, skip: number, isThere: boolean) => Child} */
  const link = (label, skip, isThere) =>
    isThere
      ? h("a.button", { href: amended({ skip: skip > 0 ? skip : null }), "data-key": label }, label)
      : h("button", { disabled: true, "data-key": label }, label);
  const [hasEarlier, hasLater] = [skipped > 0, skipped + size < matching];
  return h(
    "footer.pager",
    {},
    h("span.muted", {}, `${number(skipped + 1)}–${number(Math.min(matching, skipped + size))} of ${number(matching)}`),
    h(
      "div.actions",
      {},
      link("First", 0, hasEarlier),
      link("Previous", skipped - size, hasEarlier),
      link("Next", skipped + size, hasLater),
      link("Last", Math.floor((matching - 1) / size) * size, hasLater),
    ),
  );
}

/** Text that one click selects, for copying. @param {string} text */
export const command = (text) => h("pre.command", {}, text);

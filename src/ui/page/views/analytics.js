// Where the time, the tokens and the money went, and where the errors were.

import { h } from "../dom.js";
import { cost, counted, duration, number, words } from "../format.js";
import { card, empty, meter, table } from "../parts.js";

/** @param {Analytics} data @param {Run} run */
export function analytics({ stats, roles, waited_ms }, run) {
  const { total } = stats;
  if (total.count === 0) return empty("No worker has started", "To sum up other runs:", "ganger stats");
  const waits = waited_ms > 0 ? `, ${duration(waited_ms)} of it waiting for rate limits` : "";
  return [
    h(
      "p.muted",
      {},
      `${counted(total.count, "attempt")}, ${number(total.errors)} with an error, ${counted(tokensOf(total), "token")}, cost ${cost(total)}. `,
      `Workers spent ${seconds(total.total_seconds)} in all${waits}. Nested runs count, as in `,
      h("code", {}, `ganger stats ${run.run}`),
      ".",
    ),
    breakdown("phase", stats.phases),
    h("div.split.even", { "data-key": "workers" }, breakdown("agent", stats.agents), breakdown("model", stats.models)),
    h("div.split.even", { "data-key": "work" }, breakdown("role", roles), breakdown("tool", stats.tools)),
  ];
}

/** @param {number | null} time */
const seconds = (time) => (time === null ? "–" : duration(time * 1000));

/** @param {Breakdown} row */
const tokensOf = (row) => row.input_tokens + row.output_tokens;

/** @param {Breakdown} row */
const costOf = (row) => row.cost_usd ?? row.known_cost_usd ?? 0;

/** @param {string} noun @param {Breakdown[]} rows */
function breakdown(noun, rows) {
  /** @type {(row: Breakdown, measure: (row: Breakdown) => number, text: string) => Child} */
  const share = (row, measure, text) =>
    h(
      "td.right.share",
      {},
      measure(row) || text === "unknown" ? text : "–",
      meter(
        measure(row),
        rows.reduce((sum, each) => sum + measure(each), 0),
      ),
    );
  const lines = rows.map((row) =>
    h(
      "tr",
      {},
      h(
        "td.subject",
        {},
        h("strong", {}, noun === "phase" || noun === "role" ? words(row.name) : row.name),
        h("div.note", {}, `mean ${seconds(row.mean_seconds)} · p95 ${seconds(row.p95_seconds)}`),
      ),
      h("td.right", {}, number(row.count)),
      h(row.errors ? "td.right.bad" : "td.right.muted", {}, number(row.errors)),
      share(row, (each) => each.total_seconds, seconds(row.total_seconds)),
      share(row, tokensOf, number(tokensOf(row))),
      share(row, costOf, cost(row)),
    ),
  );
  return (
    rows.length > 0 &&
    card(`By ${noun}`, null, table(["Name", ">Count", ">Errors", ">Time", ">Tokens", ">Cost"], lines, "stacks"))
  );
}

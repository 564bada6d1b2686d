// How right a map's answers are. Each count leads to its rows.

import { option, toView } from "../address.js";
import { h } from "../dom.js";
import { chooser } from "../filters.js";
import { fixed, number, share } from "../format.js";
import { card, empty, table, tile, withCode } from "../parts.js";

/** With more labels, the commonest confusions are listed instead. */
const MOST_IN_A_MATRIX = 12;
const MOST_LISTED = 30;
const NO_ANSWER = "(no answer)";

/** @typedef {(conditions: Record<string, string>) => string} ToRows */

/** @param {string[]} pairs */
export const goldChooser = (pairs) =>
  chooser(
    "gold",
    pairs.map((pair) => [pair, pair.replace("=", " in the column ")]),
    { unset: "as the run has them", label: "Right answers" },
  );

/** @param {Scores} data @param {Run} run */
export function scores({ scored, lists, pairs }, run) {
  const advice = "Choose the column that holds the right answers, or confirm and correct some rows. In a terminal:";
  return [
    h("div.toolbar", {}, goldChooser(pairs)),
    scored?.notes.map((note) => h("div.notice", { "data-status": "paused" }, h("p", {}, withCode(note)))),
    scored?.scores.map((each) => score(each, lists.includes(each.field), run)) ??
      empty("No right answers", advice, `ganger score ${run.run} --gold FIELD=COLUMN`),
  ];
}

/** @param {Score} scored @param {boolean} isList @param {Run} run */
function score(scored, isList, run) {
  const { field, rows, correct, accuracy, low, high, auroc, note, labels, confusions } = scored;
  /** @type {ToRows} */
  const toRows = (conditions) => {
    const options = Object.entries(conditions).map(([subject, value]) => [`is.${subject}.${field}`, value]);
    return toView(run.run, "rows", { ...Object.fromEntries(options), gold: option("gold") || null });
  };
  const wrong = toView(run.run, "rows", { [`not.verdict.${field}`]: "right", gold: option("gold") || null });
  const figures = h(
    "div.figures",
    {},
    tile(
      "Right",
      share(accuracy),
      h("a.note", { href: toRows({ verdict: "right" }) }, `${number(correct)} of ${number(rows)}`),
    ),
    tile("Wrong", h("a", { href: wrong }, number(rows - correct))),
    tile("95% interval", `${share(low)} to ${share(high)}`),
    auroc !== null && tile("Confidence AUROC", fixed(auroc, 2)),
  );
  const byLabel = labels.map(({ label, precision, recall, f1, support }) =>
    h(
      "tr",
      {},
      h("td", {}, isList ? label : h("a", { href: toRows({ gold: label }) }, label)),
      [share(precision), share(recall), share(f1), number(support)].map((figure) => h("td.right", {}, figure)),
    ),
  );
  const isSquare = !isList && labels.length > 0 && labels.length <= MOST_IN_A_MATRIX;
  return h(
    "div.stack",
    { "data-key": field },
    card(`Score of ${field}`, note, figures),
    h(
      "div.split.even",
      {},
      (isSquare || confusions.length > 0) &&
        card(
          "Confusions",
          isSquare && "right answer down, the model's across",
          (isSquare ? matrix : commonest)(scored, toRows),
        ),
      labels.length > 0 && card("Labels", null, table(["Label", ">Precision", ">Recall", ">F1", ">Rows"], byLabel)),
    ),
  );
}

/** @param {Score["confusions"][number]} confusion @param {ToRows} toRows */
const toConfusion = ({ gold, got }, toRows) =>
  toRows(got === null ? { gold, verdict: "unanswered" } : { gold, got, verdict: "wrong" });

/** @param {string | null} label */
const named = (label) => (label === null ? NO_ANSWER : label || "(blank)");

/** @param {Score} scored @param {ToRows} toRows */
function matrix({ labels, confusions }, toRows) {
  const right = new Map(labels.map(({ label, recall, support }) => [label, Math.round(recall * support)]));
  const golds = [...new Set([...right.keys(), ...confusions.map(({ gold }) => gold)])];
  const gots = [...new Set([...golds, ...confusions.map(({ got }) => got)])];
  /** @type {(gold: string, got: string | null) => Child} */
  const count = (gold, got) => {
    const confusion = confusions.find((each) => each.gold === gold && each.got === got);
    const rows = confusion?.rows ?? (gold === got ? right.get(gold) : 0);
    if (!rows) return h("td.muted", {}, "·");
    const href = confusion ? toConfusion(confusion, toRows) : toRows({ gold, verdict: "right" });
    const link = h("a", { href, "data-item": true, title: `${named(gold)}, answered as ${named(got)}` }, number(rows));
    return h("td", { "data-status": confusion ? "failed" : "succeeded" }, link);
  };
  const lines = golds.map((gold) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, named(gold)),
      gots.map((got) => count(gold, got)),
    ),
  );
  return table(["", ...gots.map((got) => ` ${named(got)}`)], lines, "matrix");
}

/** @param {Score} scored @param {ToRows} toRows */
function commonest({ confusions }, toRows) {
  const lines = confusions
    .slice(0, MOST_LISTED)
    .map((confusion) =>
      h(
        "tr.opens",
        {},
        h("td.text", {}, named(confusion.gold)),
        h("td.text", {}, named(confusion.got)),
        h(
          "td.right",
          {},
          h("a.opener.accent", { href: toConfusion(confusion, toRows), "data-item": true }, number(confusion.rows)),
        ),
      ),
    );
  const rest = confusions.length > MOST_LISTED && h("footer.muted", {}, `These are the ${MOST_LISTED} commonest.`);
  return [table(["Right answer", "The model's", ">Rows"], lines), rest];
}

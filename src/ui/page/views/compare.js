// Two maps side by side: the other is A, and this one B.

import { toView } from "../address.js";
import { h } from "../dom.js";
import { chooser, segments } from "../filters.js";
import { counted, money, number, share } from "../format.js";
import { card, complaint, empty, pager, tile, withCode } from "../parts.js";
import { inputCells, inputHeadings, rowLine } from "./rows.js";
import { goldChooser } from "./scores.js";

/** @type {Record<string, string>} */
const TONES = { fixed: "succeeded", broken: "failed" };

/** @param {Comparison} data @param {Run} run */
export function compare({ others, pairs, compared, fault }, run) {
  const toolbar = h(
    "div.toolbar",
    {},
    chooser("with", others, { unset: "choose a run", label: "Compare with" }),
    goldChooser(pairs),
  );
  if (fault) return [toolbar, complaint(new Error(fault))];
  if (!compared) {
    return [
      toolbar,
      empty("Nothing to compare", "Choose another map of the same input. In a terminal:", `ganger diff RUN ${run.run}`),
    ];
  }
  const { diff, verdict } = compared;
  /** @type {[string, number][]} */
  const changes = [
    ["", diff.changed],
    ["fixed", diff.fixed ?? 0],
    ["broken", diff.broken ?? 0],
  ];
  return [
    toolbar,
    card(
      `${number(diff.changed)} of ${counted(diff.rows, "row")} changed`,
      null,
      h("div.figures", {}, side("A", diff.a, diff.scored), side("B", diff.b, diff.scored)),
      h(
        "footer.verdict",
        {},
        h("strong", {}, verdict ?? "To see which is better, choose the right answers above."),
        diff.notes.map((note) => h("p.muted", {}, withCode(note))),
      ),
    ),
    diff.changed > 0 &&
      h(
        "section.card",
        {},
        h("header.toolbar", {}, segments("change", changes)),
        grid(compared),
        pager(compared.paging),
      ),
  ];
}

/** @param {string} letter @param {Side} side @param {number} scored */
const side = (letter, { run, name, correct, cost_usd, reused, unpaired }, scored) =>
  tile(
    letter,
    [h("a", { href: toView(run) }, name ?? run), scored > 0 && ` ${share(correct / scored)} right`],
    h(
      "div.note",
      {},
      scored > 0 && h("span", {}, `${number(correct)} of ${number(scored)}`),
      h("span", {}, `cost ${money(cost_usd)}`),
      reused > 0 && h("span", {}, `${counted(reused, "answer")} reused at no cost`),
      unpaired > 0 && h("span", {}, `${counted(unpaired, "row")} that the other lacks`),
    ),
  );

/** @param {NonNullable<Comparison["compared"]>} compared */
function grid({ rows, columns, fields }) {
  const names = fields.flatMap((field) => [`${field} in A`, `${field} in B`]);
  const lines = rows.map(({ index, change, values, input }) => {
    const cells = values.flatMap(([a, b]) => [a, b].map((text) => ({ text, isSame: a === b })));
    return rowLine(
      index,
      null,
      h("span.tag.toned", { "data-status": TONES[change] ?? "skipped" }, change),
      cells.map(({ text, isSame }, place) =>
        h(
          isSame ? "td.muted" : "td",
          { "data-label": names[place] },
          h(text.length > 30 ? "div.clamped" : "div.short", {}, text),
        ),
      ),
      inputCells(columns, input),
    );
  });
  const headings = [h("th", {}, "Row"), names.map((name) => h("th.output", {}, name)), inputHeadings(columns)];
  return h("div.scrolls", {}, h("table.rows", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, lines)));
}

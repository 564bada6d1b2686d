// A map's rows, for review: outputs that can be corrected, beside their inputs.

import { isBusy, perform } from "../actions.js";
import { here, option, toDetail, toView } from "../address.js";
import { download } from "../api.js";
import { cell, confirmButton, rowsPlace, tags, value } from "../cells.js";
import { h } from "../dom.js";
import { chips, chooser, conditionForm, matches, searchBox, states } from "../filters.js";
import { number } from "../format.js";
import { empty, mark, pager } from "../parts.js";

/** A column with longer text than this gets more room. */
const SHORT = 30;
/** Other fields are filtered through the form. */
const MOST_CHOOSERS = 3;

/** @param {Rows} data @param {Run} run */
export function rows(data, run) {
  const none = empty("No row fits", "Remove a filter. To print every row:", `ganger result ${run.run} --rows`);
  return h(
    "section.card.unclipped",
    {},
    h(
      "header.toolbar",
      { "data-key": "search" },
      searchBox("Search inputs, outputs and errors"),
      states(run.records),
      h("span.spacer"),
      matches(data.paging, "row"),
      exports(run.run, String(here().options), "Export the rows that fit the filters"),
    ),
    filters(data, run),
    data.rows.length ? grid(data, run.run) : none,
    pager(data.paging),
  );
}

/** @param {string} run @param {string} options @param {string} title */
export function exports(run, options, title) {
  const save = (/** @type {string} */ format) => () => {
    const path = `runs/${run}/export?${options}&format=${format}`;
    perform(rowsPlace(run), () => download(path, `${run}.${format}`));
  };
  const buttons = ["csv", "jsonl", "xlsx"].map((format) =>
    h(
      "button",
      { onclick: save(format), "aria-busy": isBusy(rowsPlace(run)) && "true", "aria-label": `Export as ${format}` },
      `↓ ${format}`,
    ),
  );
  return h("div.segments", { "data-key": "exports", title }, buttons);
}

/** @param {Rows} data @param {Run} run */
function filters({ columns, fields, tallied, has_confidence }, run) {
  const labelled = fields.filter((field) => field.choices).slice(0, MOST_CHOOSERS);
  /** @type {(kind: string, name: string, text?: string) => [string, string]} */
  const subject = (kind, name, text = name) => [`${kind}.${name}`, text];
  const subjects = [
    ...[...new Set([...fields.map(({ name }) => name), ...tallied])].map((name) => subject("output", name)),
    ...(has_confidence ? [/** @type {[string, string]} */ (["confidence", "confidence"])] : []),
    ...columns.map((name) => subject("input", name, `input ${name}`)),
  ];
  const active = chips();
  return h(
    "header.toolbar",
    { "data-key": "filters" },
    labelled.map(({ name, choices }) =>
      chooser(
        `is.output.${name}`,
        (choices ?? []).map((choice) => [choice, choice]),
        { label: name },
      ),
    ),
    chooser("is.review", ["unreviewed", "confirmed", "corrected"], { label: "review" }),
    has_confidence && chooser("order", ["least_confident", "most_confident"], { unset: "as in the input" }),
    conditionForm(subjects),
    h("div.chips", {}, active, active.length > 0 && h("a", { href: toView(run.run, "rows") }, "Clear all")),
    h("span.hint", {}, h("kbd", {}, "j k"), " move ", h("kbd", {}, "e"), " correct ", h("kbd", {}, "c"), " confirm"),
  );
}

/** @param {string} text */
const widthOf = (text) => (text.length > SHORT ? "clamped" : "short");

/** @param {string[]} names @param {string[]} cells */
export const inputCells = (names, cells) =>
  cells.map((text, place) =>
    h(place ? "td.input" : "td.input.divides", { "data-label": names[place] }, h(`div.${widthOf(text)}`, {}, text)),
  );

/** @param {string[]} names */
export const inputHeadings = (names) => names.map((name, place) => h(place ? "th" : "th.divides", {}, name));

/** A line that opens the row's panel. @param {number} index @param {Child} before @param {Child} after @param {...Child} cells */
export const rowLine = (index, before, after, ...cells) =>
  h(
    "tr.opens",
    { "data-key": index, "aria-current": String(index) === option("row") && "true" },
    h(
      "td.index",
      {},
      before,
      h("a.opener", { href: toDetail({ row: index }), "data-item": true }, number(index)),
      after,
    ),
    cells,
  );

/** @param {Rows} data @param {string} run */
function grid({ rows: listed, columns, fields, has_confidence }, run) {
  const lines = listed.map((row) => {
    /** @type {import("../cells.js").Site} */
    const site = { run, row, fields, place: "grid" };
    const outputs = row.output
      ? row.output.map((text, place) =>
          cell("td", site, place, { "data-label": fields[place].name }, value(row, place, widthOf(text))),
        )
      : cell("td", site, 0, { colspan: fields.length }, h("div.clamped.bad", {}, row.error));
    const notes = row.notes.length > 0 && h("span.tag.warn", { title: row.notes.join("\n") }, "note");
    return rowLine(
      row.index,
      mark(row.status),
      [confirmButton(site), h("div.tags", {}, tags(row), notes)],
      outputs,
      has_confidence && h("td.confidence", { "data-label": "confidence" }, row.confidence),
      inputCells(columns, row.input),
    );
  });
  const headings = [
    h("th", {}, "Row"),
    fields.map(({ name }) => h("th.output", {}, name)),
    has_confidence && h("th.output", {}, "confidence"),
    inputHeadings(columns),
  ];
  return h("div.scrolls", {}, h("table.rows", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, lines)));
}

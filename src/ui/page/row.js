// One row in full, for the panel: its outputs, its pictures, and its columns with each quote marked.

import { fileAddress } from "./api.js";
import { cell, confirmButton, tags, value } from "./cells.js";
import { h } from "./dom.js";
import { all } from "./focus.js";

/** @param {string} run @param {FullRow} row */
export function fullRow(run, row) {
  const { fields, columns, pictures } = row;
  /** @type {import("./cells.js").Site} */
  const site = { run, row, fields, place: "panel" };
  const isQuoted = (/** @type {string} */ name) =>
    columns.some(({ pieces }) => pieces.some((piece) => piece.quoted_by.includes(name)));
  const outputs = row.output
    ? fields.map(({ name }, place) => [
        h("dt", {}, name, isQuoted(name) && h("button.link", { onclick: () => showQuote(name) }, "in the source")),
        cell("dd", site, place, {}, value(row, place)),
      ])
    : [h("dt", {}, "output"), cell("dd", site, 0, {}, h("span.muted", {}, "none"))];
  const figures = pictures.map((caption, number) => {
    const href = fileAddress(`runs/${run}/picture`, { row: String(row.index), number: String(number) });
    const picture = h("img", { src: href, alt: caption ?? "The row's picture", loading: "lazy" });
    return h("figure", {}, h("a", { href, target: "_blank" }, picture), caption && h("figcaption", {}, caption));
  });
  return [
    h("div.toolbar", {}, confirmButton(site), tags({ ...row, review: "unreviewed" }), h("span.gist", {}, row.origin)),
    h("dl.fields.outputs", {}, outputs, row.confidence && [h("dt", {}, "confidence"), h("dd", {}, row.confidence)]),
    row.notes.map((note) => h("div.notice", { "data-status": "paused" }, note)),
    figures,
    h("dl.fields.source", { "data-key": "source" }, columns.map(column)),
  ];
}

/** @param {FullRow["columns"][number]} column */
function column({ name, pieces }) {
  const shown = pieces.map(({ text, quoted_by }) =>
    quoted_by.length
      ? h("mark", { title: quoted_by.join(", "), "data-fields": JSON.stringify(quoted_by) }, text)
      : text,
  );
  const isLong = pieces.reduce((sum, piece) => sum + piece.text.length, 0) > 80;
  return [h(isLong ? "dt.wide" : "dt", {}, name), h(isLong ? "dd.text.wide" : "dd.text", {}, shown)];
}

/** @param {string} name */
function showQuote(name) {
  const marks = all(".detail mark").filter((mark) => JSON.parse(mark.dataset.fields ?? "[]").includes(name));
  marks[0]?.scrollIntoView({ block: "center" });
}

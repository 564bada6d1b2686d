// A row's outputs, which can be corrected where they are shown, in the grid or in the panel.

import { act, forget, isBusy, outcome, submitOnEnter, submitting } from "./actions.js";
import { h, redraw } from "./dom.js";
import { all } from "./focus.js";

/** @typedef {{run: string, row: Outcome, fields: Field[], place: "grid" | "panel"}} Site */

const EDITOR = "editor";

/** The one cell that is being edited. */
let edited = "";

/** A row without an output has one cell, in which all its fields are given. @param {Site} site @param {number} field */
const keyOf = ({ run, row, place }, field) => `${run} ${row.index} ${place} ${row.output ? field : "all"}`;

/** @param {string} key */
function edit(key) {
  edited = key;
  forget(EDITOR);
  const [first] = all(".editor :is(select, textarea)");
  first?.focus();
  if (first instanceof HTMLTextAreaElement) first.select();
}

/** @param {Site} site */
export const canCorrect = ({ row }) => ["succeeded", "failed", "skipped"].includes(row.status);

/**
 * @param {string} selector @param {Site} site @param {number} field Its place.
 * @param {Record<string, unknown>} attributes @param {...Child} content
 */
export function cell(selector, site, field, attributes, ...content) {
  const key = keyOf(site, field);
  if (!canCorrect(site)) return h(selector, attributes, content);
  const begin = () => edited === key || edit(key);
  const label = site.row.output ? `Correct ${site.fields[field].name}` : "Give the answer";
  const pencil = h(
    "button.quiet.edit",
    { onclick: begin, title: label, "aria-label": label, tabindex: site.place === "grid" && -1 },
    "✎",
  );
  const shown = edited === key ? editor(site, field) : h("div.value", {}, h("div", {}, content), pencil);
  return h(selector, { ...attributes, "data-cell": true, tabindex: -1, ondblclick: begin }, shown);
}

/** The output's text, and the model's own if that is another. @param {Outcome} row @param {number} field */
export function value({ output, models_output }, field, classes = "text") {
  const [now, before] = [output?.[field], models_output?.[field]];
  const wasOther = before !== undefined && before !== now;
  return [
    h(`div.${classes}`, {}, now),
    wasOther && h(`del.${classes}`, { title: "The model's answer" }, before || "blank"),
  ];
}

/** @param {Site} site @param {number} only */
function editor(site, only) {
  const { run, row, fields } = site;
  const places = row.output ? [only] : [...fields.keys()];
  const key = edited;
  const onsubmit = submitting(async (typed) => {
    if (isBusy(EDITOR)) return;
    const cells = Object.fromEntries(places.map((place) => [fields[place].name, typed[place]]));
    if ((await act(EDITOR, run, "correct", { row: row.index, cells })) && edited === key) {
      edited = "";
      redraw();
    }
  });
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (event.key !== "Escape") return submitOnEnter(event);
    event.stopPropagation();
    edit("");
  };
  return h(
    "form.editor",
    { onsubmit, onkeydown },
    places.map((place) => [
      !row.output && h("div.label", {}, fields[place].name),
      input(fields[place], place, row.output?.[place]),
    ]),
    outcome(EDITOR),
    h(
      "div.actions",
      {},
      h("button.primary", {}, "Save"),
      h("button", { type: "button", onclick: () => edit("") }, "Cancel"),
    ),
  );
}

/** @param {Field} field @param {number} place */
function input({ name, choices, is_list, is_json }, place, text = "") {
  const attributes = { name: place, "aria-label": name };
  if (!choices || is_list) {
    const members = choices ? `Any of ${choices.join("; ")}` : "Put ; between the items";
    const hint = (is_json || is_list) && h("div.note", {}, is_json ? "Write it as JSON" : members);
    return [h("textarea", { ...attributes, rows: text.length > 40 ? 4 : 1 }, text), hint];
  }
  const options = [...new Set([...choices, text, ""])].map((value) =>
    h("option", { value, selected: value === text }, value || "(blank)"),
  );
  return h("select", attributes, options);
}

/** Where what came of a confirmation or an export is said. @param {string} run */
export const rowsPlace = (run) => `rows ${run}`;

/** @param {Site} site */
export function confirmButton({ run, row, place }) {
  if (!row.output) return null;
  const onclick = () => act(rowsPlace(run), run, "correct", { row: row.index });
  const isReviewed = row.review !== "unreviewed";
  const attributes = { onclick, "data-review": row.review, "aria-pressed": String(isReviewed) };
  if (place === "panel") return h("button.confirm", attributes, isReviewed ? `✓ ${row.review}` : "Confirm");
  const label = isReviewed ? `Row ${row.index} is ${row.review}` : `Confirm row ${row.index}`;
  return h("button.quiet.confirm", { ...attributes, tabindex: -1, title: label, "aria-label": label }, "✓");
}

/** @param {Outcome} row */
export const tags = (row) =>
  [row.review !== "unreviewed" && row.review, ...row.tags].map((tag) => tag && h("span.tag", {}, tag));

// A plan: its phases, its graph, its specs, and what covers each contract and criterion.

import { amended, option } from "../address.js";
import { diagram } from "../diagram.js";
import { h, prose } from "../dom.js";
import { cost, counted, duration } from "../format.js";
import { badge, card, empty, mark, stateOf, table, withCode } from "../parts.js";
import { structured } from "../value.js";

/** @param {Plan} data @param {Run} run */
export function plan(data, run) {
  const steps = data.phases.length > 0 && h("ol.phases", {}, data.phases.map(phase));
  if (data.plan.subtasks.length === 0) {
    return [
      steps,
      empty("No subtasks yet", "They come after the contracts. To see how it stands:", `ganger status ${run.run}`),
    ];
  }
  const issues =
    run.status !== "running" &&
    data.check.issues_found.map(({ message }) =>
      h("div.notice", { "data-status": "failed" }, h("p", {}, withCode(message))),
    );
  return [steps, issues, order(data), h("div.split.even", {}, spec(data), coverage(data))];
}

/** @param {Plan["phases"][number]} described */
function phase({ name, tasks, usage, worked_ms }) {
  const status = stateOf(tasks);
  const note = usage.calls
    ? `${counted(usage.calls, "call")} · ${duration(worked_ms)} · ${cost(usage)}`
    : status;
  return h("li", { "data-status": status }, h("strong", {}, mark(status), name), h("div.note", {}, note));
}

/** @param {Plan} data */
function order({ plan: { subtasks }, built, specs_html, check }) {
  const places = new Map(subtasks.map(({ id }, place) => [id, place]));
  /** @type {[number, number][]} */
  const edges = [];
  for (const [place, { needs }] of subtasks.entries()) {
    for (const source of needs.map((id) => places.get(id))) if (source !== undefined) edges.push([source, place]);
  }
  const boxes = subtasks.map(({ id, title }) => {
    const planned = Object.hasOwn(specs_html, id) ? "succeeded" : "pending";
    const status = Object.hasOwn(built, id) ? built[id] : planned;
    return { title: id, note: title, status, href: amended({ spec: id }) };
  });
  return card("Subtasks", check.validation_summary, diagram(boxes, edges));
}

/** @param {Plan} data */
function spec({ plan: { subtasks }, specs_html }) {
  const { id, title, files, needs } = subtasks.find((subtask) => subtask.id === option("spec")) ?? subtasks[0];
  const text = Object.hasOwn(specs_html, id)
    ? prose(specs_html[id])
    : [h("strong", {}, title), structured({ files, needs }), h("p.muted", {}, "It has no spec.")];
  return card(`Spec of ${id}`, "choose another in the graph", h("div.body", {}, text));
}

/** @param {Plan} data */
function coverage({ plan: { subtasks, contracts, criteria }, check }) {
  /** @type {(id: string, text: Child, key: "provides" | "covers") => Child} */
  const line = (id, text, key) => {
    const links = subtasks
      .filter((subtask) => subtask[key].includes(id))
      .map((subtask) => h("a.tag", { href: amended({ spec: subtask.id }) }, subtask.id));
    return h(
      "tr",
      {},
      h("td", {}, h("strong", {}, id), h("div.muted", {}, text)),
      h("td.right.wraps", {}, links.length ? links : h("span.bad", {}, "none")),
    );
  };
  return card(
    "Coverage",
    badge(check.implementation_coverage.complete ? "complete" : "incomplete"),
    contracts.length > 0 &&
      table(
        ["Contract", ">Provided by"],
        contracts.map(({ id, signature }) => line(id, h("code", {}, signature), "provides")),
      ),
    criteria.length > 0 &&
      table(
        ["Criterion", ">Covered by"],
        criteria.map(({ id, text }) => line(id, text, "covers")),
      ),
  );
}

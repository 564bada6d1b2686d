// A plan: its phases, its graph, its specs, and what covers each contract and criterion.

import { amended, option, toDetail } from "../address.js";
import { diagram } from "../diagram.js";
import { h, prose } from "../dom.js";
import { cost, counted, duration } from "../format.js";
import { toFailures } from "../heading.js";
import { badge, card, complaint, describeCounts, empty, mark, stateOf, table, withCode } from "../parts.js";
import { answers } from "../questions.js";

/** @param {Plan} data @param {Run} run */
export function plan(data, run) {
  const top = [
    data.phases.length > 0 &&
      h(
        "ol.phases",
        {},
        data.phases.map((each) => phase(each, run)),
      ),
    data.fault && complaint(new Error(data.fault, { cause: "This is the plan from before that edit." })),
  ];
  if (data.plan.subtasks.length === 0) {
    const none = empty(
      "No subtasks yet",
      "They come after the contracts. To see how it stands:",
      `ganger status ${run.run}`,
    );
    return [top, none, decisions(data)];
  }
  const issues =
    run.status !== "running" &&
    data.check.issues_found.map(({ message }) =>
      h("div.notice", { "data-status": "failed" }, h("p", {}, withCode(message))),
    );
  const side = h("div.stack", {}, coverage(data, run), decisions(data));
  return [top, issues, order(data, run), h("div.split.even", {}, spec(data), side)];
}

/** @param {Plan} data @param {string} id */
const builtAs = ({ built }, id) => (Object.hasOwn(built, id) ? built[id] : null);

/** @param {Plan} data */
function decisions({ answered, dialogue, decisions: decided }) {
  const asked = answered.length ? answers(answered) : dialogue && h("p.text", {}, dialogue);
  const lines = decided.map((text) => h("li.text", {}, text));
  const body = h(
    "div.body.stack",
    {},
    asked,
    lines.length > 0 && h("div", {}, h("h3", {}, "Decided"), h("ul", {}, lines)),
  );
  return (asked || lines.length > 0) && card("Questions and decisions", null, body);
}

/** @param {Plan["phases"][number]} described @param {Run} run */
function phase({ name, tasks, usage, worked_ms }, run) {
  const status = stateOf(tasks);
  const note = usage.calls ? `${counted(usage.calls, "call")} · ${duration(worked_ms)} · ${cost(usage)}` : status;
  const why = tasks.failed > 0 && h("a.bad", { href: toFailures(run) }, "See why");
  return h("li", { "data-status": status }, h("strong", {}, mark(status), name), h("div.note", {}, note, why));
}

/** @param {Plan} data @param {Run} run */
function order(data, run) {
  const { subtasks } = data.plan;
  const places = new Map(subtasks.map(({ id }, place) => [id, place]));
  /** @type {[number, number][]} */
  const edges = [];
  for (const [place, { needs }] of subtasks.entries()) {
    for (const source of needs.map((id) => places.get(id))) if (source !== undefined) edges.push([source, place]);
  }
  const boxes = subtasks.map(({ id, title }) => {
    const built = builtAs(data, id);
    const status = built?.state ?? (Object.hasOwn(data.specs_html, id) ? "succeeded" : "pending");
    const note = (status === "failed" && built?.error) || title;
    return { title: id, note, status, href: amended({ spec: id }), isChosen: id === option("spec") };
  });
  return card("Subtasks", summary(data, run), diagram(boxes, edges));
}

/** The check speaks of the plan, and not of how far its build or its own phases have come. @param {Plan} data @param {Run} run */
function summary({ check }, run) {
  if (run.command === "build") return describeCounts(run.tasks);
  return run.status === "succeeded" || check.issues_found.length > 0 ? check.validation_summary : "not validated yet";
}

/** @param {Plan} data */
function spec(data) {
  const { subtasks } = data.plan;
  const { id, title, files, needs } =
    subtasks.find((subtask) => subtask.id === option("spec")) ??
    subtasks.find((subtask) => builtAs(data, subtask.id)?.state === "failed") ??
    subtasks[0];
  const built = builtAs(data, id);
  const facts = Object.entries({ files, needs }).map(
    ([name, values]) => values?.length > 0 && h("p.text", {}, h("span.muted", {}, `${name}: `), values.join(", ")),
  );
  const text = Object.hasOwn(data.specs_html, id)
    ? prose(data.specs_html[id])
    : [h("strong", {}, title), facts, h("p.muted", {}, "It has no spec.")];
  const aside = built
    ? [badge(built.state), h("a.button", { href: toDetail({ task: built.task }) }, "Diff and steering")]
    : "choose another in the graph";
  const error = built?.error && h("div.notice", { "data-status": built.state }, built.error);
  return h("div.spec", {}, card(`Spec of ${id}`, aside, h("div.body.stack", {}, error, text)));
}

/** @param {Plan} data @param {Run} run */
function coverage(data, run) {
  const { subtasks, contracts, criteria } = data.plan;
  if (contracts.length + criteria.length === 0) return null;
  /** @type {(id: string, text: Child, key: "provides" | "covers") => Element} */
  const line = (id, text, key) => {
    const links = subtasks
      .filter((subtask) => subtask[key]?.includes(id))
      .map(({ id: own }) => {
        const built = builtAs(data, own);
        return h("a.tag", { href: amended({ spec: own }) }, built && mark(built.state), own);
      });
    return h(
      "tr",
      {},
      h("td", {}, h("strong", {}, id), h("div.muted", {}, text)),
      h("td.right.wraps", {}, links.length ? links : h("span.bad", {}, "none")),
    );
  };
  const isBuilt = run.command !== "build" || run.tasks.succeeded === run.tasks.total;
  return card(
    "Coverage",
    badge(isBuilt ? (data.check.implementation_coverage.complete ? "complete" : "incomplete") : "not all built"),
    contracts.length > 0 &&
      table(
        ["Contract", ">Provided by"],
        contracts.map(({ id, signature }) => line(id, h("code.text", {}, signature), "provides")),
      ),
    criteria.length > 0 &&
      table(
        ["Criterion", ">Covered by"],
        criteria.map(({ id, text }) => line(id, text, "covers")),
      ),
  );
}

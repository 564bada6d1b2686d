// The feed: each delegation, and beneath it its phases, their calls and the runs that it started.

import { option, toDetail, toView } from "../address.js";
import { h, redraw } from "../dom.js";
import { chooser, matches } from "../filters.js";
import { cost, duration, money, number, percent, took, words } from "../format.js";
import { badge, empty, mark, pager } from "../parts.js";

/** With this few delegations, all start unfolded. */
const FEW = 3;

/** The events that the user has folded or unfolded. @type {Map<string, boolean>} */
const chosen = new Map();

/** @param {Activity} data @param {Run} run */
export function activity({ agents, roles, delegations, paging }, run) {
  const toolbar = h(
    "header.toolbar",
    {},
    chooser("agent", agents),
    chooser("role", roles),
    chooser("status", ["running", "completed", "failed"]),
    chooser("order", ["oldest"], { unset: "newest" }),
    h("span.spacer"),
    matches(paging, "delegation"),
  );
  const columns = ["Event", "Outcome", "Within its delegation", "Time", "Tokens", "Cost"];
  const trees = delegations.map((each) =>
    h("div.delegation", { "data-key": each.tree.event_id }, delegation(each, 0, delegations.length <= FEW)),
  );
  const body = trees.length
    ? [
        h(
          "div.event.headings",
          {},
          columns.map((name) => h("span", {}, name)),
        ),
        trees,
      ]
    : empty(
        "Nothing here",
        "No delegation fits these filters. To follow the run in a terminal:",
        `ganger trace ${run.run} --follow`,
      );
  return h("section.card", {}, toolbar, body, pager(paging));
}

/** @param {Delegation} delegated @param {number} depth @param {boolean} startsUnfolded @returns {Child} */
function delegation({ tree, nested, is_above_failure }, depth, startsUnfolded) {
  const notes = [
    h("span.tag", {}, words(tree.subagent_type)),
    is_above_failure && h("span.tag.toned", { "data-status": "failed" }, "nested run failed"),
  ];
  const shown = is_above_failure && tree.status === "completed" ? { ...tree, status: "partial" } : tree;
  return [branch(shown, tree, depth, startsUnfolded, notes), nested.map((run) => nestedRun(run, depth + 1))];
}

/** @param {NestedRun} nested @param {number} depth @returns {Child} */
function nestedRun({ run, title, status, usage, elapsed_ms, delegations, has_more }, depth) {
  const link = h("a.opener", { href: toView(run, "activity"), "data-item": true }, `run ${run}`);
  const line = h(
    "div.event.opens",
    { "data-key": run, "data-kind": "run" },
    h("span.subject", { style: { "--depth": depth } }, h("span.fold"), badge(status), link),
    h("span.gist", {}, title),
    h("span"),
    h("span", {}, duration(elapsed_ms)),
    h("span", {}, number(usage.input_tokens + usage.output_tokens)),
    h("span", {}, cost(usage)),
  );
  const more =
    has_more && h("a.line", { href: toView(run, "activity"), style: { "--depth": depth + 2 } }, "and more →");
  return [line, delegations.map((each) => delegation(each, depth + 1, false)), more];
}

/**
 * @param {AgentEvent} event @param {AgentEvent} root @param {number} depth @param {boolean} startsUnfolded
 * @param {Child} [notes] @returns {Child}
 */
function branch(event, root, depth, startsUnfolded, notes) {
  const id = event.event_id;
  const isUnfolded = chosen.get(id) ?? startsUnfolded;
  const name =
    event.tool_name === null ? event.task : event.kind === "tool_call" ? event.tool_name : words(event.tool_name);
  const onclick = () => {
    chosen.set(id, !isUnfolded);
    redraw();
  };
  const fold = event.children.length
    ? h("button.fold", { onclick, "aria-expanded": String(isUnfolded), "aria-label": `Steps of ${name}` })
    : h("span.fold");
  const link = h("a.opener", { href: toDetail({ event: id, in: event.session_id }), "data-item": true }, name);
  const line = h(
    "div.event.opens",
    { "data-key": id, "data-kind": event.kind, "aria-current": option("event") === id && "true" },
    h("span.subject", { style: { "--depth": depth } }, fold, mark(event.status), link, notes),
    h(event.status === "failed" ? "span.gist.bad" : "span.gist", {}, event.output_summary ?? event.input_summary),
    h("span.track", {}, event.kind === "delegation" ? callBars(root, root) : bar(event, root)),
    h("span", {}, took(event)),
    h("span", {}, event.cost_tokens > 0 && number(event.cost_tokens)),
    h("span", {}, event.cost_tokens > 0 && money(event.cost_usd)),
  );
  return [line, isUnfolded && event.children.map((child) => branch(child, root, depth + 1, true))];
}

/** @param {AgentEvent} event @param {AgentEvent} root */
function bar({ started_ms, ended_ms, status, kind }, root) {
  const now = Date.now();
  const length = (root.ended_ms ?? now) - root.started_ms;
  const style = {
    left: percent(started_ms - root.started_ms, length),
    width: percent((ended_ms ?? now) - started_ms, length),
  };
  return h("i.bar", { style, "data-status": status, "data-kind": kind });
}

/** All that is beneath an event, on one line. @param {AgentEvent} event @param {AgentEvent} root @returns {Child} */
const callBars = (event, root) => event.children.map((child) => [bar(child, root), callBars(child, root)]);

// Every task, also those that never had a worker.

import { filtered, option, toDetail } from "../address.js";
import { h } from "../dom.js";
import { matches, states } from "../filters.js";
import { badge, empty, pager, spent, table } from "../parts.js";

/** @param {Tasks} data @param {Run} run */
export function tasks({ counts, tasks: listed, paging }, run) {
  const group =
    option("group") &&
    h("a.chip", { href: filtered({ group: null }), title: "Remove this filter" }, `in the box ${option("group")}`);
  const lines = listed.map(({ task, name, state, gist, usage }) =>
    h(
      "tr.opens",
      { "data-key": task, "aria-current": String(task) === option("task") && "true" },
      h("td.subject", {}, h("a.opener", { href: toDetail({ task }), "data-item": true }, name)),
      h("td", {}, badge(state)),
      h("td.right", {}, usage.calls + usage.unconfirmed_calls > 0 && spent(usage)),
      h("td.broad", {}, h(state === "failed" ? "div.clamped.bad" : "div.clamped.muted", {}, gist)),
    ),
  );
  return h(
    "section.card",
    {},
    h("header.toolbar", {}, states(counts), group, h("span.spacer"), matches(paging, "task")),
    lines.length
      ? table(["Task", "Status", ">Cost", "Outcome"], lines, "stacks")
      : empty("No task fits", "Remove a filter. To print every task:", `ganger result ${run.run} --tasks`),
    pager(paging),
  );
}

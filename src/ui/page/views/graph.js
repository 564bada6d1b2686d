// Which task needs which.

import { toDetail, toView } from "../address.js";
import { diagram } from "../diagram.js";
import { counted, words } from "../format.js";
import { card, describeCounts, empty, progress, stateOf } from "../parts.js";

/** @param {Graph} data @param {Run} run */
export function graph({ nodes, edges, is_grouped }, run) {
  if (nodes.length === 0) return empty("No tasks", "To see how the run stands:", `ganger status ${run.run}`);
  const boxes = nodes.map(({ task, name, role, tasks }) => {
    const status = stateOf(tasks);
    if (tasks.total === 1) return { title: name, note: words(role), status, href: toDetail({ task }) };
    const note = `${counted(tasks.total, "task")}${status === "succeeded" ? "" : `: ${describeCounts({ ...tasks, succeeded: 0 })}`}`;
    return { title: name, note, status, href: toView(run.run, "tasks", { group: name }), extra: progress(tasks) };
  });
  const note = is_grouped
    ? "Too many to draw singly: tasks whose names begin alike share a box"
    : counted(nodes.length, "task");
  return card("Task graph", note, diagram(boxes, edges));
}

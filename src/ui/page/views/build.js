// A build's result, for its overview: what became of each subtask, and how to take the work.

import { toDetail } from "../address.js";
import { h } from "../dom.js";
import { cost, counted } from "../format.js";
import { badge, card, command, table } from "../parts.js";

const SHORT_HASH = 8;

/** @param {BuildReport} report @param {Record<string, number>} ids The tasks' ids, by name. */
export function buildResult({ branch, review, subtasks }, ids) {
  const has = (/** @type {string} */ status) => subtasks.some((subtask) => subtask.status === status);
  const hasMerged = subtasks.some((subtask) => subtask.commit);
  const nothing = `Nothing ${has("kept") ? "new " : ""}was merged onto the branch ${branch}.`;
  return card(
    "Result",
    h("code", {}, branch),
    table(
      ["Subtask", "Status", ">Changes", ">Cost"],
      subtasks.map((subtask) => line(subtask, ids[subtask.id])),
      "stacks",
    ),
    h(
      "footer.verdict",
      {},
      hasMerged ? [h("p", {}, "Review the work with"), command(review)] : h("p", {}, nothing),
      (hasMerged || has("kept")) && [h("p", {}, "Take it into your own branch with"), command(`git merge ${branch}`)],
    ),
  );
}

/** @param {BuildReport["subtasks"][number]} subtask @param {number} task */
function line(subtask, task) {
  const { id, title, status, error, commit, files, lines_added, lines_removed, files_outside, kept = [] } = subtask;
  return h(
    "tr.opens",
    { "data-key": id },
    h(
      "td.subject",
      {},
      h("a.opener", { href: toDetail({ task }), "data-item": true }, h("strong", {}, id), ` ${title}`),
      error && h(status === "failed" ? "div.clamped.bad" : "div.clamped.muted", {}, error),
      files_outside.length > 0 && h("div.warn.text", {}, `changed files outside its own: ${files_outside.join(", ")}`),
      kept.map((place) => h("div.muted.text", {}, place)),
    ),
    h("td", {}, badge(status)),
    h(
      "td.right",
      {},
      files.length ? `${counted(files.length, "file")}, +${lines_added} -${lines_removed}` : "none",
      commit && h("div.muted", {}, h("code", { title: commit }, commit.slice(0, SHORT_HASH))),
    ),
    h("td.right", {}, cost(subtask)),
  );
}

// Every run, the newest first.

import { toView } from "../address.js";
import { h } from "../dom.js";
import { chooser, matches, searchBox } from "../filters.js";
import { age, counted, duration, number } from "../format.js";
import { units } from "../heading.js";
import { badge, empty, pager, progress, spent, table } from "../parts.js";

const STATUSES = ["running", "paused", "interrupted", "succeeded", "partial", "failed", "cancelled"];
const COMMANDS = ["map", "run", "plan", "build", "spawn"];

/** @param {{total: number, runs: Run[], paging: Paging}} data */
export function runs({ total, runs: listed, paging }) {
  if (total === 0) {
    return empty(
      "No runs yet",
      "Start one in a terminal, and it appears here.",
      "ganger map 'Classify this review: {{text}}' reviews.csv",
      "ganger run 'Review this for bugs' src/",
    );
  }
  const toolbar = h(
    "header.toolbar",
    {},
    searchBox("Search prompts, names and inputs"),
    chooser("status", STATUSES),
    chooser("command", COMMANDS),
    h("span.spacer"),
    matches(paging, "run"),
  );
  const list = listed.length
    ? table(["Status", "Run", "Progress", ">Cost", ">Time", ">Started"], listed.map(line))
    : empty("No run fits", "Change the search or the filters.");
  return [h("h1", {}, "Runs"), h("section.card.runs", {}, toolbar, list, pager(paging))];
}

/** @param {Run} run */
function line(run) {
  const [{ questions }, { counts, view }] = [run, units(run)];
  const notes = [
    h("code", {}, run.run),
    run.name && h("strong", {}, run.name),
    h("span", {}, run.command),
    run.inputs && h("span.gist", {}, run.inputs),
    run.parent && h("span", {}, `nested in ${run.parent}`),
    run.has_nested_failure && h("span.bad", {}, "a nested run failed"),
    questions.length > 0 && h("span.warn", {}, `${counted(questions.length, "question")} for you`),
  ];
  const failures = counts.failed || run.tasks.failed;
  const failed = failures > 0 && h("span.bad", {}, `${number(failures)} failed`);
  return h(
    "tr.opens",
    { "data-key": run.run },
    h("td", {}, badge(run.status)),
    h(
      "td.subject",
      {},
      h("a.opener", { href: toView(run.run), "data-item": true }, run.title),
      h("div.note", {}, notes),
    ),
    h(
      "td.standing",
      {},
      progress(counts),
      h(
        "div.note",
        {},
        h("span", {}, `${number(counts.succeeded)} of ${counted(counts.total, view.slice(0, -1))}`),
        failed,
      ),
    ),
    h("td.right", {}, spent(run.usage)),
    h("td.right", {}, duration(run.elapsed_ms)),
    h("td.right.muted", { title: new Date(run.started_ms).toLocaleString() }, age(run.started_ms)),
  );
}

// Every run, the newest first.

import { amended, toView } from "../address.js";
import { h } from "../dom.js";
import { age, cost, counted, duration, number } from "../format.js";
import { badge, empty, progress, table } from "../parts.js";

/** @param {{runs: Run[], has_more: boolean}} data */
export function runs({ runs: listed, has_more }) {
  if (listed.length === 0) {
    return empty(
      "No runs yet",
      "Start one in a terminal, and it appears here.",
      "ganger map 'Classify this review: {{text}}' reviews.csv",
      "ganger run 'Review this for bugs' src/",
    );
  }
  const more = has_more && h("footer", {}, h("a.button", { href: amended({ limit: listed.length * 2 }) }, "Show more"));
  return [
    h("h1", {}, "Runs"),
    h(
      "section.card.runs",
      {},
      table(["Status", "Run", "Progress", ">Cost", ">Time", ">Started"], listed.map(line)),
      more,
    ),
  ];
}

/** @param {Run} run */
function line(run) {
  const { tasks, questions } = run;
  const notes = [
    h("code", {}, run.run),
    h("span", {}, run.command),
    run.parent && h("span", {}, `nested in ${run.parent}`),
    run.status !== "cancelled" &&
      questions.length > 0 &&
      h("span.warn", {}, `${counted(questions.length, "question")} for you`),
  ];
  const failed = tasks.failed > 0 && h("span.bad", {}, `${number(tasks.failed)} failed`);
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
      progress(tasks),
      h("div.note", {}, h("span", {}, `${number(tasks.succeeded)} of ${number(tasks.total)}`), failed),
    ),
    h("td.right", {}, cost(run.usage)),
    h("td.right", {}, duration(run.until_ms - run.started_ms)),
    h("td.right.muted", { title: new Date(run.started_ms).toLocaleString() }, age(run.started_ms)),
  );
}

// What a run has come to: its failures, its answer with its charts, its tallies, and who spent what.

import { toDetail, toView } from "../address.js";
import { fileAddress } from "../api.js";
import { h, prose } from "../dom.js";
import { counted, number, took, words } from "../format.js";
import { toFailures } from "../heading.js";
import { badge, card, empty, mark, meter, spent, table, withCode } from "../parts.js";
import { answeredCard } from "../questions.js";
import { structured } from "../value.js";
import { buildResult } from "./build.js";
import { exports } from "./rows.js";

/** @param {Overview} data @param {Run} run */
export function overview(data, run) {
  const hasOwnFailures = run.command === "build" && data.report;
  const main = [
    !hasOwnFailures && failures(data, run),
    groups(data, run),
    answer(data, run),
    scores(data, run),
    nested(data, run),
    charts(data, run),
    answeredCard(data.answered),
  ];
  const isCutShort = data.request.includes("\n") || data.request.length > 120;
  const side = [
    working(data, run),
    data.tallies.map((each) => tally(each, run)),
    spending(data),
    isCutShort && card("Request", null, h("div.body.text", {}, data.request)),
  ];
  return h("div.split", {}, h("div.stack", {}, main), h("div.stack", {}, side));
}

/** @param {Overview} data @param {Run} run */
function groups({ groups: grouped }, run) {
  if (!grouped?.listed.length) return null;
  const answers = grouped.listed.map(({ value, status, answer_html, error, coverage }) => {
    const href = toView(run.run, "rows", { [`is.${grouped.subject}`]: value ?? "" });
    const link = h("a", { href, "data-item": true }, h("strong", {}, value || "(blank)"));
    const heading = h("div.toolbar", {}, mark(status), link, h("span.muted", {}, `covers ${coverage}`));
    return h("div", {}, heading, answer_html === null ? h("p.bad.text", {}, error) : prose(answer_html));
  });
  const rest = grouped.has_more && h("footer.muted", {}, "These are the first. An export has them all.");
  const aside = exports(run.run, "of=groups", "Export the groups' answers");
  return card(`Answers by ${grouped.by}`, aside, h("div.body.stack", {}, answers), rest);
}

/** @param {Overview} data @param {Run} run */
function scores({ scores: lines }, run) {
  const body = lines.map((line) => h("p", {}, line));
  const open = h("a", { href: toView(run.run, "scores") }, "See the confusions");
  return lines.length > 0 && card("Scores", open, h("div.body.stack", {}, body));
}

/** @param {Overview} data @param {Run} run */
function nested({ nested: { count, runs } }, run) {
  const lines = runs.map(({ run: id, status, title }) =>
    h("a.line", { href: toView(id), "data-item": true }, badge(status), h("span.gist", {}, title), h("code", {}, id)),
  );
  const all = h("a", { href: toView(run.run, "activity") }, `See ${counted(count, "run")} in the tree`);
  return count > 0 && card("Nested runs", all, h("div.lines", {}, lines));
}

/** @param {Overview} data @param {Run} run */
function failures({ failures: failed }, run) {
  const lines = failed.map(({ task, name, error }) =>
    h(
      "a.line",
      { href: toDetail({ task }), "data-item": true },
      mark("failed"),
      h("span.name", {}, name),
      h("span.gist", {}, error),
    ),
  );
  const count = (run.command === "map" && run.records.failed) || run.tasks.failed;
  const all = h("a", { href: toFailures(run) }, `See all ${number(count)}`);
  return lines.length > 0 && card("Failures", all, h("div.lines", {}, lines));
}

/** @param {Overview} data @param {Run} run */
function answer({ answer_html, result, report, task_ids, coverage }, run) {
  const covers = coverage && `covers ${number(coverage.covered)} of ${counted(coverage.inputs, "input")}`;
  if (answer_html !== null) return card("Answer", covers, h("div.body", {}, prose(answer_html)));
  if (report && "subtasks" in report) return buildResult(report, task_ids);
  if (report) {
    const issues = report.issues_found.map(({ message }) => h("p.bad", {}, withCode(message)));
    const body = h(
      "div.body.stack",
      {},
      h("p", {}, report.validation_summary),
      issues,
      h("code.text", {}, report.plan),
    );
    return card("Plan", h("a", { href: toView(run.run, "plan") }, "Open the plan"), body);
  }
  if (result !== null) return card("Result", covers, h("div.body", {}, structured(result)));
  if (run.command === "map") {
    const open = h("a.button", { href: toView(run.run, "rows") }, "Open the rows");
    const done = `${number(run.records.succeeded)} of ${counted(run.records.total, "row")} have an output.`;
    return card("Rows", null, h("div.body.toolbar", {}, done, h("span.spacer"), open));
  }
  return run.status === "running"
    ? empty(
        "No answer yet",
        "It appears here when the run ends. To wait for it in a terminal:",
        `ganger wait ${run.run}`,
      )
    : empty("No answer", "To print what its tasks have finished:", `ganger result ${run.run} --tasks`);
}

/** @param {Overview} data @param {Run} run */
function charts({ artifacts }, run) {
  const files = artifacts.map((name) => {
    const href = fileAddress(`runs/${run.run}/artifact`, { name });
    const picture = name.endsWith(".svg") && h("img", { src: href, alt: name });
    return h("figure", {}, picture, h("figcaption", {}, h("a", { href, download: name }, name)));
  });
  return files.length > 0 && card("Charts and files", null, h("div.body.stack", {}, files));
}

/** @param {Overview} data @param {Run} run */
function working({ working: workers }, run) {
  const lines = workers.map((each) =>
    h(
      "a.line",
      { href: toDetail({ task: each.task }), "data-item": true },
      mark("running"),
      h("span.name", {}, each.name),
      h("span.gist", {}, each.worker),
      h("span.muted", {}, took(each)),
    ),
  );
  return lines.length > 0 && card("At work", counted(run.tasks.running, "worker"), h("div.lines", {}, lines));
}

/** @param {Tally} tallied @param {Run} run */
function tally({ field, values, choices, figures }, run) {
  const toRows = (/** @type {string} */ value) => toView(run.run, "rows", { [`is.output.${field}`]: value });
  const bars = choices.map(([choice, count, share]) =>
    h(
      "a.choice",
      { href: toRows(choice), title: choice, "data-item": true },
      h("span.gist", {}, choice),
      meter(count, choices[0][1]),
      h("span.right", {}, number(count)),
      h("span.right.muted", {}, share),
    ),
  );
  const summary = figures.map(([name, figure]) =>
    h(
      "div",
      {},
      h("div.label", {}, name),
      ["min", "max"].includes(name) ? h("a", { href: toRows(figure) }, figure) : figure,
    ),
  );
  return card(
    words(field),
    counted(values, "value"),
    h(
      "div.body.stack",
      {},
      bars.length > 0 && h("div.bars", {}, bars),
      summary.length > 0 && h("div.numbers", {}, summary),
    ),
  );
}

/** @param {Overview} data */
function spending({ roles }) {
  const rows = roles.map(({ role, usage }) => {
    const figures = [number(usage.calls), number(usage.input_tokens + usage.output_tokens), spent(usage)];
    return h(
      "tr",
      {},
      h("td", {}, words(role)),
      figures.map((figure) => h("td.right", {}, figure)),
    );
  });
  return rows.length > 0 && card("Spending", null, table(["Role", ">Calls", ">Tokens", ">Cost"], rows));
}

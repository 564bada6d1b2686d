// What a run has come to: its failures, its answer with its charts, its tallies, and who spent what.

import { toDetail, toView } from "../address.js";
import { fileAddress } from "../api.js";
import { h, prose } from "../dom.js";
import { compact, cost, counted, number, took, words } from "../format.js";
import { card, empty, mark, meter, table } from "../parts.js";
import { isObject, structured } from "../value.js";

/** @param {Overview} data @param {Run} run */
export function overview(data, run) {
  const main = [failures(data, run), answer(data, run), charts(data, run)].filter(Boolean);
  const isCutShort = data.request.includes("\n") || data.request.length > 120;
  const side = [
    working(data, run),
    data.tallies.map(tally),
    spending(data),
    isCutShort && card("Request", null, h("div.body.text", {}, data.request)),
  ];
  return h("div.split", {}, h("div.stack", {}, main), h("div.stack", {}, side));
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
  const all = toView(run.run, run.records.failed ? "rows" : "activity", { status: "failed" });
  return (
    lines.length > 0 &&
    card("Failures", h("a", { href: all }, `See all ${number(run.tasks.failed)}`), h("div.lines", {}, lines))
  );
}

/** @param {Overview} data @param {Run} run */
function answer({ answer_html, result, coverage }, run) {
  const covers = coverage && `covers ${number(coverage.covered)} of ${counted(coverage.inputs, "input")}`;
  if (answer_html !== null) return card("Answer", covers, h("div.body", {}, prose(answer_html)));
  if (run.command === "plan" && isObject(result)) {
    const fields = structured({ summary: result.validation_summary, file: result.plan, issues: result.issues_found });
    return card("Plan", h("a", { href: toView(run.run, "plan") }, "Open the plan"), h("div.body", {}, fields));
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
      "div.line",
      {},
      mark("running"),
      h("span.name", {}, each.name),
      h("span.gist", {}, each.worker),
      h("span.muted", {}, took(each)),
    ),
  );
  return lines.length > 0 && card("At work", counted(run.tasks.running, "worker"), h("div.lines", {}, lines));
}

/** @param {Tally} tallied */
function tally({ field, counts = {}, numbers }) {
  const choices = Object.entries(counts).sort(([, a], [, b]) => b - a);
  const total = choices.reduce((sum, [, count]) => sum + count, 0);
  const bars = choices.map(([choice, count]) => [
    h("span.gist", { title: choice }, choice),
    meter(count, choices[0][1]),
    h("span.right", {}, number(count)),
    h("span.right.muted", {}, `${Math.round((100 * count) / total)}%`),
  ]);
  const figures = numbers && {
    mean: numbers.sum / numbers.count,
    min: numbers.min,
    max: numbers.max,
    sum: numbers.sum,
  };
  const summary = Object.entries(figures ?? {}).map(([name, value]) =>
    h("div", {}, h("div.label", {}, name), number(value)),
  );
  return card(
    words(field),
    counted(total || (numbers?.count ?? 0), "value"),
    h("div.body.stack", {}, bars.length > 0 && h("div.bars", {}, bars), figures && h("div.figures", {}, summary)),
  );
}

/** @param {Overview} data */
function spending({ roles }) {
  const rows = roles.map(({ role, usage }) => {
    const figures = [number(usage.calls), compact(usage.input_tokens + usage.output_tokens), cost(usage)];
    return h(
      "tr",
      {},
      h("td", {}, words(role)),
      figures.map((figure) => h("td.right", {}, figure)),
    );
  });
  return rows.length > 0 && card("Spending", null, table(["Role", ">Calls", ">Tokens", ">Cost"], rows));
}

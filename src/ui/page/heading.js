// What stands above each of a run's views: how it is going, what it waits for, and what can be done about it.

import { act, isBusy, outcome, submitting } from "./actions.js";
import { toView } from "./address.js";
import { h } from "./dom.js";
import { age, cost, counted, duration, moment, money, number, unconfirmed } from "./format.js";
import { badge, complaint, meter, progress, STATES, tile, withCode } from "./parts.js";
import { openQuestions } from "./questions.js";

const NEARLY_SPENT = 0.9;

/** @param {Run} run */
const placeOf = (run) => `run ${run.run}`;

/** What its progress is counted in. @param {Run} run */
export const units = (run) =>
  run.command === "map" ? { counts: run.records, view: "rows" } : { counts: run.tasks, view: "tasks" };

/** The list of what has failed in it. @param {Run} run */
export const toFailures = (run) =>
  toView(run.run, run.command === "map" && run.records.failed ? "rows" : "tasks", { status: "failed" });

/** @param {Run} run */
export function heading(run) {
  const { status, questions } = run;
  const place = placeOf(run);
  const cancel = () => confirm(`Cancel run ${run.run}? What has finished is kept.`) && act(place, run.run, "cancel");
  const resume = { onclick: () => act(place, run.run, "resume"), disabled: isBusy(place), "data-key": "resume" };
  const awaitsInput = status === "paused" && (questions.length > 0 || run.paused?.reason === "budget");
  const actions = [
    !["running", "succeeded"].includes(status) &&
      h(
        awaitsInput ? "button" : "button.primary",
        resume,
        ["failed", "partial"].includes(status) ? "Retry failed tasks" : "Resume",
      ),
    ["running", "paused", "interrupted"].includes(status) &&
      h("button", { onclick: cancel, disabled: isBusy(place) }, "Cancel"),
  ];
  const facts = [
    badge(status),
    run.has_nested_failure &&
      h("a.bad", { href: toView(run.run, "activity", { status: "failed" }) }, "a nested run failed"),
    run.name && h("strong", {}, run.name),
    h("code", {}, `ganger ${run.command}`),
    run.inputs && h("span.text", {}, run.inputs),
    h("span", {}, `started ${age(run.started_ms)}`),
  ];
  const title = h("div", {}, h("h1", { tabindex: -1 }, run.title), h("div.facts", {}, facts));
  return h(
    "div.stack.heading",
    { "data-key": `heading ${run.run}` },
    h("div.title", {}, title, h("div.actions", {}, actions)),
    outcome(place),
    run.error && complaint(new Error(run.error)),
    pause(run),
    run.has_outdated_merge &&
      h("div.notice", { "data-status": "paused" }, "Rows have been corrected. Resume the run to merge them again."),
    openQuestions(run, place),
    tiles(run),
    run.batches.map(batch),
  );
}

/** @param {Run["batches"][number]} batch */
function batch({ id, status, calls, done, sent_at }) {
  return h(
    "div.facts",
    { "data-key": `batch ${sent_at}` },
    h("span", {}, "Batch"),
    id !== null && h("code", {}, id),
    h("progress", { max: calls, value: done, "aria-label": "Calls done" }),
    h("span", {}, `${status}, ${number(done)} of ${counted(calls, "call")} done`),
    h("span", {}, `sent ${age(Date.parse(sent_at))}`),
  );
}

/** @param {Run} run */
function pause(run) {
  if (!run.paused || (run.paused.reason === "question" && run.questions.length > 0)) return null;
  const { reason, message } = run.paused;
  const text = reason === "question" ? "No question is open any more. Resume the run to go on." : message;
  const keyAdvice = `A run that is resumed here has the keys and logins of the shell that started \`ganger ui\`. Start that again where they are set, or type \`ganger resume ${run.run}\` there.`;
  return h(
    "div.notice",
    { "data-status": "paused", "data-key": "pause" },
    h("strong", {}, withCode(text)),
    reason === "auth" && h("p", {}, withCode(keyAdvice)),
    reason === "budget" && !message.includes("--price") && raise(run, message.includes("--token-budget")),
  );
}

/** @param {Run} run @param {boolean} isTokens */
function raise(run, isTokens) {
  const onsubmit = submitting(({ total }) =>
    act(placeOf(run), run.run, "resume", { [isTokens ? "token_budget" : "budget"]: Number(total) }),
  );
  const label = isTokens ? "A higher total, in tokens" : "A higher total, in dollars";
  const field = { name: "total", type: "number", min: 0, step: isTokens ? 1 : "any", required: true };
  return h(
    "form",
    { onsubmit },
    h("input", { ...field, placeholder: label, "aria-label": label }),
    h("button.primary", { disabled: isBusy(placeOf(run)) }, "Raise and resume"),
  );
}

/** @param {Run} run */
function progressTile(run) {
  const { counts, view } = units(run);
  const others = STATES.filter((state) => counts[state] && state !== "succeeded").map((state) =>
    h(
      state === "failed" ? "a.bad" : "a.muted",
      { href: toView(run.run, view, { status: state }) },
      `${number(counts[state])} ${state}`,
    ),
  );
  const { tasks } = run;
  const failedTasks = tasks.failed ? `, ${number(tasks.failed)} failed` : "";
  // Batches of rows, parts of them and merges make the two differ.
  const inTasks =
    tasks.total !== counts.total &&
    h(
      tasks.failed && !counts.failed ? "a.bad" : "a.muted",
      { href: toView(run.run, "tasks") },
      `${number(tasks.succeeded)} of ${counted(tasks.total, "task")} done${counts.failed ? "" : failedTasks}`,
    );
  return tile(
    view === "rows" ? "Rows done" : "Tasks done",
    [number(counts.succeeded), h("small", {}, ` of ${number(counts.total)}`)],
    progress(counts),
    h("div.note", {}, others, inTasks),
  );
}

/** @param {Run} run */
function tiles(run) {
  const { usage, budget } = run;
  const tokens = usage.input_tokens + usage.output_tokens;
  /** @type {(spent: number, limit: number | null) => Child} */
  const against = (spent, limit) =>
    limit !== null && meter(spent, limit, spent > NEARLY_SPENT * limit ? "paused" : "plain");
  return h(
    "div.tiles",
    { "data-key": "tiles" },
    progressTile(run),
    tile(
      usage.unconfirmed_usd ? "Cost, at most" : "Cost",
      [cost(usage), budget.usd !== null && h("small", {}, ` of ${money(budget.usd)}`)],
      against(usage.cost_usd ?? usage.known_cost_usd ?? 0, budget.usd),
      h(
        "div.note",
        {},
        unconfirmed(usage) && h("span.warn", {}, unconfirmed(usage)),
        h("span", {}, counted(usage.calls, "call")),
        usage.reused > 0 && `${number(usage.reused)} reused`,
      ),
    ),
    tile(
      "Tokens",
      [number(tokens), budget.tokens !== null && h("small", {}, ` of ${number(budget.tokens)}`)],
      against(tokens, budget.tokens),
      h("div.note", {}, `${number(usage.input_tokens)} in, ${number(usage.output_tokens)} out`),
    ),
    tile("Time at work", duration(run.elapsed_ms), h("div.note", {}, `from ${moment(run.started_ms)}`)),
  );
}

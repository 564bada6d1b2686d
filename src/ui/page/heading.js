// What stands above each of a run's views: how it is going, what it waits for, and what can be done about it.

import { toView } from "./address.js";
import { send } from "./api.js";
import { h, redraw } from "./dom.js";
import { age, compact, cost, counted, duration, moment, money, number } from "./format.js";
import { badge, complaint, meter, progress, tile, withCode } from "./parts.js";

const MOST_QUESTIONS_SHOWN = 5;
const NEARLY_SPENT = 0.9;

let isBusy = false;
/** @type {{run: string, error: Error} | null} */
let refused = null;

/** @param {Run} run @param {string} action @param {object} body */
async function act(run, action, body = {}) {
  isBusy = true;
  refused = null;
  redraw();
  await send(`runs/${run.run}/${action}`, body).catch((error) => {
    refused = { run: run.run, error };
  });
  isBusy = false;
  dispatchEvent(new Event("refresh"));
}

/** @param {(typed: string) => void} use Takes the text of the form's one field. */
const submitting = (use) => (/** @type {SubmitEvent & {target: HTMLFormElement}} */ event) => {
  event.preventDefault();
  use(String(new FormData(event.target).get("typed")));
};

/** @param {Run} run */
export function heading(run) {
  const { status, questions } = run;
  const cancel = () => confirm(`Cancel run ${run.run}? What has finished is kept.`) && act(run, "cancel");
  const resume = { onclick: () => act(run, "resume"), disabled: isBusy, "data-key": "resume" };
  const awaitsInput = status === "paused" && (questions.length > 0 || run.paused?.reason === "budget");
  const actions = [
    !["running", "succeeded"].includes(status) &&
      h(
        awaitsInput ? "button" : "button.primary",
        resume,
        ["failed", "partial"].includes(status) ? "Retry failed tasks" : "Resume",
      ),
    ["running", "paused", "interrupted"].includes(status) &&
      h("button", { onclick: cancel, disabled: isBusy }, "Cancel"),
  ];
  const facts = [
    badge(status),
    h("code", {}, `ganger ${run.command}`),
    h("span", {}, `started ${age(run.started_ms)}`),
  ];
  const unshown = questions.length - MOST_QUESTIONS_SHOWN;
  return h(
    "div.stack",
    { "data-key": `heading ${run.run}` },
    h("div.title", {}, h("div", {}, h("h1", {}, run.title), h("div.facts", {}, facts)), h("div.actions", {}, actions)),
    refused?.run === run.run && complaint(refused.error),
    run.error && complaint(new Error(run.error)),
    questions.length === 0 && pause(run),
    status !== "cancelled" && questions.slice(0, MOST_QUESTIONS_SHOWN).map((asked) => question(run, asked)),
    unshown > 0 && h("p.muted", {}, `and ${counted(unshown, "more question")}`),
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
    h("span", {}, `${status}, ${done.toLocaleString("en")} of ${counted(calls, "call")} done`),
    h("span", {}, `sent ${age(Date.parse(sent_at))}`),
  );
}

/** @param {Run} run */
function pause(run) {
  if (!run.paused) return null;
  const { reason, message } = run.paused;
  const isTokens = message.includes("--token-budget");
  const onsubmit = submitting((total) => act(run, "resume", { [isTokens ? "token_budget" : "budget"]: Number(total) }));
  const label = isTokens ? "A higher total, in tokens" : "A higher total, in dollars";
  const field = { name: "typed", type: "number", min: 0, step: isTokens ? 1 : "any", required: true };
  const raise = h(
    "form",
    { onsubmit },
    h("input", { ...field, placeholder: label, "aria-label": label }),
    h("button.primary", { disabled: isBusy }, "Raise and resume"),
  );
  const canRaise = reason === "budget" && !message.includes("--price");
  return h(
    "div.notice",
    { "data-status": "paused", "data-key": "pause" },
    h("strong", {}, withCode(message)),
    canRaise && raise,
  );
}

/** @param {Run} run @param {Run["questions"][number]} asked */
function question(run, { id, task, asks }) {
  const onsubmit = submitting((text) => act(run, "answer", { question: id, text }));
  const placeholder = asks.suggested_answer ? `Suggested: ${asks.suggested_answer}` : "Your answer";
  return h(
    "div.notice",
    { "data-status": "waiting", "data-key": id },
    h("div.label", {}, `${task} asks`),
    h("strong", {}, asks.question),
    asks.context && h("p", {}, asks.context),
    h(
      "form",
      { onsubmit },
      h("input", { name: "typed", placeholder, "aria-label": asks.question, autocomplete: "off" }),
      h("button.primary", { disabled: isBusy }, "Answer"),
    ),
  );
}

/** @param {Run} run */
function tiles(run) {
  const { tasks, usage, budget } = run;
  const tokens = usage.input_tokens + usage.output_tokens;
  const elapsed = run.until_ms - run.started_ms;
  /** @type {(spent: number, limit: number | null) => Child} */
  const against = (spent, limit) =>
    limit !== null && meter(spent, limit, spent > NEARLY_SPENT * limit ? "paused" : "plain");
  const failures = toView(run.run, run.records.failed ? "rows" : "activity", { status: "failed" });
  const others = /** @type {const} */ (["running", "waiting", "pending", "skipped", "cancelled"])
    .filter((state) => tasks[state])
    .map((state) => h("span", {}, `${number(tasks[state])} ${state}`));
  const failed = tasks.failed > 0 && h("a.bad", { href: failures }, `${number(tasks.failed)} failed`);
  return h(
    "div.tiles",
    { "data-key": "tiles" },
    tile(
      "Tasks done",
      [number(tasks.succeeded), h("small", {}, ` of ${number(tasks.total)}`)],
      progress(tasks),
      h("div.note", {}, failed, others),
    ),
    tile(
      "Cost",
      [cost(usage), budget.usd !== null && h("small", {}, ` of ${money(budget.usd)}`)],
      against(usage.cost_usd ?? usage.known_cost_usd ?? 0, budget.usd),
      h(
        "div.note",
        {},
        h("span", {}, counted(usage.calls, "call")),
        usage.reused > 0 && `${number(usage.reused)} reused`,
      ),
    ),
    tile(
      "Tokens",
      [compact(tokens), budget.tokens !== null && h("small", {}, ` of ${compact(budget.tokens)}`)],
      against(tokens, budget.tokens),
      h("div.note", {}, `${compact(usage.input_tokens)} in, ${compact(usage.output_tokens)} out`),
    ),
    tile("Time", duration(elapsed), h("div.note", {}, `from ${moment(run.started_ms)}`)),
  );
}

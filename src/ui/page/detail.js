// The panel for one row, task or event: its error, its changes, its prompt and reply, its attempts and its tokens.

import { option, toDetail } from "./address.js";
import { h } from "./dom.js";
import { cost, counted, money, number, took, unconfirmed, words } from "./format.js";
import { badge, mark } from "./parts.js";
import { fullRow } from "./row.js";
import { changes, steering } from "./steering.js";

/** @param {Detail} data */
export function detail({ run, row, work }) {
  const event = work?.event;
  const isStep = event && event.kind !== "delegation";
  const isEarlier = event && event.attempt !== work.attempts.at(-1)?.attempt;
  return h(
    row || work?.changes ? "aside.detail.wide" : "aside.detail",
    { tabindex: -1, "aria-label": "Detail" },
    h(
      "header",
      {},
      h(
        "h2",
        {},
        row ? `Row ${number(row.index)}` : work?.task.name,
        isStep && h("span.muted", {}, ` › ${words(event.tool_name ?? "")}`),
      ),
      badge(isStep || isEarlier ? event.status : (row?.status ?? work?.task.state ?? "")),
      h("a.button.quiet.close", { href: toDetail({}), "aria-label": "Close" }, "×"),
    ),
    h(
      "div.stack",
      { "data-key": `${run} ${row?.index} ${work?.task.name} ${option("event")}` },
      work && section("Error", fault(work), "failed"),
      row && fullRow(run, row),
      work && account(run, work, !row),
    ),
  );
}

/** @param {Work} work */
function fault({ task, attempts, event, output, error }) {
  const attempt = attempts.find((line) => line.attempt === event?.attempt);
  const isWhole = !event || event.kind === "delegation";
  const own = isWhole ? (attempt?.error ?? (attempt === attempts.at(-1) ? task.error : null)) : error;
  return own ?? (event?.status === "failed" && !output ? event.output_summary : null);
}

/** @param {string} run @param {Work} work @param {boolean} isOpen Whether the prompt and the reply start unfolded. */
function account(run, work, isOpen) {
  const { task, attempts, event, input, output } = work;
  const isWhole = !event || event.kind === "delegation";
  const attempt = attempts.find((line) => line.attempt === event?.attempt);
  const reply = output?.reply ? said(output.reply.text, output.reply.tool_calls) : null;
  const result = isOpen && isWhole && attempt === attempts.at(-1) ? task.result : null;
  return [
    facts(task, event, attempts.length),
    isWhole && [steering(run, work), changes(work)],
    conversation(input, isOpen || task.state === "failed"),
    section("Arguments", input?.arguments),
    section("Reply", reply, "", isOpen),
    section("Output", output?.tool?.text ?? output?.review ?? output?.note),
    result !== reply && section("Result", result),
    event &&
      event.children.length > 0 &&
      list(
        "Steps",
        event.children.map((child) => step(child, 0)),
      ),
    attempts.length > 0 &&
      list(
        counted(attempts.length, "attempt"),
        attempts.map((line) => attemptLine(line, attempt)),
      ),
  ];
}

/** @param {string} event Of the same run as the panel is about. */
const toEvent = (event) => toDetail({ event, in: option("in") || null });

/** @param {Work["task"]} task @param {AgentEvent | null} event @param {number} attempts */
function facts(task, event, attempts) {
  const spent = event && event.kind !== "phase" && event.cost_tokens > 0;
  const pairs = {
    Role: task.role,
    Worker: event
      ? `${event.agent_id} (${event.agent})`
      : task.was_reused
        ? "none: the answer is reused from another run"
        : "none",
    Model: event?.model,
    Time: event && `${took(event)}, from ${new Date(event.started_ms).toLocaleTimeString()}`,
    Tokens: spent && `${number(event.input_tokens)} in, ${number(event.output_tokens)} out`,
    Cost: spent && money(event.cost_usd),
    "Whole task":
      (attempts > 1 || event?.kind !== "delegation" || task.usage.unconfirmed_calls > 0) &&
      task.usage.calls + task.usage.unconfirmed_calls > 0 &&
      [counted(task.usage.calls, "call"), `cost ${cost(task.usage)}`, unconfirmed(task.usage)]
        .filter(Boolean)
        .join(", "),
  };
  const fields = Object.entries(pairs).map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)]);
  return h("dl.fields", { "data-key": "facts" }, fields);
}

/** @param {string} text @param {Call[]} calls */
const said = (text, calls = []) =>
  [text, ...calls.map((call) => `→ ${call.name} ${call.arguments}`)].filter(Boolean).join("\n");

/** @param {Work["input"]} input @param {boolean} isOpen */
function conversation(input, isOpen) {
  const messages = input?.messages ?? [];
  const turns = messages.map(({ user, assistant, tool_use, tool_result }, place) => {
    const [title, text] = tool_result
      ? [`Result of ${tool_result.name}`, tool_result.text]
      : [
          user === undefined ? "Earlier reply" : "Prompt",
          user ?? assistant ?? said(tool_use?.text ?? "", tool_use?.calls),
        ];
    return section(title, text, "", isOpen && (place === 0 || place === messages.length - 1));
  });
  return [section("Instructions", input?.system, "", false), turns];
}

/** @param {string} title @param {string | null | undefined} text */
const section = (title, text, status = "", isOpen = true) =>
  text &&
  h(
    "details.passage",
    { open: isOpen, "data-key": title, "data-status": status || null },
    h("summary", {}, title),
    h("pre", {}, text),
  );

/** @param {string} title @param {Child} lines */
const list = (title, lines) => h("div", { "data-key": title }, h("h3", {}, title), h("div.lines", {}, lines));

/** @param {AgentEvent} event @param {number} depth @returns {Child} */
const step = (event, depth) => [
  h(
    "a.line",
    { href: toEvent(event.event_id), style: { "--depth": depth } },
    mark(event.status),
    h("span.name", {}, words(event.tool_name ?? "")),
    h("span.gist", {}, event.kind !== "phase" && event.output_summary),
    h("span.muted", {}, took(event)),
  ),
  event.children.map((child) => step(child, depth + 1)),
];

/** @param {Attempt} line @param {Attempt} [shown] */
const attemptLine = (line, shown) =>
  h(
    "a.line",
    { href: toEvent(`attempt-${line.attempt}`), "aria-current": line === shown && "true" },
    mark(line.status),
    h("span.name", {}, line.worker),
    h("span.gist", {}, line.error),
    h("span.muted", {}, took(line)),
  );

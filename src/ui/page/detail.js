// The panel for one task or event: its error, prompt, reply, attempts and tokens.

import { toDetail } from "./address.js";
import { h } from "./dom.js";
import { cost, counted, money, number, plain, took, words } from "./format.js";
import { badge, mark } from "./parts.js";

/** @param {Detail} data */
export function detail({ task, attempts, event, input, output, error }) {
  const isWhole = !event || event.kind === "delegation";
  const attempt = attempts.find((line) => line.attempt === event?.attempt);
  const isLatest = attempt === attempts.at(-1);
  const fault = isWhole ? (attempt?.error ?? (isLatest ? task.error : null)) : error;
  const reply = output?.reply ? said(output.reply.text, output.reply.tool_calls) : null;
  const result = isWhole && isLatest && task.result !== null ? plain(task.result, 2) : null;
  return h(
    "aside.detail",
    { tabindex: -1, "aria-label": "Detail" },
    h(
      "header",
      {},
      h("h2", {}, task.name, !isWhole && h("span.muted", {}, ` › ${words(event.tool_name ?? "")}`)),
      badge(event && !(isWhole && isLatest) ? event.status : task.state),
      h("a.button.quiet.close", { href: toDetail({}), "aria-label": "Close" }, "×"),
    ),
    h(
      "div.stack",
      { "data-key": event?.event_id ?? task.name },
      section("Error", fault ?? (event?.status === "failed" && !output ? event.output_summary : null), "failed"),
      facts(task, event, attempts.length),
      conversation(input),
      section("Arguments", input?.arguments === undefined ? null : plain(input.arguments, 2)),
      section("Reply", reply),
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
    ),
  );
}

/** @param {Detail["task"]} task @param {AgentEvent | null} event @param {number} attempts */
function facts(task, event, attempts) {
  const spent = event && event.kind !== "phase" && event.cost_tokens > 0;
  const pairs = {
    Role: task.role,
    Worker: event ? `${event.agent_id} (${event.agent})` : "none",
    Model: event?.model,
    Time: event && `${took(event)}, from ${new Date(event.started_ms).toLocaleTimeString()}`,
    Tokens: spent && `${number(event.input_tokens)} in, ${number(event.output_tokens)} out`,
    Cost: spent && money(event.cost_usd),
    "Whole task":
      (attempts > 1 || event?.kind !== "delegation") &&
      task.usage.calls > 0 &&
      `${counted(task.usage.calls, "call")}, cost ${cost(task.usage)}`,
  };
  const fields = Object.entries(pairs).map(([name, value]) => value && [h("dt", {}, name), h("dd", {}, value)]);
  return h("dl.fields", {}, fields);
}

/** @param {string} text @param {Call[]} calls */
const said = (text, calls = []) =>
  [text, ...calls.map((call) => `→ ${call.name} ${plain(call.arguments, 2)}`)].filter(Boolean).join("\n");

/** @param {Detail["input"]} input */
function conversation(input) {
  const messages = input?.messages ?? [];
  const turns = messages.map(({ user, assistant, tool_use, tool_result }, place) => {
    const [title, text] = tool_result
      ? [`Result of ${tool_result.name}`, tool_result.text]
      : [
          user === undefined ? "Earlier reply" : "Prompt",
          user ?? assistant ?? said(tool_use?.text ?? "", tool_use?.calls),
        ];
    return section(title, text, "", place === 0 || place === messages.length - 1);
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
const list = (title, lines) => h("div", {}, h("h3", {}, title), h("div.lines", {}, lines));

/** @param {AgentEvent} event @param {number} depth @returns {Child} */
const step = (event, depth) => [
  h(
    "a.line",
    { href: toDetail({ event: event.event_id }), style: { "--depth": depth } },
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
    { href: toDetail({ event: `attempt-${line.attempt}` }), "aria-current": line === shown && "true" },
    mark(line.status),
    h("span.name", {}, line.worker),
    h("span.gist", {}, line.error),
    h("span.muted", {}, took(line)),
  );

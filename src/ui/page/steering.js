// For the panel: stopping, telling and reassigning one task, and reading what it has changed.

import { act, isBusy, outcome, submitOnEnter, submitting } from "./actions.js";
import { h } from "./dom.js";

/** @param {string} run @param {Work} work */
export function steering(run, { task, allows }) {
  const place = `task ${run} ${task.name}`;
  /** @type {(action: string, details?: object) => Promise<boolean> | false} */
  const steer = (action, details) =>
    !isBusy(place) && act(place, run, "steer", { task: task.name, action, ...details });
  const send = (/** @type {string} */ action) =>
    submitting(async (typed, form) => (await steer(action, typed)) && form.reset());
  const stop = () => confirm(`Stop ${task.name}? Its work is kept, and the others go on.`) && steer("cancel");
  const busy = { "aria-busy": isBusy(place) && "true" };
  const field = (/** @type {string} */ name, /** @type {string} */ label, /** @type {string} */ example) =>
    h("input", { name, "aria-label": label, placeholder: `${label}, such as ${example}`, autocomplete: "off" });
  const label = `A message for ${task.name}`;
  const controls = [
    allows.tell &&
      h(
        "form",
        { onsubmit: send("tell"), onkeydown: submitOnEnter, "data-key": "tell" },
        h("textarea", { name: "text", rows: 2, required: true, placeholder: label, "aria-label": label }),
        h("button.primary", busy, "Tell"),
      ),
    allows.reassign &&
      h(
        "form",
        { onsubmit: send("reassign"), "data-key": "reassign" },
        field("agent", "Agent", "codex"),
        field("model", "Model", "ollama:qwen3"),
        h("button", busy, "Reassign"),
      ),
    allows.cancel && h("div", { "data-key": "stop" }, h("button", { ...busy, onclick: stop }, "Stop this task")),
    outcome(place),
  ].filter(Boolean);
  return controls.length > 0 && h("div.steering", { "data-key": "steering" }, h("h3", {}, "Steer"), controls);
}

/** @param {Work} work */
export function changes({ changes: changed }) {
  if (!changed) return null;
  const { merged, unmerged, fault } = changed;
  const none = fault ? `Its changes cannot be read: ${fault}` : "It has changed nothing.";
  if (!merged && !unmerged) return h("p.muted", { "data-key": "no changes" }, none);
  return [patch("Changes, not merged", unmerged), patch("Changes, merged", merged)];
}

/** @param {string} title @param {string | undefined} text */
function patch(title, text) {
  if (!text) return null;
  let isInHunk = false;
  const lines = text.split("\n").map((line) => {
    isInHunk = line.startsWith("@@") || (isInHunk && !line.startsWith("diff "));
    const inHunk = { "+": "ins", "-": "del", "@": "span.muted" }[line[0]] ?? "span";
    return h(isInHunk ? inHunk : line.startsWith("diff ") ? "strong" : "span.muted", {}, `${line}\n`);
  });
  return h("details.passage", { open: true, "data-key": title }, h("summary", {}, title), h("pre.patch", {}, lines));
}

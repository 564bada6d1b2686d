// Questions for the user: the open ones, each with a form, and those that have been answered.

import { act, isBusy, submitting } from "./actions.js";
import { h } from "./dom.js";
import { counted } from "./format.js";
import { card } from "./parts.js";

const MOST_SHOWN = 5;
/** The next question takes the place of one that is answered. So soon, a press was still meant for that one. */
const SETTLING_MS = 1000;

let answeredAt = Number.NEGATIVE_INFINITY;

/** @param {Run} run @param {string} place Where a refusal is shown. */
export function openQuestions({ run, questions }, place) {
  const unshown = questions.length - MOST_SHOWN;
  return [
    questions.slice(0, MOST_SHOWN).map((asked) => question(run, asked, place)),
    unshown > 0 && h("p.muted", {}, `and ${counted(unshown, "more question")}`),
  ];
}

/** @param {string} run @param {Run["questions"][number]} asked @param {string} place */
function question(run, { id, task, asks }, place) {
  const onsubmit = submitting(async ({ text }) => {
    if (isBusy(place) || (text.trim() === "" && performance.now() - answeredAt < SETTLING_MS)) return;
    if (await act(place, run, "answer", { question: id, text })) answeredAt = performance.now();
  });
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.detail > 1) event.preventDefault();
  };
  const placeholder = asks.suggested_answer ? "Your answer, or nothing to take the suggestion" : "Your answer";
  return h(
    "div.notice.question",
    { "data-status": "waiting", "data-key": id },
    h("div.label", {}, `${task} asks`),
    h("strong", {}, asks.question),
    asks.context && h("p", {}, asks.context),
    asks.suggested_answer && h("p", {}, h("span.muted", {}, "Suggested: "), asks.suggested_answer),
    h(
      "form",
      { onsubmit },
      h("input", { name: "text", placeholder, "aria-label": asks.question, autocomplete: "off" }),
      h("button.primary", { onclick }, "Answer"),
    ),
  );
}

/** @param {Answered[]} answered */
export const answers = (answered) =>
  answered.map(({ task, question: asked, answer, is_assumed }) =>
    h(
      "div.text",
      {},
      h("div.label", {}, `${task} asked`),
      h("strong", {}, asked),
      h("p", {}, answer, is_assumed && h("span.tag", {}, "assumed")),
    ),
  );

/** @param {Answered[]} answered */
export const answeredCard = (answered) =>
  answered.length > 0 && card("Questions", null, h("div.body.stack", {}, answers(answered)));

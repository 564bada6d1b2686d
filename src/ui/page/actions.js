// Doing things to a run, one at a time and in order, and saying what came of each.

import { send } from "./api.js";
import { h, redraw } from "./dom.js";
import { complaint, withCode } from "./parts.js";

/** The places on the page that wait for an action. @type {Set<string>} */
const waiting = new Set();
/** What each place has to say of its last action. @type {Map<string, Error | string>} */
const outcomes = new Map();
/** @type {Promise<unknown>} */
let queue = Promise.resolve();

/** @param {string} place */
export const isBusy = (place) => waiting.has(place);

/** Returns whether it worked. @param {string} place @param {() => Promise<{note: string | null}>} action */
export async function perform(place, action) {
  waiting.add(place);
  outcomes.delete(place);
  redraw();
  const turn = queue.then(action).then(
    ({ note }) => note,
    (/** @type {Error} */ error) => error,
  );
  queue = turn;
  const outcome = await turn;
  if (outcome) outcomes.set(place, outcome);
  waiting.delete(place);
  dispatchEvent(new Event("refresh"));
  return !(outcome instanceof Error);
}

/** @param {string} place @param {string} run @param {string} action @param {object} body */
export const act = (place, run, action, body = {}) => perform(place, () => send(`runs/${run}/${action}`, body));

/** @param {string} place */
export function forget(place) {
  outcomes.delete(place);
  redraw();
}

/** @param {string} place */
export function outcome(place) {
  const said = outcomes.get(place);
  if (typeof said !== "string") return said && complaint(said);
  return h("div.notice", { role: "status", "data-status": "plain", "data-key": "outcome" }, h("p", {}, withCode(said)));
}

/** The same, where it is seen however far the page is scrolled. @param {string} place */
export const toast = (place) =>
  outcomes.has(place) &&
  h(
    "div.toast",
    { "data-key": "toast" },
    outcome(place),
    h("button.quiet", { onclick: () => forget(place), "aria-label": "Dismiss" }, "×"),
  );

/** @param {(typed: Record<string, string>, form: HTMLFormElement) => void} use Takes the form's fields by name. */
export const submitting = (use) => (/** @type {SubmitEvent & {target: HTMLFormElement}} */ event) => {
  event.preventDefault();
  const entries = [...new FormData(event.target)].map(([name, value]) => [name, String(value)]);
  use(Object.fromEntries(entries), event.target);
};

/** Enter sends the form, and with Shift it starts a new line. @param {KeyboardEvent} event */
export function submitOnEnter(event) {
  const isField = event.target instanceof Element && event.target.matches("textarea, select");
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !isField) return;
  event.preventDefault();
  if (event.currentTarget instanceof HTMLFormElement) event.currentTarget.requestSubmit();
}

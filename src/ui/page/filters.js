// The controls that narrow a list. What they say is kept in the address.

import { submitting } from "./actions.js";
import { conditioned, filtered, go, here, option } from "./address.js";
import { h } from "./dom.js";
import { counted, number, words } from "./format.js";
import { STATES } from "./parts.js";

const TYPING_PAUSE_MS = 200;
/** @type {Record<string, string>} */
const TESTS = { is: "is", not: "is not", has: "contains", min: "is at least", max: "is at most" };
/** @type {Record<string, string>} */
const PREFIXES = { input: "input ", gold: "right ", got: "model's ", verdict: "answer for " };

let typing = 0;

/** @param {string} label */
export function searchBox(label) {
  /** @param {{target: HTMLInputElement}} event */
  const oninput = ({ target }) => {
    clearTimeout(typing);
    const apply = () => target.isConnected && go(filtered({ search: target.value || null }), { replaces: true });
    typing = setTimeout(apply, TYPING_PAUSE_MS);
  };
  const value = option("search");
  return h("input", { type: "search", placeholder: label, "aria-label": label, "data-filter": true, value, oninput });
}

/** @param {string} name @param {(string | [string, string])[]} choices Each a value, or a value and its words. */
export function chooser(name, choices, { unset = "all", label = name } = {}) {
  /** @param {{target: HTMLSelectElement}} event */
  const onchange = ({ target }) => go(filtered({ [name]: target.value || null }));
  const named = new Map([["", unset]]);
  for (const choice of [...choices, option(name)]) {
    const [value, text] = typeof choice === "string" ? [choice, words(choice)] : choice;
    if (!named.has(value)) named.set(value, text);
  }
  const options = [...named].map(([value, text]) => h("option", { value, selected: value === option(name) }, text));
  return h("label.chooser", { "data-key": name }, label, h("select", { name, "data-filter": true, onchange }, options));
}

/** One link for each value that has a count, and for the one that is chosen. @param {string} name @param {[string, number][]} counts */
export function segments(name, counts) {
  const shown = counts.filter(([value, count]) => count > 0 || value === "" || value === option(name));
  const links = shown.map(([value, count]) =>
    h(
      "a",
      {
        href: filtered({ [name]: value || null }),
        "aria-current": option(name) === value && "true",
        "data-key": value,
      },
      `${value || "all"} `,
      h(["failed", "broken"].includes(value) ? "span.bad" : "span.muted", {}, number(count)),
    ),
  );
  return h("div.segments", { "data-key": name }, links);
}

/** @param {Counts} counts */
export const states = (counts) =>
  segments("status", [
    ["", counts.total],
    ...STATES.map((state) => /** @type {[string, number]} */ ([state, counts[state]])),
  ]);

/** @param {Paging} paging @param {string} noun */
export const matches = ({ matching }, noun) => h("span.matches", { role: "status" }, counted(matching, noun));

/** The conditions in the address, such as `is.output.label=spam`, each with a link that removes it. */
export function chips() {
  const conditions = [...here().options].filter(
    ([key]) => key.includes(".") && Object.hasOwn(TESTS, key.split(".")[0]),
  );
  return conditions.map(([key, value]) => {
    const [test, subject, ...path] = key.split(".");
    const text = `${PREFIXES[subject] ?? ""}${path.join(".") || subject} ${TESTS[test]} ${value || "blank"}`;
    const href = conditioned(key, value, false);
    return h("a.chip", { href, title: "Remove this filter", "data-key": `${key}=${value}` }, text);
  });
}

/** @param {Element} form */
function fold(form) {
  const details = form.closest("details");
  details?.removeAttribute("open");
  details?.querySelector("summary")?.focus();
}

/** A form that adds a condition. @param {[string, string][]} subjects Each as in the address, and in words. */
export function conditionForm(subjects) {
  const onsubmit = submitting(({ subject, test, value }, form) => {
    fold(form);
    form.reset();
    go(conditioned(`${test}.${subject}`, value, true));
  });
  /** @param {KeyboardEvent & {currentTarget: Element}} event */
  const onkeydown = (event) => {
    if (event.key === "Escape") fold(event.currentTarget);
  };
  /** @type {(name: string, label: string, choices: [string, string][]) => Child} */
  const select = (name, label, choices) =>
    h(
      "select",
      { name, "aria-label": label },
      choices.map(([value, text]) => h("option", { value }, text)),
    );
  const form = h(
    "form",
    { onsubmit },
    select("subject", "Field", subjects),
    select("test", "Test", Object.entries(TESTS)),
    h("input", { name: "value", "aria-label": "Value", placeholder: "value", autocomplete: "off" }),
    h("button.primary", {}, "Apply"),
  );
  return h("details.condition", { onkeydown }, h("summary.button", {}, "Add a filter"), form);
}

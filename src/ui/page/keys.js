// Keyboard shortcuts. Everything can also be reached with Tab, since it is all links and buttons.

import { go } from "./address.js";
import { h } from "./dom.js";
import { all, items, nextPlace } from "./focus.js";
import { switchTheme } from "./theme.js";

/** The line that has the focus, or whose panel is open. */
const currentLine = () => document.activeElement?.closest(".opens") ?? all("main .opens[aria-current]")[0];

/** Whether the focus is on one line while the panel shows another, as it does until the next has loaded. */
const isApart = () => all(".detail").length > 0 && currentLine()?.hasAttribute("aria-current") === false;

/** The panel if it shows the current line, and otherwise that line. */
const subject = () => (isApart() ? currentLine() : (all(".detail")[0] ?? currentLine()));

/** In a grid, it stays in the same column. An open panel follows. @param {number} step */
function move(step) {
  const column = all("[data-cell]", currentLine() ?? null).indexOf(/** @type {HTMLElement} */ (document.activeElement));
  const item = items()[nextPlace(currentLine() ?? document.activeElement, step)];
  (all("[data-cell]", item?.closest(".opens") ?? null)[column] ?? item)?.focus();
  if (all(".detail").length > 0 && item?.getAttribute("href") !== location.pathname + location.search) item?.click();
}

/** Along a row's cells, or into and out of an event. @param {number} step */
function across(step) {
  const stops = all("[data-item], [data-cell]", currentLine() ?? null);
  stops[stops.indexOf(/** @type {HTMLElement} */ (document.activeElement)) + step]?.focus();
  all(`button[aria-expanded=${step < 0}]`, currentLine() ?? null)[0]?.click();
}

function correct() {
  all(".edit", document.activeElement?.closest("[data-cell]") ?? subject() ?? null)[0]?.click();
}

function confirmRow() {
  // Either row might be meant, so the panel is only brought to the one that has the focus.
  if (isApart()) return move(0);
  const [button] = all(".confirm", subject() ?? null);
  if (!button) return;
  button.click();
  move(1);
}

/** For when the focus is on a row of a grid. @type {Record<string, string>} */
const IN_GRID = { ArrowDown: "j", ArrowUp: "k", ArrowRight: "l", ArrowLeft: "h" };

/** @type {Record<string, () => void>} */
const ACTIONS = {
  j: () => move(1),
  k: () => move(-1),
  l: () => across(1),
  h: () => across(-1),
  e: correct,
  c: confirmRow,
  r: () => go("/"),
  t: switchTheme,
  "/": () => all("main input[type=search], main select")[0]?.focus(),
  "?": () => all("#keys")[0]?.togglePopover(),
};

const HELP = [
  ["1 – 9", "A run's views"],
  ["j  k", "Next and previous item"],
  ["l  h", "Next and previous cell; unfold and fold an event"],
  ["Enter", "Open it"],
  ["e", "Correct a cell"],
  ["c", "Confirm a row, and go to the next"],
  ["Esc", "Close the detail"],
  ["/", "Search or filter"],
  ["r", "All runs"],
  ["t", "Light or dark"],
];

/** @param {KeyboardEvent} event */
export function onKey(event) {
  if (event.key === "Escape") all(".detail .close")[0]?.click();
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (isTyping || event.metaKey || event.ctrlKey || event.altKey) return;
  const tab = all(".tabs a")[Number(event.key) - 1];
  const isInGrid = event.target instanceof Element && event.target.closest(".rows .opens");
  const isOnCell = event.target instanceof Element && event.target.matches("[data-cell]");
  const key = isOnCell && event.key === "Enter" ? "e" : (isInGrid && IN_GRID[event.key]) || event.key;
  const action = tab ? () => tab.click() : ACTIONS[key];
  // Holding the key down must not confirm rows that nobody has read.
  if (!action || (event.repeat && key === "c")) return;
  event.preventDefault();
  action();
}

export const keysButton = () => [
  h("button.quiet", { popovertarget: "keys", "aria-label": "Keyboard shortcuts" }, "?"),
  h(
    "div.card",
    { id: "keys", popover: true },
    h(
      "dl.fields",
      {},
      HELP.map(([keys, action]) => [h("dt", {}, h("kbd", {}, keys)), h("dd", {}, action)]),
    ),
  ),
];

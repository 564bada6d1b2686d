// Keeping the user's place: the focus through updates, and the scrolling through links and the Back button.

/** @param {string} selector @param {ParentNode | null | undefined} within */
export const all = (selector, within = document) =>
  [...(within?.querySelectorAll(selector) ?? [])].filter((node) => node instanceof HTMLElement);

export const items = () => all("main [data-item]");

/** The place among the items of the one that an element belongs to, or -1. @param {Element | null} element */
const placeOf = (element) => items().findIndex((item) => item === element || item.closest(".opens")?.contains(element));

/** @type {HTMLElement | null} */
let openerOfDetail = null;
/** Where the panel's line is, or was until a correction took it out of a filtered list. */
let placeOfDetail = -1;

/** The place of the item that is one step on or back. @param {Element | null} element @param {number} step */
export function nextPlace(element, step) {
  const place = placeOf(element);
  return Math.max(0, place < 0 ? placeOfDetail + Math.min(step, 0) : place + step);
}

/** Keeps the focus on the page while it changes. @param {() => void} change */
export function keepingFocus(change) {
  const focused = document.activeElement instanceof HTMLElement ? document.activeElement : null;
  const [place, hadPanel] = [placeOf(focused), all(".detail").length > 0];
  const wasInHeading = focused?.closest(".heading");
  const toolbar = focused?.closest(".toolbar");
  const holders = [focused?.closest("[data-cell]"), focused?.closest(".detail")];
  const [view] = all("[data-view]");
  change();
  // Nothing in another view stands for what had the focus.
  if (view && !view.isConnected && all(".detail").length === 0) return;

  const [panel] = all(".detail");
  const holder = holders.find((element) => element?.isConnected);
  if (panel && !hadPanel) {
    openerOfDetail = focused;
    panel.focus();
  } else if (hadPanel && !panel && !focused?.isConnected) {
    (items()[Math.min(placeOfDetail, items().length - 1)] ?? openerOfDetail)?.focus();
  } else if (focused?.isConnected) {
    if (panel && place >= 0) openerOfDetail = focused;
  } else if (holder instanceof HTMLElement) holder.focus();
  else if (place >= 0) (items()[place] ?? items().at(-1))?.focus();
  else if (wasInHeading) (all(".heading .question input")[0] ?? all(".heading h1")[0])?.focus({ preventScroll: true });
  else if (toolbar?.isConnected) all("summary, a", toolbar)[0]?.focus({ preventScroll: true });

  const [line] = all("main .opens[aria-current]");
  if (line || !panel) placeOfDetail = line ? placeOf(line) : -1;
}

export function rememberPlace() {
  history.replaceState({ scroll: scrollY, item: placeOf(document.activeElement) }, "");
}

/** For when a new address has been drawn. @param {URL} before */
export function arrive(before) {
  const now = new URL(location.href);
  const hasChanged = (/** @type {string} */ name) => before.searchParams.get(name) !== now.searchParams.get(name);
  if (history.state) {
    if (before.pathname !== now.pathname) items()[history.state.item]?.focus({ preventScroll: true });
    scrollTo(0, history.state.scroll);
  } else if (before.pathname !== now.pathname) scrollTo(0, 0);
  else if (hasChanged("skip") && all("[data-view]")[0].getBoundingClientRect().top < 0) {
    all("[data-view]")[0].scrollIntoView();
    items()[0]?.focus({ preventScroll: true });
  }
  if (!history.state && hasChanged("spec")) all(".spec")[0]?.scrollIntoView();
}

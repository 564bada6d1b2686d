// The address holds all that says what is shown: /runs/RUN/VIEW?filters, and what the detail panel is about.

/** @typedef {Record<string, string | number | null>} Changes Null removes an option. */
/** @typedef {{task?: number | null, event?: string, row?: number, in?: string | null}} Subject `in` is a nested run. */

const NO_DETAIL = { task: null, event: null, row: null, in: null };

export function here() {
  const [, , run = "", view] = location.pathname.split("/");
  return { run, view: view || "overview", options: new URLSearchParams(location.search) };
}

/** @param {string} name */
export const option = (name) => here().options.get(name) ?? "";

export const hasDetail = () => ["task", "event", "row"].some(option);

/** @param {string} path @param {URLSearchParams} options @param {Changes} changes */
function join(path, options, changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) options.delete(name);
    else options.set(name, String(value));
  }
  return options.size ? `${path}?${options}` : path;
}

/** @param {string} run @param {string} view @param {Changes} options */
export const toView = (run, view = "overview", options = {}) =>
  join(view === "overview" ? `/runs/${run}` : `/runs/${run}/${view}`, new URLSearchParams(), options);

/** This view, with some options changed. @param {Changes} changes */
export const amended = (changes) => join(location.pathname, here().options, changes);

/** The first page of this view, with some filters changed. @param {Changes} changes */
export const filtered = (changes) => amended({ ...changes, skip: null });

/** The same with a condition put in or taken out. Several may share a name. @param {string} name @param {string} value @param {boolean} holds */
export function conditioned(name, value, holds) {
  const { options } = here();
  options.delete(name, value);
  if (holds) options.append(name, value);
  return join(location.pathname, options, { skip: null });
}

/** This view with a detail open, or with none. @param {Subject} subject */
export const toDetail = (subject) => amended({ ...NO_DETAIL, ...subject });

/** @param {string} address */
export function go(address, { replaces = false } = {}) {
  dispatchEvent(new Event("leaving"));
  history[replaces ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

/**
 * Follows links to other views without loading the page again. A click on a line that opens is one on its link,
 * unless it ends a selection.
 * @param {MouseEvent} event
 */
export function followLink(event) {
  if (!(event.target instanceof Element)) return;
  const control = event.target.closest("a, button, form, [data-cell]");
  const line = control || !getSelection()?.isCollapsed ? null : event.target.closest(".opens");
  const link = line ? line.querySelector("a.opener") : control;
  const isPlain = !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
  if (!(link instanceof HTMLAnchorElement) || !isPlain || link.origin !== location.origin) return;
  if (link.pathname.startsWith("/api/") || link.target) return;
  event.preventDefault();
  if (line) link.focus({ preventScroll: true });
  go(link.href);
}

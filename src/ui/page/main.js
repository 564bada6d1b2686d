// Loads what the address names, draws it, and keeps it current.

import { toast } from "./actions.js";
import { amended, followLink, hasDetail, here, option, toDetail, toView } from "./address.js";
import { ask } from "./api.js";
import { rowsPlace } from "./cells.js";
import { detail } from "./detail.js";
import { h, update } from "./dom.js";
import { chips } from "./filters.js";
import { arrive, keepingFocus, rememberPlace } from "./focus.js";
import { heading } from "./heading.js";
import { keysButton, onKey } from "./keys.js";
import { complaint } from "./parts.js";
import { themeButton } from "./theme.js";
import { activity } from "./views/activity.js";
import { analytics } from "./views/analytics.js";
import { compare } from "./views/compare.js";
import { graph } from "./views/graph.js";
import { overview } from "./views/overview.js";
import { plan } from "./views/plan.js";
import { rows } from "./views/rows.js";
import { runs } from "./views/runs.js";
import { scores } from "./views/scores.js";
import { tasks } from "./views/tasks.js";
import { timeline } from "./views/timeline.js";

// After each update the page rests for many times as long as that took, so that watching a run does not slow it.
// bench/ui.rs keeps the same pace.
const REST_FACTOR = 50;
const SHORTEST_REST_MS = 1000;
const LONGEST_REST_MS = 15_000;

/** @type {Record<string, (data: never, run: Run) => Child>} */
const VIEWS = { overview, rows, scores, compare, plan, timeline, graph, activity, analytics, tasks };

/** @typedef {{address?: string, list?: string, run?: Run, view?: string, data?: unknown, detail?: Detail, error?: Error}} Loaded */

/** @type {Loaded} */
let loaded = {};
let latestRefresh = 0;
let timer = 0;

/** @param {Loaded} fresh Is filled in, so that what came before an error is kept. */
async function load(fresh) {
  const { run: name, view, options } = here();
  if (!name) {
    fresh.data = await ask(`runs?${options}`);
    return;
  }
  /** @type {Run} */
  const run = await ask(`runs/${name}`);
  Object.assign(fresh, { run, view });
  if (!Object.hasOwn(VIEWS, view)) throw new Error(`there is no view \`${view}\``, { cause: "choose one above" });
  // A plan's files may be edited, which the run does not know of.
  const isAtRest =
    loaded.run?.sequence === run.sequence && run.status !== "running" && view !== "plan" && !loaded.error;
  fresh.data = isAtRest && loaded.list === fresh.list ? loaded.data : await ask(`runs/${run.run}/${view}?${options}`);
  if (!hasDetail()) return;
  const isSame = isAtRest && loaded.address === fresh.address;
  fresh.detail = isSame ? loaded.detail : await ask(`runs/${option("in") || run.run}/detail?${options}`);
}

async function refresh() {
  clearTimeout(timer);
  const [own, started] = [++latestRefresh, performance.now()];
  /** @type {Loaded} */
  const fresh = { address: location.href, list: toDetail({}) };
  await load(fresh).catch((error) => {
    // What was there stays, beneath the error.
    Object.assign(fresh, loaded.address === fresh.address ? loaded : {}, { error });
  });
  if (own !== latestRefresh) return;
  const before = loaded.address;
  const isNewAddress = before !== fresh.address;
  loaded = fresh;
  draw();
  if (isNewAddress) arrive(new URL(before ?? "/nowhere", location.href));
  // A view's first load may do work that its updates do not repeat.
  const rest = isNewAddress ? 0 : Math.min(REST_FACTOR * (performance.now() - started), LONGEST_REST_MS);
  timer = setTimeout(() => document.hidden || refresh(), Math.max(rest, SHORTEST_REST_MS));
}

/** @param {Run} run */
function tabs(run) {
  const isMap = run.command === "map";
  /** @type {Record<string, boolean>} */
  const applies = { rows: isMap, scores: isMap, compare: isMap, plan: ["plan", "build"].includes(run.command) };
  const links = Object.keys(VIEWS)
    .filter((view) => applies[view] ?? true)
    .map((view) => h("a", { href: toView(run.run, view), "aria-current": view === loaded.view && "page" }, view));
  return h("nav.tabs", { "aria-label": "Views" }, links);
}

/** @param {Run} [run] */
function masthead(run) {
  const trail = [run?.parent, run?.run].map((id) => id && h("a.crumb", { href: toView(id) }, id));
  return h(
    "header.masthead",
    {},
    h("a.brand", { href: "/" }, h("img", { src: "/assets/icon.svg", alt: "" }), "ganger"),
    h("a.crumb", { href: "/" }, "runs"),
    trail,
    h("span.spacer"),
    keysButton(),
    themeButton(),
  );
}

function draw() {
  const { run, view = "", error } = loaded;
  const data = /** @type {never} */ (loaded.data);
  // A filter that is refused can still be removed.
  const content = loaded.data === undefined ? h("div.chips", {}, chips()) : run ? VIEWS[view](data, run) : runs(data);
  const body = h("div.stack", { "data-key": `${run?.run} ${view}`, "data-view": view || "runs" }, content);
  const main = h("main.stack", {}, run && [heading(run), tabs(run)], error && complaint(error), body);
  const page = h(
    "div",
    {},
    masthead(run),
    main,
    loaded.detail && detail(loaded.detail),
    run && toast(rowsPlace(run.run)),
  );
  app.toggleAttribute("data-running", run?.status === "running");
  keepingFocus(() => update(app, page));
  document.title = run ? `${run.status} · ${run.title} · ganger` : "ganger";
}

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
// The token is stored by now, and an address may be copied.
history.replaceState(history.state, "", amended({ token: null }));
history.scrollRestoration = "manual";
addEventListener("leaving", rememberPlace);
addEventListener("beforeunload", rememberPlace);
addEventListener("click", followLink);
addEventListener("keydown", onKey);
addEventListener("popstate", refresh);
addEventListener("refresh", refresh);
addEventListener("redraw", draw);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();

// What each worker did when, with the critical path and the waits for rate limits.

import { amended, go, option, toDetail } from "../address.js";
import { h } from "../dom.js";
import { counted, duration, number, percent } from "../format.js";
import { card, empty } from "../parts.js";

const SHORTEST_DRAG_PIXELS = 8;
const LEGEND = { completed: "done", running: "running", failed: "failed", held: "waiting for a rate limit" };

/** @param {Timeline} data @param {Run} run */
export function timeline(data, run) {
  if (data.attempts === 0 && !option("to")) {
    return empty(
      "No worker has started",
      "A reused answer and a skipped task need none. To see how it stands:",
      `ganger status ${run.run}`,
    );
  }
  const legend = [
    Object.entries(LEGEND).map(([status, meaning]) => h("span", {}, h("i.swatch", { "data-status": status }), meaning)),
    h("span", {}, h("i.swatch", { "data-status": "critical" }), "critical path"),
  ];
  const notes = [
    `${counted(data.attempts, "attempt")} by ${counted(data.workers, "worker")}.`,
    data.is_bucketed && "That is too many to draw singly, so each bar is a stretch of many, red if any failed.",
    data.workers > data.lanes.length && `The first ${number(data.lanes.length)} workers are shown.`,
    data.gaps.length > 0 && "Time in which nobody worked is left out at the dashed lines.",
    "Drag across the lanes to zoom in.",
  ];
  const lanes = h(
    data.lanes.length > 16 ? "div.lanes.dense" : "div.lanes",
    { onpointerdown: (/** @type {PointerEvent} */ event) => drag(event, data) },
    h("div.lane.axis", {}, h("span"), h("div.track", {}, ticks(data))),
    data.gaps.length > 0 && h("div.lane.gaps", {}, h("span"), h("div.track", {}, gaps(data))),
    lane("Critical path", data.critical, data, true),
    data.lanes.map(({ worker, bars }) => lane(worker, bars, data, false)),
  );
  const footer = h("footer", {}, h("div.legend", {}, legend), h("p.muted", {}, notes.filter(Boolean).join(" ")));
  return card("Workers over time", controls(data), h("div.scrolls", {}, lanes), footer);
}

/** @param {number} from @param {number} to @param {Timeline} data */
const zoomed = (from, to, { length }) =>
  to - from >= length
    ? amended({ from: null, to: null })
    : amended({ from: Math.max(0, Math.floor(from)), to: Math.min(length, Math.ceil(to)) });

/** @param {Timeline} data */
function controls(data) {
  const { from, to, length } = data;
  const width = to - from;
  /** @type {(label: string, sign: string, left: number, right: number) => Child} */
  const button = (label, sign, left, right) =>
    h(
      "a.button",
      { href: zoomed(from + left, to + right, data), "aria-label": label, title: label, "data-key": label },
      sign,
    );
  const [earlier, later] = [Math.min(from, width / 2), Math.min(length - to, width / 2)];
  return [
    width < length && [
      button("Show all", "All", -length, length),
      button("Earlier", "←", -earlier, -earlier),
      button("Later", "→", later, later),
      button("Zoom out", "−", -width / 2, width / 2),
    ],
    button("Zoom in", "+", width / 4, -width / 4),
  ];
}

/** @param {Timeline} data */
function ticks({ from, to }) {
  const steps = [1, 2, 5, 10, 20, 50, 100, 200, 500];
  for (const unit of [1000, 60_000, 3_600_000]) steps.push(...[1, 2, 5, 10, 15, 30].map((count) => count * unit));
  const step = steps.find((each) => (to - from) / each <= 8) ?? Math.ceil((to - from) / 8);
  const marks = [];
  for (let time = Math.ceil(from / step) * step; time < to - (to - from) / 20; time += step) {
    const label = step < 1000 ? `${time / 1000}s` : time ? duration(time).replace(".0s", "s") : "0s";
    marks.push(h("span.tick", { style: { left: percent(time - from, to - from) } }, label));
  }
  return marks;
}

/** @param {Timeline} data */
const gaps = ({ gaps: left, from, to }) =>
  left.map(([at, length]) =>
    h(
      at - from > (to - from) * 0.8 ? "span.gap.late" : "span.gap",
      { style: { left: percent(at - from, to - from) } },
      h("span", {}, `idle for ${duration(length)}`),
    ),
  );

/** Where a time lies within another. @param {number} from @param {number} to @param {{from: number, to: number}} whole */
function within(from, to, whole) {
  const [start, end] = [Math.max(from, whole.from), Math.min(to, whole.to)];
  const length = whole.to - whole.from;
  return { left: percent(start - whole.from, length), width: percent(Math.max(0, end - start), length) };
}

/** @param {string} name @param {Bar[]} bars @param {Timeline} data @param {boolean} isPath */
function lane(name, bars, data, isPath) {
  const track = h(
    "div.track",
    {},
    bars.map((each) => bar(each, data)),
  );
  return h(isPath ? "div.lane.path" : "div.lane", { "data-key": name }, h("span.gist", {}, name), track);
}

/** @param {Bar} shown @param {Timeline} data */
function bar({ from, to, status, waits, attempt, name, is_critical }, data) {
  const style = within(from, to, data);
  if (attempt === undefined) return h("span.bar", { style, "data-status": status });
  const visible = { from: Math.max(from, data.from), to: Math.min(to, data.to) };
  const waited = waits.reduce((sum, [start, end]) => sum + end - start, 0);
  const title = `${name}: ${status}, ${duration(to - from)}${waited ? `, of which ${duration(waited)} waiting` : ""}`;
  const href = toDetail({ event: `attempt-${attempt}` });
  const hasRoom = (visible.to - visible.from) / (data.to - data.from) > 0.035;
  return h(
    is_critical ? "a.bar.critical" : "a.bar",
    { href, style, title, "aria-label": title, "data-status": status, "data-item": true, draggable: "false" },
    waits.map(([start, end]) => h("i.wait", { style: within(start, end, visible) })),
    hasRoom && h("span", {}, name),
  );
}

/** @param {PointerEvent} down @param {Timeline} data */
function drag(down, data) {
  const lanes = /** @type {HTMLElement} */ (down.currentTarget);
  const track = lanes.querySelector(".track")?.getBoundingClientRect();
  if (!track || down.button !== 0 || down.pointerType === "touch") return;
  /** @param {PointerEvent} event */
  const range = (event) => [down.clientX, event.clientX].sort((a, b) => a - b);
  const ended = new AbortController();
  const band = h("div.band");
  /** @param {PointerEvent} event */
  const onMove = (event) => {
    const [left, right] = range(event);
    if (right - left < SHORTEST_DRAG_PIXELS) return;
    // With the pointer captured, letting go over a bar does not open it.
    lanes.setPointerCapture(down.pointerId);
    Object.assign(band.style, { left: `${left - lanes.getBoundingClientRect().left}px`, width: `${right - left}px` });
    lanes.append(band);
  };
  /** @param {PointerEvent} event */
  const onEnd = (event) => {
    ended.abort();
    band.remove();
    const [left, right] = range(event);
    /** @param {number} x */
    const timeAt = (x) => data.from + ((x - track.left) / track.width) * (data.to - data.from);
    if (right - left >= SHORTEST_DRAG_PIXELS && right > track.left) go(zoomed(timeAt(left), timeAt(right), data));
  };
  addEventListener("pointermove", onMove, { signal: ended.signal });
  addEventListener("pointerup", onEnd, { signal: ended.signal });
}

// A directed graph in columns, each node to the right of all that it needs.

import { h } from "./dom.js";
import { mark } from "./parts.js";

/** @typedef {{title: string, note: string, status: string, href: string, extra?: Child, isChosen?: boolean}} Box */

const [HEIGHT, GAP_X, GAP_Y] = [52, 36, 12];
const [NARROWEST, WIDEST, PADDING] = [156, 420, 48];
/** What the page has around the diagram. */
const MARGINS = 96;

const ruler = document.createElement("canvas").getContext("2d");

/** Enough for every title, and for every note too if the window has room. @param {Box[]} boxes @param {number} columns */
function boxWidth(boxes, columns) {
  if (ruler) ruler.font = `600 13px ${getComputedStyle(document.body).fontFamily}`;
  const widest = (/** @type {"title" | "note"} */ part) =>
    Math.max(...boxes.map((box) => ruler?.measureText(box[part].slice(0, 100)).width ?? 0));
  const room = (Math.min(innerWidth, 1400) - MARGINS + GAP_X) / columns - GAP_X;
  return Math.ceil(
    Math.min(WIDEST, Math.max(NARROWEST, widest("title") + PADDING, Math.min(room, widest("note") + 8))),
  );
}

/** The column of each node. @param {number} count @param {[number, number][]} edges */
function columnsOf(count, edges) {
  /** @type {number[]} */
  const columns = [];
  /** @param {number} node @returns {number} */
  const columnOf = (node) => {
    if (columns[node] === undefined) {
      // Set first, so that a cycle ends here.
      columns[node] = 0;
      columns[node] = Math.max(0, ...edges.filter(([, to]) => to === node).map(([from]) => columnOf(from) + 1));
    }
    return columns[node];
  };
  return Array.from({ length: count }, (_, node) => columnOf(node));
}

/**
 * Gives a long edge a place of its own in each column that it crosses, so that it never runs behind a box.
 * @param {number[]} columns Gains those places. @param {[number, number][]} edges
 */
function withWaypoints(columns, edges) {
  /** @type {[number, number][]} */
  const hops = [];
  /** The waypoint after a node, which all its long edges share. @type {number[]} */
  const onward = [];
  for (let [from, to] of edges) {
    while (columns[from] + 1 < columns[to]) {
      if (onward[from] === undefined) {
        onward[from] = columns.push(columns[from] + 1) - 1;
        hops.push([from, onward[from]]);
      }
      from = onward[from];
    }
    hops.push([from, to]);
  }
  return hops;
}

/** @param {number[]} columns @param {[number, number][]} edges @param {number} box Its width. */
function arrange(columns, edges, box) {
  const layers = Array.from({ length: Math.max(...columns) + 1 }, (_, column) =>
    [...columns.keys()].filter((node) => columns[node] === column),
  );
  const tallest = Math.max(...layers.map((layer) => layer.length));
  const places = columns.map((column) => ({ x: column * (box + GAP_X), y: 0 }));
  for (const layer of layers) {
    // Putting each node near those that it needs keeps most edges from crossing.
    const pulls = layer.map((node) => {
      const sources = edges.filter(([, to]) => to === node);
      return { node, y: sources.reduce((sum, [from]) => sum + places[from].y, 0) / (sources.length || 1) };
    });
    for (const [row, { node }] of pulls.sort((a, b) => a.y - b.y).entries()) {
      places[node].y = (row + Math.min(tallest - layer.length, 6) / 2) * (HEIGHT + GAP_Y);
    }
  }
  return { places, width: layers.length * (box + GAP_X) - GAP_X, height: tallest * (HEIGHT + GAP_Y) - GAP_Y };
}

/** Leaves out each edge that a longer way implies. @param {number} count @param {[number, number][]} edges */
function essential(count, edges) {
  const next = Array.from({ length: count }, (_, node) => edges.filter(([from]) => from === node).map(([, to]) => to));
  const further = next.map((first) => {
    const reached = new Set(first.flatMap((node) => next[node]));
    for (const node of reached) for (const to of next[node]) reached.add(to);
    return reached;
  });
  // Within a cycle, every edge would seem implied.
  return edges.filter(([from, to]) => !further[from].has(to) || further[from].has(from));
}

/** @param {Box[]} boxes At least one. @param {[number, number][]} allEdges Places in `boxes`, the source first. */
export function diagram(boxes, allEdges) {
  const columns = columnsOf(boxes.length, allEdges);
  const edges = withWaypoints(columns, essential(boxes.length, allEdges));
  const box = boxWidth(boxes, Math.max(...columns) + 1);
  const { places, width, height } = arrange(columns, edges, box);
  const curves = edges.map(([from, to]) => {
    const [x1, y1] = [places[from].x + box, places[from].y + HEIGHT / 2];
    const [x2, y2] = [places[to].x - 2, places[to].y + HEIGHT / 2];
    const bend = (x1 + x2) / 2;
    const end = to < boxes.length ? "h4m-5 -4l5 4l-5 4" : `h${box + 6}`;
    return h("path", { d: `M${x1} ${y1}C${bend} ${y1} ${bend - 4} ${y2} ${x2 - 4} ${y2}${end}` });
  });
  const nodes = boxes.map(({ title, note, status, href, extra, isChosen }, node) => {
    const style = {
      left: `${places[node].x}px`,
      top: `${places[node].y}px`,
      width: `${box}px`,
      height: `${HEIGHT}px`,
    };
    const attributes = { href, style, title: `${title}: ${note}`, "data-status": status, "data-item": true };
    return h(
      isChosen ? "a.node.chosen" : "a.node",
      attributes,
      h("strong", {}, mark(status), title),
      h("span.gist", {}, note),
      extra,
    );
  });
  const style = { width: `${width}px`, height: `${height}px` };
  const lines = h("svg", { width, height, "aria-hidden": "true" }, curves);
  return h("div.canvas", {}, h("div.diagram", { style }, lines, nodes));
}

// Any JSON value, laid out for reading: objects as lists of fields, and lists of objects as tables.

import { h } from "./dom.js";
import { counted, words } from "./format.js";
import { table } from "./parts.js";

const MOST_ITEMS = 100;

/** @param {Value} value @returns {value is Fields} */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {Value} value */
const isBlank = (value) => value === null || (isObject(value) ? value.fields : value).length === 0;

/** @param {Fields} object */
const filled = (object) => object.fields.filter(([, value]) => !isBlank(value));

/** @param {Value} value @returns {Child} */
export function structured(value) {
  if (value === null || isBlank(value)) return null;
  if (typeof value === "string") return h("span.text", {}, value);
  if (isObject(value)) {
    const fields = filled(value).map(([name, field]) => [h("dt", {}, words(name)), h("dd", {}, structured(field))]);
    return h("dl.fields", {}, fields);
  }
  const shown = value.slice(0, MOST_ITEMS);
  const rest = value.length > MOST_ITEMS && h("p.muted", {}, `and ${counted(value.length - MOST_ITEMS, "other")}`);
  if (shown.every((item) => typeof item === "string")) return [h("span.text", {}, shown.join(", ")), rest];
  if (!shown.every(isObject)) return [shown.map((item) => h("div", {}, structured(item))), rest];
  const columns = [...new Set(shown.flatMap((item) => filled(item).map(([name]) => name)))];
  const rows = shown.map((item) => {
    const fields = new Map(item.fields);
    return h(
      "tr",
      {},
      columns.map((name) => h("td", {}, structured(fields.get(name) ?? null))),
    );
  });
  return [table(columns.map(words), rows), rest];
}

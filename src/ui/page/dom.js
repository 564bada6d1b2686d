// Making elements, and bringing the page in line with a new drawing of it. A string only ever becomes text.

/** @typedef {Record<string, unknown>} Attributes */

const SVG_TAGS = new Set(["svg", "path"]);
const HANDLERS = /** @type {const} */ ([
  "onchange",
  "onclick",
  "ondblclick",
  "oninput",
  "onkeydown",
  "onpointerdown",
  "onsubmit",
]);

/**
 * @param {string} selector A tag with any classes, such as `p.note`.
 * @param {Attributes} attributes `style` is an object, and `on…` a function. False and null are left out.
 * @param {...Child} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (name === "style") {
      for (const [property, setting] of Object.entries(value)) element.style.setProperty(property, setting);
    } else if (name.startsWith("on")) Object.assign(element, { [name]: value });
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  append(element, children);
  return element;
}

/** @param {Element} parent @param {Child} child */
function append(parent, child) {
  if (Array.isArray(child)) for (const each of child) append(parent, each);
  else if (child instanceof Node) parent.append(child);
  else if (child || child === 0) parent.append(String(child));
}

/** The one place where markup enters the page. @param {string} html From the server's Markdown renderer. */
export function prose(html) {
  const element = h("div.prose");
  element.innerHTML = html;
  for (const link of element.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  return element;
}

/** @param {Node} node */
const identity = (node) => (node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key")}` : "text");

/**
 * Gives `shown` the children of `drawn`, changing only what differs. So focus, selections, scrolling, typed text
 * and opened sections all survive a live update. `data-key` says which elements are the same thing.
 * @param {Element} shown @param {Element} drawn
 */
export function update(shown, drawn) {
  let place = shown.firstChild;
  for (const wanted of [...drawn.childNodes]) {
    let match = place;
    while (match && identity(match) !== identity(wanted)) match = match.nextSibling;
    if (!match) {
      shown.insertBefore(wanted, place);
      continue;
    }
    removeUntil(place, match);
    place = match.nextSibling;
    if (match instanceof Element) patch(/** @type {HTMLElement} */ (match), /** @type {HTMLElement} */ (wanted));
    else if (match.nodeValue !== wanted.nodeValue) match.nodeValue = wanted.nodeValue;
  }
  removeUntil(place, null);
}

/** @param {ChildNode | null} first @param {ChildNode | null} kept */
function removeUntil(first, kept) {
  for (let node = first; node && node !== kept; ) {
    const next = node.nextSibling;
    node.remove();
    node = next;
  }
}

/** @param {HTMLElement} shown @param {HTMLElement} drawn */
function patch(shown, drawn) {
  for (const name of new Set([...shown.getAttributeNames(), ...drawn.getAttributeNames()])) {
    const value = drawn.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    // The page's policy forbids setting a style as an attribute.
    else if (name === "style") shown.style.cssText = value;
    else shown.setAttribute(name, value);
  }
  for (const name of HANDLERS) Object.assign(shown, { [name]: drawn[name] });
  // A filter follows the address. Any other field keeps what was typed.
  const isFilter = shown.hasAttribute("data-filter");
  const chosen = Reflect.get(drawn, "value");
  update(shown, drawn);
  if (isFilter && shown !== document.activeElement) Reflect.set(shown, "value", chosen);
}

/** Draws the page again from what it already knows. */
export const redraw = () => dispatchEvent(new Event("redraw"));

// Building the page. Strings only ever become text nodes.

const SVG = "http://www.w3.org/2000/svg";

/** `el("a.chip", {href}, "text")`. An attribute `onclick` is a listener, and `--hue` a style property. */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS(SVG, tag), classes, rest);
}

/** Replace a node's children. Lists are flattened, and null and false left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(isGiven));
  return node;
}

/** `fill`, after which the control with the focused one's `data-key` has the focus. */
export function refill(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(node, children);
  [...node.querySelectorAll("[data-key]")].find((control) => control.dataset.key === key)?.focus();
}

/** Call `action` once typing in `node` pauses. */
export function onPause(node, signal, milliseconds, action) {
  let timer;
  node.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || action(), milliseconds);
  });
}

/** Whether a key press is free to be a shortcut. */
export function isShortcut(event) {
  const typing = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
  return !(typing || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented);
}

export const count = (number) => number.toLocaleString("en");
export const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;

/** A time in milliseconds, as people say it. */
export const moment = (time) =>
  new Date(time).toLocaleString("en-GB", {
    day: "numeric",
    month: "short",
    hour: "2-digit",
    minute: "2-digit",
  });

/** Never rounds a part up to all, or down to none. */
export function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
}

const isGiven = (value) => value !== null && value !== undefined && value !== false;

function build(node, classes, rest) {
  if (classes.length) node.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("aria-") && typeof value === "boolean") node.setAttribute(name, value);
    else if (!isGiven(value)) continue;
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, rest);
}

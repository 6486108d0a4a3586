// Choosing a class by its name, among any number of them.

import { count, el, fill } from "./dom.js";
import { className, menu, prose } from "./parts.js";

const LONGEST_MENU = 500;
const MOST_LISTED = 20;
let boxes = 0;

/**
 * A box to type in, over a list of the classes that fit. Enter takes only the marked one: a class whose whole
 * name was typed, or that the arrow keys led to. `choose(code, input)` is then called.
 * `codes()` gives the classes on offer. With `name`, a new class can be started: `await name(typed)` gives its
 * code, or throws the reason why not.
 */
export function classBox(index, { label, codes = () => index.codes, choose, name, ...attributes }) {
  const id = `classes-${++boxes}`;
  const list = el("ul.options", { id, role: "listbox", "aria-label": "Classes that fit", hidden: true });
  const remark = el("p.remark", { role: "status" });
  const input = el("input", {
    role: "combobox",
    "aria-label": label,
    "aria-controls": id,
    "aria-expanded": false,
    "aria-autocomplete": "list",
    autocomplete: "off",
    spellcheck: "false",
    maxlength: 256,
    oninput: suggest,
    onfocus: () => {
      offered = codes();
      suggest();
    },
    onblur: close,
    onkeydown,
    ...attributes,
  });
  let [offered, options, marked, mayStart] = [[], [], -1, false];

  function suggest() {
    const typed = input.value.trim();
    const { exact, starting, holding } = index.find(typed, offered);
    const found = exact.concat(starting, holding);
    const named = (code) => [className(index, code), index.nameOf(code) !== code && el("bdi.id", code)];
    options = (typed ? found.slice(0, MOST_LISTED) : []).map((code) => option(named(code), () => take(code)));
    mayStart = Boolean(name && typed && !exact.length);
    if (mayStart)
      options.push(option(el("span", "Start the class “", el("bdi", typed), "”"), () => start(typed)));
    const more =
      typed && found.length > MOST_LISTED && `${count(found.length - MOST_LISTED)} more fit. Type on.`;
    fill(list, options, more ? el("li.soft", { role: "presentation" }, more) : null);
    fill(remark);
    show(options.length > 0);
    const meant = exact.length > 1 ? exact.filter((code) => index.nameOf(code) === typed) : exact;
    mark(meant.length === 1 ? found.slice(0, MOST_LISTED).indexOf(meant[0]) : -1);
  }

  const option = (content, onclick) => el("li", { role: "option", onclick }, content);

  function mark(place) {
    marked = place;
    options.forEach((one, at) => {
      one.id = `${id}-${at}`;
      one.setAttribute("aria-selected", at === place);
    });
    input.setAttribute("aria-activedescendant", options[place]?.id ?? "");
    options[place]?.scrollIntoView({ block: "nearest" });
  }

  function show(isShown) {
    list.hidden = !isShown;
    input.setAttribute("aria-expanded", isShown);
  }

  function close() {
    options = [];
    show(false);
  }

  function take(code) {
    close();
    fill(remark);
    choose(code, input);
  }

  async function start(typed) {
    close();
    try {
      const code = await name(typed);
      if (input.isConnected && input.value.trim() === typed) take(code);
    } catch (failure) {
      fill(remark, prose(failure.message));
    }
  }

  async function offer(typed) {
    mark(0);
    const said = await name(typed).then(
      () => "No class has that name. Press Enter again to start one.",
      (failure) => prose(failure.message),
    );
    if (!list.hidden && input.value.trim() === typed) fill(remark, said);
  }

  function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (list.hidden) suggest();
    if (step)
      mark(marked < 0 && step < 0 ? options.length - 1 : (marked + step + options.length) % options.length);
    else if (!event.repeat) enter();
  }

  function enter() {
    if (options[marked]) return options[marked].click();
    if (!input.value.trim()) return name || take("");
    if (mayStart && options.length === 1) return offer(input.value.trim());
    fill(remark, options.length ? "Choose from the list with ↓ and Enter." : "No class has that name.");
  }

  list.addEventListener("mousedown", (event) => event.preventDefault()); // the box keeps the focus
  return el(".class-box", input, el(".below", remark, list));
}

/** A choice of one class, or of `none`: a menu, or a box to type in where the classes are many. */
export function classPicker(index, label, none, chosen, choose, codes = index.codes) {
  if (codes.length <= LONGEST_MENU) {
    const options = [...new Set([...codes, chosen])].filter(Boolean).map((it) => [it, index.nameOf(it)]);
    return menu(label, [["", none], ...options.sort((a, b) => a[1].localeCompare(b[1]))], chosen, choose);
  }
  const settle = (code, input) => {
    input.value = index.nameOf(code);
    if (code !== chosen) choose((chosen = code));
  };
  const box = classBox(index, {
    label,
    codes: () => codes,
    choose: settle,
    value: index.nameOf(chosen),
    placeholder: none,
    "data-key": label,
  });
  // The box must not go on showing a class that was never chosen.
  box.addEventListener("focusout", ({ target }) => settle(target.value.trim() && chosen, target));
  return el(".menu", el("span", label), box);
}

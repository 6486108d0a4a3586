// What a reviewer can say of the current document: its class, or its subjects.

import { ask } from "../../api.js";
import { el, percent, refill } from "../../dom.js";
import { className, meter } from "../../parts.js";
import { classBox } from "../../picker.js";
import { keyOf } from "./queue.js";

const DIGITS = 9;
const LIKELIEST = 5;
const LIKELY = 0.5;

/** A control that a key presses too. */
export function keyed(key, selector, attributes, ...content) {
  return el(selector, { "aria-keyshortcuts": key, ...attributes }, el("kbd", key), content);
}

export const drawAnswers = (index, desk) =>
  (index.method === "subjects" ? drawSubjects : drawClasses)(index, desk);

/** What has been ticked for the current document. It outlasts a skip, or a visit to another view. */
function ticksOf({ ticks, queue }, begin) {
  const [key, state] = [keyOf(queue.current.card), JSON.stringify(queue.current.labelling)];
  if (ticks.get(key)?.state !== state) ticks.set(key, { state, ...begin });
  return ticks.get(key);
}

/**
 * The document's further classes begin ticked, so that confirming its first one keeps them.
 * A guess does only if it is more likely than not, since a near miss must not become a person's label.
 */
function drawClasses(index, desk) {
  const { classes, likeliest, labelling } = desk.queue.current;
  const shares = new Map(likeliest);
  const started = desk.startedIn(index);
  const all = [...index.classes, ...started];
  const others = all.length <= DIGITS ? all : started;
  const candidates = new Set([...classes, ...[...shares.keys()].slice(0, LIKELIEST), ...others]);
  const codes = [...candidates].slice(0, Math.max(DIGITS, classes.length));
  const isDoubtful = (code) => !labelling.origin && (shares.get(code) ?? 0) <= LIKELY;
  const { further } = ticksOf(desk, { further: new Set(classes.slice(1).filter((it) => !isDoubtful(it))) });
  const label = (code) => desk.label([...new Set([code, ...further])]);
  const hint =
    classes.slice(1).some(isDoubtful) && el("p.hint", "A further guess is kept only if “also” is ticked.");
  const answer = (code, place) => {
    const onchange = ({ target }) => {
      if (target.checked) further.add(code);
      else further.delete(code);
    };
    const also = {
      type: "checkbox",
      checked: further.has(code),
      "aria-label": `Also ${index.nameOf(code)}`,
      onchange,
    };
    const attributes = { onclick: () => label(code), "data-key": `answer:${place}`, "data-code": code };
    return el(
      ".answer",
      numbered(place, attributes, line(index, code, shares.get(code))),
      el("label", { title: "Give this class too, after the one you choose" }, el("input", also), "also"),
    );
  };
  return panel(
    "Which class is right?",
    desk,
    el("div", codes.map(answer)),
    hint,
    otherClass(index, desk, label),
  );
}

/** Subjects have no order, so each is ticked or not, and one key saves them all. */
function drawSubjects(index, desk) {
  const { card, classes, likeliest, labelling } = desk.queue.current;
  const shares = new Map(likeliest);
  const suggested = [...shares.keys()].filter((code) => card.stored.codes.includes(code));
  const first = labelling.origin ? classes : [...suggested, ...classes];
  const { ticked, offered } = ticksOf(desk, {
    ticked: new Set(first),
    offered: new Set([...shares.keys(), ...first]),
  });
  const list = el("div");
  const save = keyed("s", "button", { onclick: () => desk.label([...ticked]), "data-key": "s" }, "Save");

  function subject(code, place) {
    const onclick = () => {
      if (!ticked.delete(code)) ticked.add(code);
      draw();
    };
    const state = {
      role: "checkbox",
      "aria-checked": ticked.has(code),
      "data-key": `subject:${place}`,
      onclick,
    };
    const tick = el("span.tick", { "aria-hidden": true });
    return el(".answer", numbered(place, state, tick, line(index, code, shares.get(code))));
  }

  function draw() {
    refill(list, [...offered].map(subject));
    save.disabled = !ticked.size;
  }

  const add = (code) => {
    for (const set of [offered, ticked]) set.add(code);
    draw();
  };
  draw();
  return panel("Which subjects apply?", desk, list, otherClass(index, desk, add), el(".row", save));
}

const numbered = (place, attributes, ...content) =>
  place < DIGITS ? keyed(`${place + 1}`, "button", attributes, content) : el("button", attributes, content);

function line(index, code, likelihood) {
  const share = index.measured ? likelihood : undefined;
  const measure =
    share === undefined
      ? !index.ranks.has(code) && el("span.number", "new")
      : el("span.number", percent(share));
  return el("span.line", className(index, code), measure, meter(share ?? 0, index.hueOf(code)));
}

function panel(question, desk, ...content) {
  const { origin } = desk.queue.current.labelling;
  const withdraw = (text) => el("button.link", { onclick: () => desk.label([]) }, text);
  const source = {
    correction: withdraw("Withdraw the correction"),
    object: withdraw("Withdraw the label"),
    field: el("span.soft", "Labelled by its label field"),
  };
  return el("section.panel", el("header", el("h2", question), source[origin]), el(".padded.stack", content));
}

function otherClass(index, desk, give) {
  const choose = (code, input) => {
    if (desk.answer) return; // it is meant for the next document, which is not in sight yet
    input.value = "";
    input.blur(); // so that the keys work again
    give(code);
  };
  const topics = new Set(index.topics);
  const codes = () => index.codes.filter((code) => !topics.has(code)).concat(desk.startedIn(index));
  const name = async (typed) => (await ask("class-name", { index: index.name, typed })).code;
  const attributes = { label: "Another class", placeholder: "Another class, by name", "data-main": true };
  return el(".row", el("kbd", "/"), classBox(index, { ...attributes, codes, choose, name }));
}

// Review: one document at a time, the least confident first, corrected with a key press.

import { failureNotice } from "../api.js";
import { count, el, fill, isShortcut, percent, plural, refill } from "../dom.js";
import {
  choices,
  className,
  classPicker,
  marked,
  meter,
  notice,
  prose,
  suggestions,
  verdict,
} from "../parts.js";
import { Queue } from "./queue.js";

const QUEUES = [
  ["predicted", "Least confident"],
  ["unclassified", "Unclassified"],
  ["labelled", "Labelled"],
];
const EVERY_CLASS_UP_TO = 9;
const LIKELIEST = 5;
const UPCOMING = 5;

export function showReview(root, { index, params, change, signal }) {
  const [bar, trouble, stage, progress] = [
    el(".row.spread"),
    el(".trouble"),
    el(".stage"),
    el("p.hint", { role: "status" }),
  ];
  if (index.notes.length) root.append(el("p.hint", index.notes.join(" ")));
  // The picker is drawn once, or an answer that lands would wipe what is being typed in it.
  const picker = classPicker(index, "Class", "All", params.class ?? "", (code) => start({ class: code }));
  const queues = el("div");
  bar.append(queues, picker);
  root.append(bar, trouble, stage, progress);
  let queue, drawn, keys;

  function start(changes, step = true) {
    change(changes, step);
    const name = QUEUES.some(([value]) => value === params.queue) ? params.queue : "predicted";
    const started = new Queue(
      { index: index.name, queue: name, code: params.class || null },
      () => started === queue && draw(),
    );
    [queue, drawn] = [started, null];
    queue.go(0);
  }

  function draw() {
    const { counts, current, isComplete } = queue;
    const tabs = QUEUES.map(([value, text]) => [
      value,
      value === "predicted" && !index.measured ? "At random" : text,
      counts && el("small", count(counts[value])),
    ]);
    refill(
      queues,
      choices("Queue", tabs, queue.asked.queue, (name) => start({ queue: name })),
    );
    fill(trouble, queue.trouble && drawTrouble(queue));
    fill(progress, progressOf(index, queue));
    if (current || isComplete || queue.trouble) stage.removeAttribute("aria-busy");
    else stage.setAttribute("aria-busy", "true");
    // A write that lands for an earlier document must not wipe what is being typed for this one.
    const state = [current ?? isComplete, current?.card.stored, queue.done.length > 0];
    if (drawn && state.every((part, place) => part === drawn[place])) return;
    drawn = state;
    keys = new Map();
    refill(stage, current ? drawItem(index, queue, keys) : isComplete && drawEnd(index, queue, keys));
  }

  function onKey(event) {
    // A key held down would label a run of documents unseen.
    if (!isShortcut(event) || !keys.has(event.key) || (event.repeat && !"jk".includes(event.key))) return;
    event.preventDefault();
    keys.get(event.key).click();
  }

  addEventListener("keydown", onKey, { signal });
  addEventListener("beforeunload", (event) => queue.unsaved && event.preventDefault(), { signal });
  start({}, false);
}

/** A control that a key presses too. */
function keyed(keys, key, selector, attributes, ...content) {
  const control = el(selector, { "aria-keyshortcuts": key, ...attributes }, el("kbd", key), content);
  keys.set(key, control);
  return control;
}

function moves(queue, keys) {
  const button = (key, text, enabled, onclick) =>
    keyed(keys, key, "button", { disabled: !enabled, onclick, "data-key": key }, text);
  return [
    button("k", "Back", queue.position > 0, () => queue.go(queue.position - 1)),
    button("j", "Skip", Boolean(queue.current), () => queue.go(queue.position + 1)),
    button("u", "Undo", queue.done.length > 0, () => queue.undo()),
  ];
}

function drawItem(index, queue, keys) {
  const { card } = queue.current;
  const answers = index.method === "subjects" ? drawSubjects : drawAnswers;
  const explain = keyed(keys, "e", "a.button", { href: index.link("explain", { doc: card.id }) }, "Explain");
  const upcoming = queue.items
    .slice(queue.position + 1, queue.position + 1 + UPCOMING)
    .map(({ card: next }) => {
      const heading = marked(next.title.length ? next.title : next.text);
      return el(
        "li.row",
        el("bdi.upcoming", heading.length ? heading : next.id),
        verdict(index, next.stored),
      );
    });
  return [
    el(
      "article.panel",
      el("header", el(".row", verdict(index, card.stored), el("bdi.id", card.id)), explain),
      el(
        ".padded.document",
        { dir: "auto", tabindex: 0, "aria-live": "polite" },
        card.title.length > 0 && el("h2.large", marked(card.title)),
        card.text.length ? el("p", marked(card.text)) : el("p.soft", "This document has no text."),
      ),
    ),
    el(".stack.answers", answers(index, queue, keys), el(".row", moves(queue, keys))),
    upcoming.length > 0 && el("section.next", el("h3", "Up next"), el("ol", upcoming)),
  ];
}

function drawAnswers(index, queue, keys) {
  const { card, likeliest } = queue.current;
  const shares = new Map(likeliest);
  const offersAll = index.classes.length <= EVERY_CLASS_UP_TO;
  const candidates = [
    card.stored.primary,
    ...[...shares.keys()].slice(0, LIKELIEST),
    ...(offersAll ? index.classes : []),
  ];
  const codes = [...new Set(candidates.filter(Boolean))].slice(0, EVERY_CLASS_UP_TO);
  const further = new Set();
  const label = (code) => queue.label([code, ...further]);
  const answer = (code, place) => {
    const onchange = ({ target }) => (target.checked ? further.add(code) : further.delete(code));
    const share = shares.get(code) ?? 0;
    const line = [className(index, code), el("span.number", percent(share)), meter(share, index.hueOf(code))];
    return el(
      ".answer",
      keyed(
        keys,
        `${place + 1}`,
        "button",
        { onclick: () => label(code), "data-key": `answer:${place}` },
        el("span.line", line),
      ),
      el(
        "label",
        { title: "Give this class too, after the one you choose" },
        el("input", { type: "checkbox", "aria-label": `Also ${index.nameOf(code)}`, onchange }),
        "also",
      ),
    );
  };
  return el(
    "section.panel",
    el("header", el("h2", "Which class is right?"), withdrawal(queue)),
    el(".padded.stack", el("div", codes.map(answer)), otherClass(index, label)),
  );
}

const withdrawal = (queue) =>
  queue.current.card.stored.status === "labelled" &&
  el("button.link", { onclick: () => queue.label([]) }, "Withdraw the correction");

/** Subjects have no order, so each is ticked or not, and one key saves them all. */
function drawSubjects(index, queue, keys) {
  const { card, likeliest, labels } = queue.current;
  const shares = new Map(likeliest);
  const suggested = [...shares.keys()].filter((code) => card.stored.codes.includes(code));
  const ticked = new Set(labels.length ? labels : suggested);
  const offered = new Set([...shares.keys(), ...ticked]);
  const list = el("div");
  const onclick = () => queue.label([...offered].filter((code) => ticked.has(code)));
  const save = keyed(keys, "s", "button", { onclick, "data-key": "s" }, "Save");

  function subject(code, place) {
    const onclick = () => {
      if (!ticked.delete(code)) ticked.add(code);
      draw();
    };
    const state = { role: "checkbox", "aria-checked": ticked.has(code), "data-key": `subject:${place}`, onclick };
    const share = shares.has(code) && [
      el("span.number", percent(shares.get(code))),
      meter(shares.get(code), index.hueOf(code)),
    ];
    const content = [el("span.tick", { "aria-hidden": true }), el("span.line", className(index, code), share)];
    const hasKey = place < EVERY_CLASS_UP_TO;
    return el(".answer", hasKey ? keyed(keys, `${place + 1}`, "button", state, content) : el("button", state, content));
  }

  function draw() {
    refill(list, [...offered].map(subject));
    save.disabled = !ticked.size;
  }

  const add = (code, input) => {
    for (const set of [offered, ticked]) set.add(code);
    input.value = "";
    input.blur(); // so that the keys work again
    draw();
  };
  draw();
  return el(
    "section.panel",
    el("header", el("h2", "Which subjects apply?"), withdrawal(queue)),
    el(".padded.stack", list, otherClass(index, add), el(".row", save)),
  );
}

/** A name that fits one class is that class. A new one takes a second Enter, as it may be a slip. */
function otherClass(index, label) {
  const attributes = {
    maxlength: 256,
    placeholder: "Another class, then Enter",
    autocomplete: "off",
  };
  const input = el("input", { ...attributes, "aria-label": "Another class", "data-main": true });
  const remark = el("p.soft", { role: "status" });
  let warned;
  const onsubmit = (event) => {
    event.preventDefault();
    const typed = input.value.trim();
    if (!typed) return;
    const { exact, starting } = index.find(typed, index.classes);
    const fitting = exact.includes(typed) ? [typed] : exact.length ? exact : starting;
    fill(remark);
    if (fitting.length === 1) return label(fitting[0], input);
    if (exact.length) return fill(remark, `Several classes have that name. Type a code: ${exact.join(", ")}`);
    if (warned === typed) return label(typed, input);
    warned = typed;
    fill(remark, `The model has no class “${typed}”. Press Enter again to start one.`);
  };
  return el("form", { onsubmit }, el(".row", el("kbd", "/"), input), suggestions(index, input, index.classes), remark);
}

function drawEnd(index, queue, keys) {
  if (queue.items.length)
    return notice("That was the last one", "There is no more in this queue.", el(".row", moves(queue, keys)));
  const isBare = !queue.asked.code && Object.values(queue.counts).every((size) => !size);
  const why = isBare
    ? `No document has codes yet. Index some, or run ${index.command("backfill")}.`
    : "No document is in this queue.";
  return notice("Nothing to review", why);
}

function drawTrouble(queue) {
  const { failure, item } = queue.trouble;
  if (!item) return failureNotice(failure, () => queue.go(queue.position));
  const back = el("button.link", { onclick: () => queue.go(queue.items.indexOf(item)) }, "Go back to it");
  return el(
    "p.caution",
    { role: "alert" },
    el("b", `“${item.card.id}” was not saved. `),
    prose(failure.message),
    " ",
    back,
  );
}

function progressOf(index, { done, unsaved }) {
  if (unsaved) return "Saving…";
  const saved = done.length ? `${plural(done.length, "correction")} saved. ` : "";
  return prose(
    `${saved}Corrections outlast backfills, and ${index.command("train --index")} learns from them.`,
  );
}

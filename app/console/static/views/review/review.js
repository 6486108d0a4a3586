// Review: one document at a time, the most instructive first, corrected with a key press.

import { failureNotice } from "../../api.js";
import { count, el, fill, isShortcut, plural, refill } from "../../dom.js";
import { choices, marked, notice, prose, verdict } from "../../parts.js";
import { classPicker } from "../../picker.js";
import { drawAnswers, keyed } from "./answers.js";
import { deskOf } from "./desk.js";

const QUEUES = new Map([
  ["teaching", "Most to teach"],
  ["random", "At random"],
  ["predicted", "Least confident"],
  ["unclassified", "Unclassified"],
  ["labelled", "Labelled"],
]);
const UPCOMING = 5;
const NAMED_BY = 50; // characters
const TYPING_PAUSE = 1000; // milliseconds

export function showReview(root, { index, params, change, signal }) {
  const desk = deskOf(index.name);
  const [queues, filter, trouble, stage] = [el("div"), el("div"), el(".stack.trouble"), el(".stage")];
  const [moves, next, progress] = [el(".row"), el("section.next"), el("p.hint", { role: "status" })];
  if (index.notes.length) root.append(el("p.hint", index.notes.join(" ")));
  root.append(el(".row.spread", queues, filter), trouble, stage, progress);
  let drawn,
    filtered,
    isBrowsingMenu,
    troubles = [];

  function start(changes, step = true) {
    change(changes, step);
    const usual = index.measured ? "teaching" : "random"; // only a fair sample measures confidence
    desk.open(index.model, QUEUES.has(params.queue) ? params.queue : usual, params.class || null);
  }

  function draw() {
    if (signal.aborted) return;
    const { queue } = desk;
    const { counts, current, isComplete, failure } = queue;
    const tabs = [...QUEUES].map(([name, text]) => [
      name,
      text,
      counts && name in counts && el("small", count(counts[name])),
    ]);
    refill(
      queues,
      choices("Queue", tabs, queue.asked.queue, (name) => start({ queue: name })),
    );
    const others = [desk.notUndone, desk.newerModel, !current && failure];
    drawTroubles([...desk.unsaved.values(), ...others.filter(Boolean)]);
    drawFilter();
    fill(progress, progressOf(index, desk));
    if (current || isComplete || failure) stage.removeAttribute("aria-busy");
    else stage.setAttribute("aria-busy", "true");
    refill(moves, drawMoves(desk));
    fill(next, drawUpcoming(index, queue));
    // Nothing but a change to the document itself may wipe what is being typed for it.
    const state = JSON.stringify(current ? [current.card, current.labelling] : [isComplete, queue.asked]);
    if (state !== drawn) drawStage();
    drawn = state;
    for (const button of stage.querySelectorAll("[data-code]"))
      button.classList.toggle("given", desk.answer?.[0] === button.dataset.code);
  }

  function drawStage() {
    const { current, isComplete, position } = desk.queue;
    if (!current && isComplete) return refill(stage, drawEnd(index, desk.queue, moves));
    if (!current) return refill(stage, position > 0 && moves); // Back and Undo need not wait for a batch
    const focused = moves.contains(document.activeElement) && document.activeElement;
    const typed = stage.querySelector("[data-main]:focus")?.value;
    refill(stage, drawDocument(index, current), el(".stack.answers", drawAnswers(index, desk), moves), next);
    if (focused) focused.focus();
    // A quick reviewer types the next class while the last is being saved.
    if (typed !== undefined) Object.assign(stage.querySelector("[data-main]"), { value: typed }).focus();
    stage.firstChild.scrollIntoView({ block: "nearest" }); // on a phone, the answers lie below it
  }

  /** Only when they change, as a screen reader tells each anew. */
  function drawTroubles(now) {
    if (now.length === troubles.length && now.every((one, place) => one === troubles[place])) return;
    troubles = now;
    const drawOne = (one) => {
      if (one === desk.newerModel) return drawNewerModel();
      if (one.request) return drawUnsaved(index, desk, one);
      if (one.card) return caution(theirChange(index, desk, one), "Nothing was undone.");
      return failureNotice(one, () => desk.queue.go(desk.queue.position));
    };
    fill(trouble, now.map(drawOne));
  }

  /** Only when there is a new class, or an answer that lands would wipe what is being typed in it. */
  function drawFilter() {
    const started = desk.startedIn(index).sort();
    if (filtered === JSON.stringify(started)) return;
    filtered = JSON.stringify(started);
    const choose = (code) => {
      if (!isBrowsingMenu) document.activeElement.blur(); // so that the keys work again
      start({ class: code });
    };
    refill(
      filter,
      classPicker(index, "Class", "All", params.class ?? "", choose, [...index.codes, ...started]),
    );
  }

  function onKey(event) {
    // A key held down would label a run of documents unseen.
    const isHeld = event.repeat && !["j", "k"].includes(event.key);
    if (isHeld && event.key === "Enter" && root.contains(event.target)) event.preventDefault();
    if (isHeld || !isShortcut(event)) return;
    const control = [...stage.querySelectorAll("[aria-keyshortcuts]")].find(
      (one) => one.getAttribute("aria-keyshortcuts") === event.key,
    );
    if (!control) return;
    event.preventDefault();
    control.click();
  }

  /** So would the second half of a double click. */
  function onClick(event) {
    if (event.detail > 1 && event.target.closest("[data-code], [data-key=s], .link, .trouble"))
      event.stopPropagation();
  }

  keepTypingFromShortcuts(signal);
  addEventListener("keydown", onKey, { signal });
  filter.addEventListener("keydown", ({ key }) => (isBrowsingMenu = key !== "Enter"), { capture: true });
  filter.addEventListener("pointerdown", () => (isBrowsingMenu = false));
  root.addEventListener("click", onClick, { capture: true });
  desk.onChange = draw;
  start({}, false);
}

/** Between two documents there may be no box to type in, and the letters of a name must not run as keys. */
function keepTypingFromShortcuts(signal) {
  let until = 0;
  const onKey = (event) => {
    const { key, target, timeStamp } = event;
    const goesOn = timeStamp < until && key !== "/";
    if (goesOn && key.length === 1 && isShortcut(event)) event.preventDefault();
    const isTyping = goesOn || key === "/" || target.matches("[data-main]");
    until = isTyping && !["Enter", "Escape", "Tab"].includes(key) ? timeStamp + TYPING_PAUSE : 0;
  };
  addEventListener("keydown", onKey, { signal, capture: true });
  addEventListener("pointerdown", () => (until = 0), { signal });
}

function drawNewerModel() {
  const reopen = el("button", { onclick: () => dispatchEvent(new Event("hashchange")) }, "Show its classes");
  return caution("Another model has been attached.", "These classes and guesses are the old one’s.", reopen);
}

function drawMoves(desk) {
  const { queue } = desk;
  const button = (key, text, enabled, onclick) =>
    keyed(key, "button", { disabled: !enabled, onclick, "data-key": key }, text);
  return [
    button("k", "Back", queue.position > 0, () => queue.go(queue.position - 1)),
    button("j", "Skip", Boolean(queue.current), () => queue.go(queue.position + 1)),
    button("u", "Undo", desk.done.length > 0 || desk.answer, () => desk.undo()),
  ];
}

function drawDocument(index, { card, noted }) {
  const explain = keyed(
    "e",
    "a.button",
    { href: index.link("explain", { doc: card.id, within: card.index }) },
    "Explain",
  );
  return el(
    "article.panel",
    el("header", el(".row", verdict(index, card.stored), el("bdi.id", card.id)), explain),
    el(
      ".padded.document",
      { dir: "auto", tabindex: 0, "aria-live": "polite" },
      card.title.length > 0 && el("h2.large", marked(card.title)),
      card.text.length ? el("p", marked(card.text)) : el("p.soft", "This document has no text."),
    ),
    noted.map(([field, labels]) =>
      el(
        "p.padded.hint",
        "Its field ",
        el("code", field),
        ` says ${named(index, labels)}. Your answer outranks that.`,
      ),
    ),
  );
}

function drawUpcoming(index, queue) {
  const rows = queue.upcoming.slice(0, UPCOMING).map(({ card }) => {
    const heading = marked(card.title.length ? card.title : card.text);
    return el("li.row", el("bdi.upcoming", heading.length ? heading : card.id), verdict(index, card.stored));
  });
  return rows.length > 0 && [el("h3", "Up next"), el("ol", rows)];
}

function drawEnd(index, queue, moves) {
  if (queue.items.length) return notice("That was the last one", "There is no more in this queue.", moves);
  const isBare = !queue.asked.code && Object.values(queue.counts).every((size) => !size);
  const why = isBare
    ? `No document has codes yet. Index some, or run ${index.command("backfill")}.`
    : "No document is in this queue.";
  return notice("Nothing to review", why, moves);
}

const caution = (heading, text, ...buttons) =>
  el(".caution.row", { role: "alert" }, el("p.grow", el("b", heading), " ", text), el(".row", buttons));

const named = (index, labels) => labels.map((code) => `“${index.nameOf(code)}”`).join(", ");

/** By its first words if this page has had it, and else by its id. */
function documentLink(index, desk, { index: within, id, routing }) {
  const { title = [], text = [] } = desk.queue.find({ index: within, id, routing })?.card ?? {};
  const words = (title.length ? title : text).map(([piece]) => piece).join("");
  const shown = words.length > NAMED_BY ? `${words.slice(0, NAMED_BY)}…` : words || id;
  return el(
    "a.onward",
    { href: index.link("explain", { doc: id, within }), title: id },
    el("bdi", `“${shown}”`),
  );
}

function theirChange(index, desk, { card, labelling: { labels } }) {
  const link = documentLink(index, desk, card);
  return labels.length
    ? ["Someone else has labelled ", link, ` as ${named(index, labels)}.`]
    : ["Someone else has withdrawn the label of ", link, "."];
}

function drawUnsaved(index, desk, entry) {
  const { request, failure, clash } = entry;
  const button = (text, onclick) => el("button", { onclick }, text);
  const [retry, discard] = [() => desk.retry(entry), () => desk.discard(entry)];
  const link = documentLink(index, desk, request);
  const label = request.labels?.length ? `Your label ${named(index, request.labels)}` : "Your withdrawal";
  const what = request.restore ? "Your undo" : label;
  if (!clash) {
    const where = desk.isOnlyInPage(entry) ? "only while this page is open" : "in this browser";
    const isQuestion = failure.kind === "classmark_versions_exception";
    return caution(
      [link, failure.isUnsure ? " was not saved, or not fully." : " was not saved."],
      [prose(failure.message), ` ${what} is kept ${where}.`],
      isQuestion ? button("They set none: save", () => desk.allowRaising(entry)) : button("Try again", retry),
      button("Discard", discard),
      failure.isRefused && button("Leave it as it is", () => desk.abandon(entry)),
    );
  }
  if (request.digest !== clash.digest) {
    const show = button("Show it", () => desk.queue.show(clash));
    const heading = ["The text of ", link, " has changed."];
    return caution(heading, `${what} was not saved. Read it again.`, show, button("Dismiss", discard));
  }
  const keep = button("Keep theirs", () => desk.concede(entry));
  return caution(theirChange(index, desk, clash), `${what} was not saved.`, keep, button("Use mine", retry));
}

function progressOf(index, { done, pending, queue }) {
  if (pending) return "Saving…";
  const isFair = queue.asked.queue === "random" && !queue.asked.code;
  return [
    done.length > 0 && `${plural(done.length, "correction")} saved. `,
    isFair && "These documents are a fair sample, so their labels also measure a model. ",
    el("a.onward", { href: index.link("model") }, "Retrain with the labels"),
  ];
}

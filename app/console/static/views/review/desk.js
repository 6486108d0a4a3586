// A reviewer's work on one index: the queue, what can be undone, and what is not saved. It outlives the view.

import { ask } from "../../api.js";
import { Shelf } from "../../shelf.js";
import { keyOf, Queue } from "./queue.js";

/** An answer stays in sight so long, and a second press within that time is taken for a slip. */
const ANSWER_MILLISECONDS = 300;
const CLOSED = { message: "The page was closed meanwhile.", isUnsure: true };
const CLASHED = { message: "Its label or its text had changed since it was shown." };
const desks = new Map();

export function deskOf(name) {
  if (!desks.has(name)) desks.set(name, new Desk(name));
  return desks.get(name);
}

class Desk {
  queue = null;
  /** Saved corrections as { before, after }, the latest last. */
  done = [];
  /** By document: the `request` that was not saved, with its `failure`, or the item that it met as `clash`. */
  unsaved = new Map();
  /** The item that the latest undo met, if someone else had changed it. */
  notUndone = null;
  /** By document: what has been ticked for it, and not saved yet. */
  ticks = new Map();
  /** The labels that the current document has just been given. */
  answer = null;
  /** The id of the model that someone has attached since the queue was opened. */
  newerModel = null;
  pending = 0;
  onChange = () => {};
  #model = null;
  #started = [];
  #sending = null;
  #turns = Promise.resolve();
  /** What is not saved, without the document's text. A browser's tabs share it. */
  #shelf;
  #mayRaise = false;

  constructor(name) {
    this.name = name;
    this.#shelf = new Shelf(`classmark:unsaved:${JSON.stringify(name)}`);
    this.#shelf.follow(() => this.#readKept());
    this.#readKept();
    addEventListener("pagehide", () => this.#sending && this.#keep(this.#sending, CLOSED));
  }

  /** The classes that people have given and the model does not know, this reviewer's latest first. */
  startedIn(index) {
    const own = this.done.flatMap(({ after }) => after.labelling.labels).reverse();
    const started = new Set(this.#started);
    return [...new Set([...own.filter((code) => started.has(code)), ...started])].filter(
      (it) => !index.ranks.has(it),
    );
  }

  /** Go on where the reviewer left off, unless the queue or the model is another. */
  open(model, queue, code) {
    const { asked } = this.queue ?? {};
    if (model !== this.#model || asked.queue !== queue || asked.code !== code) {
      [this.#model, this.notUndone, this.newerModel] = [model, null, null];
      this.queue = new Queue({ index: this.name, queue, code }, (batch) => {
        if (batch) this.#learnFrom(batch);
        this.onChange();
      });
    }
    this.queue.resume();
  }

  /** The queue moves on only once the labels are saved. No labels withdraws a correction. */
  label(labels) {
    if (this.answer) return;
    const { queue } = this;
    const before = queue.current;
    const { index, id, routing } = before.card;
    // A save that seemed to fail may have landed. With the same stamp, it is not taken for someone else's.
    const stamp = this.unsaved.get(keyOf(before.card))?.request.stamp ?? newStamp();
    const isFair = queue.asked.queue === "random" && !queue.asked.code;
    const drawn = before.labelling.origin ? before.labelling.drawn : isFair ? "random" : "chosen";
    const request = {
      index,
      id,
      routing,
      labels,
      stamp,
      drawn,
      seen: before.labelling,
      digest: before.digest,
    };
    this.answer = labels;
    this.#inTurn(async () => {
      const shown = new Promise((resolve) => setTimeout(resolve, ANSWER_MILLISECONDS));
      await this.#save(request, shown, before);
      this.answer = null;
    });
  }

  /** The step stays among those done until the cluster has answered. */
  undo() {
    this.#inTurn(async () => {
      const { before, after } = this.done.at(-1) ?? {};
      if (!before) return;
      const { index, id, routing } = before.card;
      this.queue.show(before);
      const request = { index, id, routing, restore: before.labelling, seen: after.labelling };
      if (!(await this.#send(request))) this.queue.update(after);
    });
  }

  /** After a clash, this overrules what the reviewer has now been told of. */
  retry(entry) {
    const { request, clash } = entry;
    this.#inTurn(async () => {
      if (this.unsaved.get(keyOf(request)) !== entry) return;
      await this.#save(clash ? { ...request, seen: clash.labelling } : request);
    });
  }

  /** For an index on which a label must raise a document's version. It holds until the page is closed. */
  allowRaising(entry) {
    this.#mayRaise = true;
    this.retry(entry);
  }

  /** A save that broke off may have landed in part, so giving it up takes the cluster too. */
  discard({ request, failure }) {
    this.#inTurn(async () => {
      try {
        if (failure.isUnsure) await this.#ask("take-back", request);
      } catch ({ message, status }) {
        const isRefused = !isUnsure(status);
        const why = isRefused ? message : "It can be tried again, or discarded, once the cluster answers.";
        return this.#keep(request, { message: `It was not taken back. ${why}`, isUnsure: true, isRefused });
      }
      this.#forget(request);
    });
  }

  /** For one that the cluster refuses to take back. The document stays as it is. */
  abandon({ request }) {
    this.#inTurn(() => this.#forget(request));
  }

  isOnlyInPage({ request }) {
    return this.#shelf.isOnlyInPage(keyOf(request));
  }

  concede(entry) {
    this.discard(entry);
    this.queue.leave(entry.request);
  }

  /** One at a time, so that an undo cannot overtake what it undoes. */
  #inTurn(work) {
    this.pending += 1;
    this.notUndone = null;
    this.#turns = this.#turns
      .then(work)
      .catch(reportError)
      .then(() => {
        this.pending -= 1;
        this.onChange();
      });
    this.onChange();
  }

  async #save(request, shown, before) {
    const reply = await this.#send(request, shown);
    if (!reply || request.restore || this.unsaved.has(keyOf(request))) return;
    const { item, clash, given } = reply;
    this.ticks.delete(keyOf(request));
    // What is there after a withdrawal is not this reviewer's to undo, if it is already someone's correction.
    if (!clash && (given.origin || item.labelling.origin !== "correction")) {
      const after = { ...item, labelling: given.origin ? given : item.labelling };
      this.done.push({ before: before ?? { ...item, labelling: request.seen }, after });
    }
    this.queue.leave(request);
  }

  /** The reply, once `shown` is over. Null if there is none. */
  async #send(request, shown) {
    const ahead = this.queue.upcoming.map(({ card }) => card.id).slice(0, 100);
    this.#sending = request;
    const reply = await this.#ask("correct", { ...request, ahead }).catch(({ message, status, kind }) => {
      const wasUnsure = this.unsaved.get(keyOf(request))?.failure.isUnsure;
      this.#keep(request, { message, kind, isUnsure: wasUnsure || isUnsure(status) });
      return null;
    });
    this.#sending = null;
    if (reply && !reply.clash) this.#forget(request);
    await shown;
    if (!reply) return null;
    const { item, clash, given, taken } = reply;
    this.#learnFrom(reply);
    if (request.restore) this.done = this.done.filter((step) => !isUndoneBy(request, step));
    const agrees = isSame(item.labelling.labels, given.labels);
    if (clash && (request.restore || agrees)) this.#forget(request);
    else if (clash) this.#keep(request, CLASHED, item);
    if (clash && request.restore) this.notUndone = item;
    this.queue.update(item);
    this.queue.passOver(request.index, taken);
    return reply;
  }

  #learnFrom({ started, model }) {
    this.#started = started ?? this.#started;
    this.newerModel = model === this.#model ? null : model;
  }

  #ask(name, request) {
    return ask(name, {
      ...request,
      index: this.name,
      within: request.index,
      may_raise_version: this.#mayRaise,
    });
  }

  #keep(request, failure, clash) {
    this.unsaved.set(keyOf(request), { request, failure, clash });
    this.#shelf.set(keyOf(request), { request, failure });
  }

  #forget(request) {
    this.unsaved.delete(keyOf(request));
    this.#shelf.delete(keyOf(request));
  }

  #readKept() {
    const withClash = (entry) => ({ ...entry, clash: this.unsaved.get(keyOf(entry.request))?.clash });
    this.unsaved = new Map(this.#shelf.all().map((entry) => [keyOf(entry.request), withClash(entry)]));
    this.onChange();
  }
}

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

const isUndoneBy = ({ restore, seen, ...card }, { before, after }) =>
  keyOf(before.card) === keyOf(card) && isSame([before.labelling, after.labelling], [restore, seen]);

/** Whether a request that failed with this status may have been carried out all the same. */
const isUnsure = (status) => status === 0 || status >= 500;

const newStamp = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

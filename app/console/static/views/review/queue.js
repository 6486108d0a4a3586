// A review queue: the documents fetched, and the place in them.

import { ask } from "../../api.js";

const FETCH_AHEAD = 4;

export const keyOf = ({ index, id, routing }) => JSON.stringify([index, id, routing ?? null]);

export class Queue {
  items = [];
  position = 0;
  counts = null;
  isComplete = false;
  /** Why the last batch did not come. */
  failure = null;
  #fetching = false;
  #changes = 0;

  /** `onChange` is given the batch, if one has come. */
  constructor(asked, onChange) {
    this.asked = asked;
    this.onChange = onChange;
  }

  get current() {
    return this.items[this.position];
  }

  get upcoming() {
    return this.items.slice(this.position + 1);
  }

  go(position) {
    this.position = Math.max(0, Math.min(position, this.items.length));
    if (this.position + FETCH_AHEAD >= this.items.length) this.#fetch();
    this.onChange();
  }

  /** After a time away, there may be more documents. */
  resume() {
    this.isComplete = false;
    this.go(this.position);
  }

  find(card) {
    return this.items[this.#placeOf({ card })];
  }

  isAt(card) {
    return Boolean(this.current) && keyOf(this.current.card) === keyOf(card);
  }

  /** Move on, unless the reviewer has already. */
  leave(card) {
    if (this.isAt(card)) this.go(this.position + 1);
  }

  /** Go to a document, which may be of another queue. */
  show(item) {
    if (this.#placeOf(item) < 0) this.items.splice(this.position, 0, item);
    this.update(item);
    this.go(this.#placeOf(item));
  }

  /** Take a newer state of a document. */
  update(item) {
    const place = this.#placeOf(item);
    if (place < 0) return;
    if (this.counts) {
      this.counts[queueOf(this.items[place])] -= 1;
      this.counts[queueOf(item)] += 1;
    }
    this.#changes += 1;
    this.items[place] = item;
  }

  /** Leave out upcoming documents that someone else has labelled. */
  passOver(index, ids) {
    const isTaken = ({ card, labelling }) =>
      !labelling.origin && card.index === index && ids.includes(card.id);
    this.items = this.items.filter((item, place) => place <= this.position || !isTaken(item));
  }

  #placeOf(item) {
    return this.items.findIndex(({ card }) => keyOf(card) === keyOf(item.card));
  }

  async #fetch() {
    if (this.#fetching || this.isComplete) return;
    const changes = this.#changes;
    [this.#fetching, this.failure] = [true, null];
    let batch;
    try {
      const byIndex = [...Map.groupBy(this.items, ({ card }) => card.index)];
      const seen = Object.fromEntries(
        byIndex.map(([index, some]) => [index, some.map(({ card }) => card.id)]),
      );
      batch = await ask("queue", { ...this.asked, seen });
      const usable = batch.items.filter(({ card }) => card.stored);
      this.items.push(...usable.filter((item) => this.#placeOf(item) < 0));
      this.isComplete = !usable.length;
      // Counts that crossed a save may or may not include it.
      if (!this.counts || changes === this.#changes) this.counts = batch.counts;
    } catch (failure) {
      this.failure = failure;
    }
    this.#fetching = false;
    this.onChange(batch);
  }
}

function queueOf({ card }) {
  const status = card.stored?.status;
  return status === "labelled" || status === "unclassified" ? status : "predicted";
}

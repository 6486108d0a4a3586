// The open index and its model's classes. Codes are users' text, so they are keys of Maps, never of objects.

import { addressOf } from "./address.js";

const GOLDEN_ANGLE = 137.508;
const FEW = 12; // so few classes share the circle of hues evenly
const GAP = /[\s_-]+/g;

const folded = (text) => text.normalize("NFKC").toLowerCase().trim().replace(GAP, " ");

export class AttachedIndex {
  #spellings = new Map();

  constructor(described) {
    Object.assign(this, described);
    this.parents = new Map(Object.entries(described.parents).map(([code, some]) => [code, [some].flat()]));
    this.names = new Map(Object.entries(described.names));
    this.codes = [...new Set([...this.classes, ...[...this.parents.values()].flat(), ...this.topics])];
    // By code, since the model's own order changes when it is retrained, and the colours would with it.
    this.ranks = new Map(this.codes.toSorted().map((code, rank) => [code, rank]));
  }

  nameOf(code) {
    return this.names.get(code) ?? code;
  }

  /**
   * The classes whose name or code holds the text: an exact one first, then those that begin with it.
   * People see names, so a code is exact only if no name is.
   */
  find(text, codes = this.codes) {
    const wanted = folded(text);
    const [named, coded, starting, holding] = [[], [], [], []];
    for (const code of codes) {
      const [name, own] = this.#spellingsOf(code);
      if (!name.includes(wanted) && !own.includes(wanted)) continue;
      if (name === wanted) named.push(code);
      else if (own === wanted) coded.push(code);
      // By length, which puts the shortest first with no sorting.
      else if (name.startsWith(wanted) || own.startsWith(wanted)) (starting[name.length] ??= []).push(code);
      else holding.push(code);
    }
    const [exact, near] = named.length ? [named, coded] : [coded, []];
    return { exact, starting: near.concat(starting.flat()), holding };
  }

  #spellingsOf(code) {
    let spellings = this.#spellings.get(code);
    if (!spellings) this.#spellings.set(code, (spellings = [folded(this.nameOf(code)), folded(code)]));
    return spellings;
  }

  /** Null for a code that the model does not know. */
  hueOf(code) {
    const step = this.ranks.size <= FEW ? 360 / this.ranks.size : GOLDEN_ANGLE;
    return this.ranks.has(code) ? Math.round(180 + this.ranks.get(code) * step) % 360 : null;
  }

  /** A command about this index, for `prose`. The name is quoted if a shell would make more of it. */
  command(verb) {
    const name = /^[\w.-]+$/.test(this.name) ? this.name : `'${this.name.replaceAll("'", "'\\''")}'`;
    return `\`classmark ${verb} ${name}\``;
  }

  link(view, params = {}) {
    return addressOf(view, { index: this.name, ...params });
  }
}

// The open index and its model's classes. Codes are users' text, so they are keys of Maps, never of objects.

import { addressOf } from "./address.js";

const GOLDEN_ANGLE = 137.508; // neighbours, which are the most alike, get the most different hues

export class AttachedIndex {
  constructor(described) {
    Object.assign(this, described);
    this.parents = new Map(Object.entries(described.parents));
    this.names = new Map(Object.entries(described.names));
    this.codes = [...new Set([...this.classes, ...this.parents.values(), ...this.topics])];
    this.ranks = new Map(this.codes.map((code, rank) => [code, rank]));
  }

  nameOf(code) {
    return this.names.get(code) ?? code;
  }

  /** Null for a code that the model does not know. */
  hueOf(code) {
    return this.ranks.has(code) ? Math.round(180 + this.ranks.get(code) * GOLDEN_ANGLE) % 360 : null;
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

// What people type. Each keystroke is stored in the browser, and a draft is never replaced, only joined by
// another. It goes when someone answers a question, or in `sessionStorage` when the tab is closed.

import { el, moment, refill } from "./dom.js";
import { confirmed, menu } from "./parts.js";
import { Shelf } from "./shelf.js";

const LONGEST_NAME = 40;

export class Drafts {
  #id = null;
  #borrowed = null;
  #view;
  #shelf;
  #settings;

  /**
   * The drafts of the view called `kind`, in the `storage` of that name. A draft's `content` has the view's
   * own URL parameters. `starts` are the menu's other entries, as [text, parameters]; `unedited` names what
   * is shown until it is a draft; and `show(content)` is called when another tab edits the open one.
   */
  constructor(view, settings) {
    [this.#view, this.#settings] = [view, settings];
    this.#shelf = new Shelf(`classmark:${settings.kind}:`, settings.storage);
    this.node = el(".drafts");
    this.#shelf.follow((id) => {
      const edited = id === this.#id && this.#shelf.get(id);
      if (edited) settings.show(edited.content);
      this.draw();
    }, view.signal);
  }

  /**
   * The content of the draft that the URL names or, unless the URL `bringsOwn`, of the index's latest.
   * One that came along from another index gives way to this one's own, unless it was picked to `copy`.
   */
  resume(bringsOwn) {
    const { index, params, change } = this.#view;
    const all = this.#all();
    const named = all.find((one) => one.id === params.draft);
    const latest = bringsOwn ? undefined : all.find((one) => one.index === index.name);
    const cameAlong = named && named.index !== index.name && !params.copy;
    const found = params.draft && !cameAlong ? named : (latest ?? named);
    this.isAbsent = Boolean(params.draft && !found && !bringsOwn);
    // Editing copies the draft of another index, as it does the one in another person's link.
    this.#borrowed = found && found.index !== index.name ? found : null;
    this.#id = (!this.#borrowed && found?.id) || null;
    change({ draft: found?.id });
    return found?.content;
  }

  /** Store the open draft, which begins with the first edit. The menu shows `name`, or its file's. */
  save(content, name) {
    const isNew = !this.#id;
    this.#id ??= newId();
    this.#store(this.#id, content, name);
    this.isAbsent = false;
    if (isNew) this.#view.change({ draft: this.#id, copy: null });
    if (isNew || this.#shelf.isOnlyInPage(this.#id)) this.draw();
  }

  /** Open `content` as a further draft. */
  add(content, file) {
    const id = newId();
    this.#store(id, content, null, file);
    this.#open({ draft: id });
  }

  /** Something else is shown now, so the next edit begins another draft. */
  leave() {
    this.#id = this.#borrowed = null;
    this.draw();
  }

  draw() {
    const { starts, unedited } = this.#settings;
    const { index } = this.#view;
    const all = this.#all();
    if (!all.some(({ id }) => id === this.#id)) this.#id = null; // discarded in another tab
    const entries = [
      ...(this.#id ? [] : [[this.#borrowed ? `A copy of ${this.#label(this.#borrowed)}` : unedited(), null]]),
      ...all.map((one) => [this.#label(one), { draft: one.id, copy: one.index !== index.name }]),
      ...starts.filter(([text]) => this.#id || text !== unedited()),
    ];
    const chosen = this.#id ? all.findIndex((one) => one.id === this.#id) : 0;
    const options = entries.map(([text], place) => [place, text]);
    const discard =
      this.#id && el("button.link", { "data-key": "discard", onclick: () => this.#discard() }, "Discard");
    const warning = this.#shelf.isOnlyInPage(this.#id)
      ? "The browser cannot store this draft, so it lasts only while this page is open. Discard others to make room."
      : this.isAbsent && "The draft in this link is not in this browser. A long one must be sent as a file.";
    refill(
      this.node,
      entries.length > 1 &&
        el(
          ".row",
          menu("Draft", options, chosen, (place) => this.#open(entries[place][1])),
          discard,
        ),
      warning && el("p.caution", { role: "status" }, warning),
    );
  }

  #label({ file, name, index, time }) {
    return [file ?? name, moment(time), index !== this.#view.index.name && index].filter(Boolean).join(" · ");
  }

  #open(params) {
    if (params) location.hash = this.#view.index.link(this.#settings.kind, params);
  }

  async #discard() {
    if (!(await confirmed("Discard this draft?", "It is removed from this browser.", "Discard"))) return;
    this.#shelf.delete(this.#id);
    location.replace(this.#view.index.link(this.#settings.kind));
  }

  #store(id, content, name, file = this.#shelf.get(id)?.file) {
    const named = name?.trim().slice(0, LONGEST_NAME) || "Untitled";
    this.#shelf.set(id, { id, index: this.#view.index.name, time: Date.now(), name: named, file, content });
  }

  /** The latest first. */
  #all() {
    return this.#shelf.all().sort((a, b) => b.time - a.time);
  }
}

const newId = () => Math.random().toString(36).slice(2, 10);

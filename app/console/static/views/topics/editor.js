// The rule editor: a text area with line numbers, and a mistake shown at its line and column.

import { el, fill } from "../../dom.js";
import { prose } from "../../parts.js";

const PLACE = /^Rules, line (\d+), column (\d+): (.*)/s;

export class Editor {
  constructor(text) {
    const attributes = {
      wrap: "off",
      spellcheck: "false",
      autocapitalize: "off",
      "aria-label": "Rule file",
      "data-main": true,
    };
    this.area = el("textarea", { ...attributes, "aria-describedby": "mistake" });
    this.numbers = el(".numbers", { "aria-hidden": true });
    this.mistake = el("div", { id: "mistake", role: "alert" });
    this.node = el("div", el(".editor", this.numbers, this.area), this.mistake);
    this.area.addEventListener("scroll", () => (this.numbers.scrollTop = this.area.scrollTop));
    this.area.addEventListener("input", () => this.#number());
    this.area.addEventListener("keydown", (event) => this.#keepIndent(event));
    this.text = text;
  }

  get text() {
    return this.area.value;
  }

  set text(text) {
    this.area.value = text;
    this.#number();
  }

  /** Show what is wrong with the rules, or with null that nothing is. */
  report(message) {
    this.area.setAttribute("aria-invalid", Boolean(message));
    const place = message?.match(PLACE);
    if (!place) return fill(this.mistake, message && el("p.mistake", prose(message)));
    const [line, column] = place.slice(1, 3).map(Number);
    const lines = this.text.split("\n");
    const characters = [...(lines[line - 1] ?? "")]; // columns count code points
    const [before, after] = [characters.slice(0, column - 1), characters.slice(column)].map((part) =>
      part.join(""),
    );
    const offset = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, before.length);
    const onclick = () => {
      this.area.focus();
      this.area.setSelectionRange(offset, offset);
    };
    const where = el("button.link", { onclick }, `Line ${line}, column ${column}`);
    const excerpt = el(
      "pre",
      before.slice(-40).trimStart(),
      el("mark", characters[column - 1] ?? " "),
      after.slice(0, 20),
    );
    fill(this.mistake, el(".mistake", el("p", where, ": ", place[3]), excerpt));
  }

  #number() {
    fill(
      this.numbers,
      this.text
        .split("\n")
        .map((_, line) => line + 1)
        .join("\n"),
    );
  }

  #keepIndent(event) {
    if (event.key !== "Enter" || event.isComposing) return;
    const line = this.text.slice(0, this.area.selectionStart).split("\n").at(-1);
    const indent = line.match(/^ */)[0] + (line.endsWith(":") ? "  " : "");
    // The only way to insert text that the browser's own undo knows of.
    if (document.execCommand("insertText", false, `\n${indent}`)) event.preventDefault();
  }
}

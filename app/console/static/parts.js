// What several views show.

import { el, percent } from "./dom.js";

/** Attributes that give an element a class's colour, or grey. */
export const tint = (hue) => ({ "--hue": hue ?? 0, "--chroma": hue === null ? 0 : 1 });

export function chip(index, code, note = null, hue = index.hueOf(code)) {
  const attributes = { href: index.link("classes", { class: code }), title: code, ...tint(hue) };
  return el("a.chip", attributes, el("bdi", index.nameOf(code)), note && el("small", note));
}

/** A class's name after its colour. */
export function className(index, code, hue = index.hueOf(code)) {
  return el("span.class-name", { title: code, ...tint(hue) }, el("bdi", index.nameOf(code)));
}

export const meter = (share, hue) =>
  el("span.meter", { "--share": share, "aria-hidden": true, ...(hue !== undefined && tint(hue)) });

export const figure = (label, value, ...below) => el(".figure", el("h3", label), el("strong", value), below);

/** Text in which `commands` are set as code. */
export const prose = (text) => text.split("`").map((piece, place) => (place % 2 ? el("code", piece) : piece));

export const notice = (heading, text, ...more) =>
  el(".notice", el("h2", heading), el("p", prose(text)), more);

export const marked = (spans) => spans.map(([text, number]) => (number === null ? text : el("mark", text)));

/** Ask before something is lost. True if the button named `verb` was pressed. */
export function confirmed(heading, text, verb) {
  const buttons = [el("button", { autofocus: true }, "Cancel"), el("button.primary", { value: "yes" }, verb)];
  const form = el(
    "form.stack",
    { method: "dialog" },
    el("h2", heading),
    el("p.soft", prose(text)),
    el(".row.end", buttons),
  );
  const dialog = el("dialog", { "aria-label": heading }, form);
  document.getElementById("view").append(dialog); // so it goes with the view that asked
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}

/** Buttons of which one is pressed. `options` are [value, ...content]. */
export function choices(label, options, chosen, choose) {
  const group = el(".choices", { role: "group", "aria-label": label });
  for (const [value, ...content] of options) {
    const onclick = () => {
      for (const other of group.children) other.setAttribute("aria-pressed", other === button);
      choose(value);
    };
    const attributes = {
      type: "button",
      "aria-pressed": value === chosen,
      "data-key": `${label}:${value}`,
      onclick,
    };
    const button = el("button", attributes, content);
    group.append(button);
  }
  return group;
}

/** A labelled drop-down list. `options` are [value, text]. */
export function menu(label, options, chosen, choose) {
  const items = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  const attributes = {
    "aria-label": label,
    "data-key": label,
    onchange: (event) => choose(event.target.value),
  };
  return el("label.menu", el("span", label), el("select", attributes, items));
}

/** A document's class, and how it came by it. */
export function verdict(index, stored) {
  if (!stored?.primary) return el("span.tag", stored ? "unclassified" : "no codes yet");
  const note = stored.status === "labelled" ? "labelled" : index.measured && percent(stored.confidence);
  return [
    chip(index, stored.primary, note),
    stored.secondary && chip(index, stored.secondary),
  ];
}

export function documentCard(index, card, flag = null) {
  const id = el("bdi.id", card.id);
  const heading = card.title.length ? marked(card.title) : id;
  const address = index.link("explain", { doc: card.id, within: card.index !== index.name && card.index });
  const link = { href: address, title: "Explain this document", dir: "auto" };
  return el(
    "li.card",
    el(".row.spread", el("a.card-title", link, heading), flag),
    card.text.length > 0 && el("p.excerpt", { dir: "auto" }, marked(card.text)),
    el(".row", verdict(index, card.stored), card.title.length > 0 && id),
  );
}

export const noDocuments = (index) =>
  notice("No documents yet", `Send some through the gateway, or load files with ${index.command("ingest")}.`);

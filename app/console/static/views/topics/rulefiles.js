// Rule files on the user's disk. The gateway decodes them, so that they read as they do in the commands.

import { ask } from "../../api.js";
import { el, fill } from "../../dom.js";
import { menu, prose } from "../../parts.js";

const MOST_BYTES = 4_000_000;
const ENCODINGS = [
  ["", "Choose…"],
  ["cp1252", "Western European (cp1252, Latin-1)"],
  ["cp1250", "Central European (cp1250)"],
  ["cp1251", "Cyrillic (cp1251)"],
  ["cp1253", "Greek (cp1253)"],
  ["cp1254", "Turkish (cp1254)"],
  ["cp1255", "Hebrew (cp1255)"],
  ["cp1256", "Arabic (cp1256)"],
  ["gb18030", "Simplified Chinese (gb18030)"],
  ["cp950", "Traditional Chinese (cp950)"],
  ["cp932", "Japanese (cp932)"],
  ["cp949", "Korean (cp949)"],
];

/** A `button` that calls `take(text, name)`, and a `node` in which a file that cannot be read is reported. */
export function fileOpener({ index, signal }, take) {
  const node = el(".opener", { role: "status" });
  const report = (message, ...more) => fill(node, el(".caution.stack", el("p", prose(message)), more));

  async function read(name, content, encoding) {
    const answer = await ask("rule-file", { index: index.name, name, content, encoding }, signal).catch(
      (failure) => failure,
    );
    if (signal.aborted) return;
    if (!(answer instanceof Error)) return take(answer.text, name);
    const again = (chosen) => read(name, content, chosen || null);
    report(answer.message, answer.status === 400 && menu("Encoding", ENCODINGS, encoding ?? "", again));
  }

  const onchange = () => {
    const [file] = input.files;
    input.value = "";
    if (file.size > MOST_BYTES)
      return report("This file is too long to edit here. Try it with `classmark match --rules`.");
    const reader = new FileReader();
    reader.onload = () => read(file.name, reader.result.split(",")[1] ?? "", null);
    reader.onerror = () => report(`The browser could not read ${file.name}. Choose it again.`);
    reader.readAsDataURL(file);
  };
  const input = el("input", { type: "file", accept: ".yaml,.yml,.txt", hidden: true, onchange });
  return { node, button: [el("button", { onclick: () => input.click() }, "Open…"), input] };
}

export function download(text) {
  // The mark makes the commands read it as UTF-8, whichever --encoding their data needs.
  const mark = /[^\0-\x7f]/.test(text) ? "\ufeff" : "";
  const href = URL.createObjectURL(new Blob([mark, text], { type: "application/yaml" }));
  el("a", { href, download: "rules.yaml" }).click();
  URL.revokeObjectURL(href);
}

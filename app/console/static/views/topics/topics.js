// Topics: write rules, and see what one matches beside what a learned class matches.

import { ask, loader } from "../../api.js";
import { count, el, onPause, refill } from "../../dom.js";
import { Drafts } from "../../drafts.js";
import { menu, prose } from "../../parts.js";
import { Editor } from "./editor.js";
import { download, fileOpener } from "./rulefiles.js";
import { drawTrial } from "./trial.js";

const SIZES = [500, 2000, 10_000];
const SYNTAX = [
  ["hotel OR lodge", "either word, in any letter case"],
  ["hotel AND NOT timeshare", "with brackets as needed"],
  [`'"costa rica"'`, "a phrase, in a rule in single quotes"],
  ["lodg*  travel~", "a prefix; any form of a word"],
  ["beach NEAR/5 hotel", "within five words"],
  ["title:hotel", "in one field"],
  ["topic:name  class:code", "another topic; a learned class"],
];
const TOPIC = /^( +)([^\s#][^:\n]*):/m;
const ATTACHED = "The attached model’s rules";
const UNSHOWN = {
  withheld: "The attached model has rules. Seeing them takes read access to the index `.classmark`.",
  long: "The attached model’s rules are too long to edit here. `classmark inspect --rules` prints them.",
};

export async function showTopics(root, view) {
  const { index, params, change, signal } = view;
  root.setAttribute("aria-busy", "true");
  // No failure may keep someone from their draft. Trying it will report what is wrong.
  const attached = await ask("rules", { index: index.name }, signal).catch(() => ({}));
  const drafts = new Drafts(view, {
    kind: "topics",
    storage: "localStorage",
    starts: [
      ...(attached.text ? [[ATTACHED, { start: "model" }]] : []),
      ["Start a new draft", { start: "new" }],
    ],
    unedited: () => (params.start === "model" ? ATTACHED : "Not edited yet"),
    show: ({ rules }) => {
      editor.text = rules;
      tryRules();
    },
  });
  const editor = new Editor(await firstText(view, drafts, attached.text));
  if (signal.aborted) return;
  root.removeAttribute("aria-busy");
  const inModel = new Set(topicsOf(attached.text ?? ""));
  editor.area.addEventListener("input", () => {
    params.start = null;
    const names = topicsOf(editor.text);
    drafts.save({ rules: editor.text }, names.find((name) => !inModel.has(name)) ?? names[0]);
  });
  const among = el("input", {
    type: "search",
    value: params.among,
    maxlength: 10_000,
    placeholder: "All documents",
  });
  const results = el(".stack");
  const load = loader(results, view, ({ kind, message }) => {
    if (kind !== "classmark_request_exception") return false;
    editor.report(message);
    results.classList.add("outdated");
    return true;
  });

  /** Any change but a turn of `pages` starts each group at its first page. */
  function tryRules(changes = {}, pages = {}) {
    change({ rules: params.start ? null : editor.text, among: among.value, ...changes });
    drafts.draw();
    const body = {
      rules: editor.text,
      among: among.value,
      topic: params.topic,
      code: params.class || null,
      size: size(),
      pages,
    };
    load("try", body, (tried) => {
      editor.report(null);
      results.classList.remove("outdated");
      refill(results, drawTrial(view, tried, tryRules));
    });
  }

  const size = () => SIZES.find((known) => known === Number(params.size)) ?? SIZES[1];
  const sizes = menu(
    "Sample",
    SIZES.map((known) => [known, count(known)]),
    size(),
    (chosen) => tryRules({ size: chosen }),
  );
  const opener = fileOpener(view, (rules, name) => drafts.add({ rules }, name));
  const actions = el(
    ".row",
    opener.button,
    el("button.primary", { onclick: () => download(editor.text) }, "Export rules.yaml"),
  );
  const syntax = el(
    "dl.syntax",
    SYNTAX.map(([rule, meaning]) => [el("dt", el("code", rule)), el("dd", meaning)]),
  );
  const side = el(
    "section.panel",
    el("header", el("h2", "Rule file"), actions),
    el(
      ".padded.stack",
      drafts.node,
      opener.node,
      UNSHOWN[attached.state] && el("p.hint", prose(UNSHOWN[attached.state])),
    ),
    editor.node,
    el(".padded.row", el("label.menu.grow", el("span", "Among"), among), sizes),
    el("details.padded", { open: !params.draft }, el("summary", "Syntax"), syntax),
  );
  root.append(el(".split.even", side, results));
  for (const field of [editor.area, among]) onPause(field, signal, 300, () => tryRules());
  tryRules();
}

/** A draft or a link's rules, or else the attached model's. With a new topic, if one is asked for. */
async function firstText({ index, params }, drafts, attached) {
  const isForClass = params.class && !(params.rules || params.start || params.draft); // "Write a rule"
  const isNew = isForClass || params.start === "new";
  const given = drafts.resume(params.rules || params.start)?.rules ?? params.rules;
  params.start = given === undefined && attached && !isNew ? "model" : null;
  const text = given ?? attached;
  if (text !== undefined && !isNew) return text;
  return withTopic(text ?? "", await exampleRule(index, params.class));
}

/** The new topic comes first, indented as the others are. */
function withTopic(text, rule) {
  let name = "my-topic";
  for (let number = 2; topicsOf(text).includes(name); number++) name = `my-topic-${number}`;
  const entry = `${text.match(TOPIC)?.[1] ?? "  "}${name}: ${rule}\n`;
  const heading = /^topics: *(#.*)?\n/m;
  return heading.test(text) ? text.replace(heading, (line) => line + entry) : `topics:\n${entry}${text}`;
}

/** Read roughly, since a draft need not be valid. */
function topicsOf(text) {
  const lines = [...text.matchAll(new RegExp(TOPIC, "gm"))];
  return lines.filter(([, indent]) => indent === lines[0][1]).map(([, , name]) => name);
}

/** A rule made of a class's strongest keywords, so that the view starts with something to compare. */
async function exampleRule(index, code) {
  const largest = async () => {
    const { counts } = await ask("counts", { index: index.name });
    return counts.map(([one]) => one).find((one) => index.classes.includes(one));
  };
  const show = async () =>
    ask("class", { index: index.name, code: code ?? (await largest()) ?? index.classes[0] });
  const found = await show().catch(() => null); // trying the draft will report what is wrong
  const keywords = (found?.keywords?.supporting ?? []).map(([word]) => word);
  const words = keywords.filter((word) => /^\p{L}+$/u.test(word)).slice(0, 4);
  return words.join(" OR ") || "word OR another";
}

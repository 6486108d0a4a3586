// Renaming classes, and merging those that are given the same name. The browser keeps what is typed.

import { ask } from "../../api.js";
import { count, el, fill, plural } from "../../dom.js";
import { className, confirmed } from "../../parts.js";
import { Shelf } from "../../shelf.js";
import { classFinder } from "../classes/classes.js";

const [ALL_LISTED, FEW_LISTED] = [300, 50]; // of more classes, a few are drawn at every key
const shelf = new Shelf("classmark:names:"); // by index

/** `learned` are the classes that can be merged. `submit({names, merges})` makes the candidate. */
export function naming({ index, params, change, signal }, learned, submit) {
  const topics = new Set(index.topics);
  const codes = index.codes.filter((code) => !topics.has(code));
  const plan = planner(index, learned);
  const started = new Set(); // by labels, and not learned yet
  let draft = readDraft(index, started);
  const finder = classFinder("Find a class to rename", { params, change });
  const [list, summary] = [el(".names"), el("span.hint", { "aria-live": "polite" })];
  const make = el("button.primary", { onclick: () => submit(plan(draft)) }, "Make a candidate");
  const reset = el("button", { onclick: clear }, "Clear");
  let [sizes, notes, isFree] = [new Map(), new Map(), true];

  async function clear() {
    if (
      !(await confirmed(
        "Clear the names that you typed?",
        "The classes keep the names that they have.",
        "Clear",
      ))
    )
      return;
    draft.clear();
    store();
    drawList();
  }

  const store = () => (draft.size ? shelf.set(index.name, [...draft]) : shelf.delete(index.name));

  function update() {
    const { names, merges } = plan(draft);
    const [renamed, merged] = [names, merges].map((table) => Object.keys(table).length);
    const refusal = (code) =>
      Object.hasOwn(names, code) &&
      (started.has(code) ? "can only be merged" : names[code].startsWith("!") && "cannot start with !");
    for (const [code, note] of notes) {
      const into = Object.hasOwn(merges, code) ? merges[code] : null;
      if (refusal(code)) fill(note, el("span.tag.lost", refusal(code)));
      else if (into !== null)
        fill(note, el("span.tag.gained", "merges into ", el("bdi", index.nameOf(into))));
      else fill(note, sizes.has(code) && plural(sizes.get(code), started.has(code) ? "label" : "document"));
    }
    const changes = `${count(renamed)} renamed, ${count(merged)} merged away${isFree ? "" : ". Finish the job above first."}`;
    const unkept =
      shelf.isOnlyInPage(index.name) && " The browser cannot store these names, so keep this page open.";
    fill(summary, renamed + merged ? changes : "Give classes the same name to merge them.", unkept);
    make.disabled = !isFree || renamed + merged === 0 || Object.keys(names).some(refusal);
    reset.hidden = !draft.size;
  }

  function row(code) {
    const oninput = ({ target }) => {
      const name = target.value.trim() || code;
      if (name === index.nameOf(code)) draft.delete(code);
      else draft.set(code, name);
      store();
      update();
    };
    const attributes = {
      value: draft.get(code) ?? index.nameOf(code),
      placeholder: code,
      maxlength: 256,
      dir: "auto",
      oninput,
    };
    return [
      el(
        "a",
        { href: index.link("classes", { class: code }), title: "See its keywords and documents" },
        className(index, code),
      ),
      el("input", { ...attributes, "aria-label": `Name of ${index.nameOf(code)}` }),
      notes.set(code, el("span.number")).get(code),
    ];
  }

  function drawList() {
    const fitting = finder.value.trim()
      ? Object.values(index.find(finder.value, codes)).flat()
      : [...new Set([...draft.keys(), ...codes])];
    const room = codes.length > ALL_LISTED ? Math.max(FEW_LISTED, draft.size) : ALL_LISTED;
    const unlisted = fitting.length - room;
    notes = new Map();
    fill(
      list,
      fitting.length ? fitting.slice(0, room).map(row) : el("p.soft", "No class has that name."),
      unlisted > 0 && el("p.soft", `Type a name to find the other ${count(unlisted)}.`),
    );
    update();
  }

  // If counting fails, the model's own classes can still be renamed.
  ask("counts", { index: index.name }, signal)
    .catch(() => ({ counts: [] }))
    .then(({ counts }) => {
      sizes = new Map(counts);
      for (const [code] of counts) if (!index.ranks.has(code) && !code.startsWith("!")) started.add(code);
      for (const code of started) codes.push(code);
      draft = readDraft(index, started);
      codes.sort((a, b) => (sizes.get(b) ?? 0) - (sizes.get(a) ?? 0));
      finder.addEventListener("input", drawList);
      drawList();
    });
  shelf.follow((name) => {
    if (name !== index.name) return;
    draft = readDraft(index, started); // another tab's typing, which this one must not write over
    drawList();
  }, signal);
  update();
  const header = el("header", el("h2", "Rename and merge classes"), el(".row", summary, reset, make));
  return {
    panel: el(
      "section.panel",
      { "aria-label": "Rename and merge" },
      header,
      el(".padded.stack", finder, list),
    ),
    setFree: (free) => free !== isFree && ((isFree = free), update()),
  };
}

/** Names by code, without those that the model has by now, or that name no class. */
function readDraft(index, started) {
  const isOpen = ([code, name]) => (index.ranks.has(code) || started.has(code)) && name !== index.nameOf(code);
  return new Map(shelf.get(index.name)?.filter(isOpen));
}

/** Of learned classes with one name, the one that had it first stays, or else the first to be given it. */
function planner(index, learned) {
  const isLearned = new Set(learned);
  const holders = Map.groupBy(learned, (code) => index.nameOf(code).toLowerCase());
  return (draft) => {
    const [names, merges, keepers] = [new Map(), new Map(), new Map()];
    for (const [code, name] of draft) {
      const key = name.toLowerCase();
      const keeper = holders.get(key)?.find((it) => !draft.has(it)) ?? keepers.get(key);
      if ((isLearned.has(code) || !index.ranks.has(code)) && keeper !== undefined) merges.set(code, keeper);
      else names.set(code, name);
      if (isLearned.has(code) && keeper === undefined) keepers.set(key, code);
    }
    return { names: Object.fromEntries(names), merges: Object.fromEntries(merges) };
  };
}

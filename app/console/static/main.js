// The frame: picks the index and the view from the URL, and owns the shortcuts that work anywhere.

import { addressOf, readAddress, remember } from "./address.js";
import { ask, failureNotice } from "./api.js";
import { AttachedIndex } from "./attached.js";
import { showClasses } from "./views/classes/classes.js";
import { el, fill, isShortcut } from "./dom.js";
import { showExplain } from "./views/explain/explain.js";
import { showModel } from "./views/model/model.js";
import { notice } from "./parts.js";
import { showReview } from "./views/review/review.js";
import { showSearch } from "./views/search/search.js";
import { showTopics } from "./views/topics/topics.js";

const VIEWS = new Map([
  ["search", { title: "Search", show: showSearch }],
  ["explain", { title: "Explain", show: showExplain }],
  ["classes", { title: "Classes", show: showClasses }],
  ["review", { title: "Review", show: showReview }],
  ["model", { title: "Model", show: showModel }],
  ["topics", { title: "Topics", show: showTopics }],
]);
const [main, nav, picker, shortcuts] = ["view", "views", "indices", "shortcuts"].map((id) =>
  document.getElementById(id),
);
const tabs = new Map([...VIEWS].map(([view, { title }]) => [view, el("a", title)]));
const states = new Map(); // the last state of each view of each index, to which its tab leads back
const keyOf = (view, index) => `${view}/${index}`;
let indices = [];
let shown = new AbortController();

async function open() {
  shown.abort();
  const { signal } = (shown = new AbortController());
  const address = readAddress();
  let hash = location.hash;
  const view = VIEWS.has(address.view) ? address.view : "search";
  const { params } = address;
  document.title = `${VIEWS.get(view).title} · classmark`;
  drawFrame(view, params.index);
  main.setAttribute("aria-busy", "true");
  const described = await describe(params.index).catch((failure) => failure);
  if (signal.aborted) return;
  main.removeAttribute("aria-busy");
  params.index ||= indices[0];
  drawFrame(view, params.index);
  if (!indices.length && params.index) listIndices(view, params.index, signal);
  if (described instanceof Error) {
    return fill(
      main,
      failureNotice(described, open, described.status < 500 && described.status > 0 && opener(view)),
    );
  }
  if (!described) return fill(main, welcome(view));
  const change = (changes, step = false) => {
    // The URL may be another view's by now, even before the event that tells of it.
    if (signal.aborted || location.hash !== hash) return;
    states.set(keyOf(view, params.index), Object.assign(params, changes));
    tabs.get(view).href = addressOf(view, params);
    remember(view, params, step);
    hash = location.hash;
  };
  change({});
  const root = el(`.${view}`, el("h1.unseen", VIEWS.get(view).title));
  fill(main, root);
  VIEWS.get(view).show(root, { index: new AttachedIndex(described), params, change, signal });
}

/** The named index, or else the first that the caller may read. Null if there is none. */
async function describe(name) {
  if (name) return ask("index", { index: name });
  ({ indices } = await ask("indices"));
  return indices.length ? describe(indices[0]) : null;
}

/** An index that the URL names opens without waiting for the list, and even if that fails. */
async function listIndices(view, index, signal) {
  ({ indices } = await ask("indices").catch(() => ({ indices })));
  if (!signal.aborted) drawFrame(view, index);
}

function drawFrame(current, index) {
  for (const [view, tab] of tabs) {
    tab.href = addressOf(view, states.get(keyOf(view, index)) ?? { index });
    tab.setAttribute("aria-current", view === current ? "page" : "false");
  }
  const names = [...new Set([...indices, index].filter(Boolean))];
  fill(
    picker,
    names.map((name) => el("option", { value: name, selected: name === index }, name)),
  );
  picker.parentElement.hidden = !names.length;
  picker.onchange = () => {
    const { q, among, draft } = readAddress().params; // what was typed comes along
    location.hash = addressOf(current, { index: picker.value, q, among, draft });
  };
}

function welcome(view) {
  const commands = ["train DATA --out MODEL", "attach INDEX --model MODEL", "ingest INDEX DATA"];
  return notice(
    "No index has a model yet",
    "Or none that you may read. These commands make one, and `classmark demo` shows a finished example.",
    el("pre", commands.map((command) => `classmark ${command}`).join("\n")),
    el("button", { onclick: open }, "Look again"),
    opener(view),
  );
}

/** Aliases are not listed, and some callers may read nothing else. */
function opener(view) {
  const label = "An index or alias by name";
  const name = el("input", { "aria-label": label, placeholder: label, required: true });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = addressOf(view, { index: name.value.trim() });
  };
  return el("form.row", { onsubmit }, name, el("button", "Open"));
}

let afterG = false;
function onKey(event) {
  if (event.key === "Escape" && event.target.closest("main :is(input, textarea, select)")) {
    event.preventDefault(); // a search field would lose its text
    main.focus({ preventScroll: true });
  }
  if (!isShortcut(event)) return;
  const target = afterG && [...tabs].find(([view]) => view[0] === event.key);
  afterG = event.key === "g";
  if (target) target[1].click();
  else if (event.key === "?") shortcuts.showModal();
  else if (event.key === "/") main.querySelector("[data-main]")?.focus();
  else return;
  event.preventDefault();
}

fill(nav, [...tabs.values()]);
document.getElementById("help").addEventListener("click", () => shortcuts.showModal());
addEventListener("keydown", onKey);
addEventListener("hashchange", open);
open();

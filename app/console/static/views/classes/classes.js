// Classes: the index's coverage, the taxonomy with counts, and one class's keywords and documents.

import { loader } from "../../api.js";
import { count, el, fill, percent, plural } from "../../dom.js";
import { chip, className, documentCard, figure, meter, prose, tint } from "../../parts.js";
import { aliasRemarks } from "../search/route.js";

const MOST_LISTED = 500;
const MOST_FOUND = 100; // these are drawn again at every key

export function showClasses(root, view) {
  const { index, params, change } = view;
  const coverage = el("section.panel.route", { "aria-label": "Coverage" });
  const finder = classFinder("Find a class", view);
  const tree = el(".lines.taxonomy", { role: "group", "aria-label": "Classes", onkeydown: moveByArrows });
  const detail = el(".stack");
  const topics = new Set(index.topics);
  const loadClass = loader(detail, view);
  if (index.notes.length) root.append(el("p.hint", index.notes.join(" ")));
  root.append(coverage, el(".split", el(".panel.padded.stack", finder, tree), detail));

  function choose(code, step) {
    change({ class: code }, step);
    for (const button of tree.querySelectorAll("button")) {
      button.setAttribute("aria-pressed", button.value === code);
      button.tabIndex = button.value === code ? 0 : -1;
    }
    loadClass("class", { code }, (found) => {
      fill(detail, drawClass(view, code, found));
      if (step && detail.getBoundingClientRect().top > tree.getBoundingClientRect().bottom)
        detail.scrollIntoView();
    });
  }

  function drawTree(rows) {
    const wanted = finder.value.trim().toLowerCase();
    const fitting = wanted ? Object.values(index.find(wanted, rows.keys())).flat() : [...rows.keys()];
    const listed = (wanted ? fitting.slice(0, MOST_FOUND) : largest(rows)).map((code) => rows.get(code));
    const most = listed.reduce((most, { size }) => Math.max(most, size), 1);
    const tabStop = listed.find(({ code }) => code === params.class) ?? listed[0];
    const line = ({ code, depth, size }) => {
      const state = { "aria-pressed": code === params.class, tabindex: code === tabStop.code ? 0 : -1 };
      const kind = topics.has(code) ? "topic" : !index.ranks.has(code) && "not in the model";
      return el(
        "button.line",
        { value: code, "--depth": wanted ? 0 : depth, ...state, onclick: () => choose(code, true) },
        el("span.row", className(index, code), kind && el("span.tag", kind)),
        el("span.number", count(size)),
        meter(size / most, index.hueOf(code)),
      );
    };
    const unlisted = fitting.length - listed.length;
    fill(
      tree,
      listed.length ? listed.map(line) : el("p.soft", "No class has that name."),
      unlisted > 0 && el("p.soft", `Type a name to find the other ${count(unlisted)}.`),
    );
  }

  loader(coverage, view)("coverage", {}, (status) => fill(coverage, drawCoverage(index, status)));
  loader(tree, view)("counts", {}, ({ counts }) => {
    const rows = outline(index, new Map(counts));
    drawTree(rows);
    finder.addEventListener("input", () => drawTree(rows));
    choose(params.class ?? rows.keys().next().value, false);
  });
}

/** A box whose text is kept in the URL. */
export function classFinder(label, { params, change }) {
  const oninput = ({ target }) => change({ find: target.value });
  const attributes = { type: "search", value: params.find, placeholder: label, oninput };
  return el("input", { ...attributes, "aria-label": label, "data-main": true });
}

/** Every code with its depth and count: children under their first parent, the largest first. */
function outline(index, counts) {
  const sizeOf = (code) => counts.get(code) ?? 0;
  const codes = [...new Set([...index.codes, ...counts.keys()])].sort((a, b) => sizeOf(b) - sizeOf(a));
  const children = Map.groupBy(codes, (code) => index.parents.get(code)?.[0]);
  const below = (parent, depth) =>
    (children.get(parent) ?? []).flatMap((code) => [
      [code, { code, depth, size: sizeOf(code) }],
      ...below(code, depth + 1),
    ]);
  return new Map(below(undefined, 0));
}

/** The codes that there is room for, in the outline's order. No child is larger than its parent. */
function largest(rows) {
  const bySize = [...rows.values()].sort((a, b) => b.size - a.size || a.depth - b.depth);
  const kept = new Set(bySize.slice(0, MOST_LISTED).map(({ code }) => code));
  return [...rows.keys()].filter((code) => kept.has(code));
}

function moveByArrows(event) {
  const next = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[
    event.key
  ];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

function drawCoverage(index, { documents, coverage, stale, missing, indices }) {
  const total = (pick) => indices.reduce((sum, one) => sum + (pick(one) ?? 0), 0);
  const statuses = ["low_confidence", "unclassified", "labelled"].map(
    (status) => `${count(total((one) => one.statuses[status]))} ${status.replace("_", " ")}`,
  );
  const estimated =
    total((one) => one.changed) > 0 && total((one) => one.checked) < total((one) => one.documents);
  const { calibrated, pays, mode, keep } = index.routing;
  const routing = !calibrated
    ? ["Not calibrated", prose(`Run ${index.command("calibrate")}`)]
    : pays || mode === "auto"
      ? [mode[0].toUpperCase() + mode.slice(1), `Calibrated to keep ${percent(keep)} of the top 10`]
      : ["Does not pay", "Searches run whole"];
  const behind = `${estimated ? "About " : ""}${count(stale)} stale, ${count(missing)} without codes`;
  return [
    el(
      ".figures",
      figure("Documents", count(documents), el("p", statuses.join(", "))),
      figure("Coverage", documents ? percent(coverage) : "–", meter(documents && coverage), el("p", behind)),
      figure("Routing", routing[0], el("p", routing[1])),
      figure(
        "Model",
        plural(index.classes.length, "class", "classes"),
        el("p", `${index.method}, `, el("code", index.model.slice(0, 12))),
      ),
    ),
    stale + missing > 0 &&
      el("p.caution", prose(`Run ${index.command("backfill")} to bring every document up to date.`)),
    aliasRemarks(index),
    indices.map(({ problem }) => problem && el("p.caution", prose(problem))),
  ];
}

function drawClass(view, code, { total, cards, keywords }) {
  const { index } = view;
  const action = (target, text) => el("a.button", { href: index.link(target, { class: code }) }, text);
  const heading = el("h2.large", className(index, code), index.nameOf(code) !== code && el("bdi.id", code));
  const actions = el(
    ".row",
    action("search", "Search in it"),
    action("review", "Review"),
    action("topics", "Write a rule"),
    index.method !== "rules" &&
      !index.topics.includes(code) &&
      el("a.button", { href: index.link("model", { find: index.nameOf(code) }) }, "Rename or merge"),
  );
  const parents = (index.parents.get(code) ?? []).map((parent) => chip(index, parent));
  const broader = parents.length > 1 && el(".row", el("h3", "Broader classes"), parents);
  const about = el(".padded.stack", broader, drawKeywords(index, code, keywords));
  return [
    el("section.panel", el("header", heading, actions), about),
    total ? documents(view, code, total, cards) : el("p.hint", "No document has this code yet."),
  ];
}

function drawKeywords(index, code, keywords) {
  if (!index.classes.includes(code))
    return el("p.soft", "Only a class that the model has learned has keywords.");
  if (!keywords)
    return el("p.soft", prose("Keywords are hidden: they take read access to the index `.classmark`."));
  const side = (heading, pairs, hue) => {
    const strongest = Math.max(...pairs.map(([, weight]) => Math.abs(weight)), 1e-9);
    const word = ([keyword, weight]) => {
      const look = { ...tint(hue), "--strength": 0.2 + (0.6 * Math.abs(weight)) / strongest };
      return el("mark.keyword", { title: `Weight ${weight.toFixed(2)}`, ...look }, keyword);
    };
    return pairs.length > 0 && el("div", el("h3", heading), el(".row.keywords", pairs.map(word)));
  };
  if (!keywords.supporting.length) return el("p.soft", "The model lists no keywords for this class.");
  return el(
    ".stack",
    side("Strongest keywords", keywords.supporting, index.hueOf(code)),
    side("Against it", keywords.opposing, null),
  );
}

function documents(view, code, total, cards) {
  const list = el("ol.cards");
  const footer = el(".padded");
  const load = loader(footer, view);
  const more = el(
    "button",
    { onclick: () => load("class", { code, start: list.children.length }, add) },
    "Show more",
  );
  function add(page) {
    list.append(...page.cards.map((card) => documentCard(view.index, card)));
    footer.hidden = list.children.length >= total;
    if (!more.isConnected) fill(footer, more);
  }
  add({ cards });
  return el(
    "section.panel",
    el("header", el("h2", plural(total, "document")), el("span.soft", "the surest first")),
    list,
    footer,
  );
}

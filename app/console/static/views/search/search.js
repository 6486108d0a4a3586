// Search: one query, plain and routed, side by side.

import { loader } from "../../api.js";
import { count, el, onPause, percent, plural, refill } from "../../dom.js";
import { choices, className, documentCard, menu, meter, noDocuments, notice } from "../../parts.js";
import { drawRoute } from "./route.js";
import { shapesPanel } from "./shapes.js";

const KEEPS = ["0.8", "0.9", "0.95", "0.98", "0.99"];
const PREVIEWS = [
  ["filter", "Filter"],
  ["boost", "Boost"],
];
const EXAMPLE_WORDS = 10;

export function showSearch(root, view) {
  const { index, params, change, signal } = view;
  const query = el("input.query", {
    type: "search",
    value: params.q,
    maxlength: 10_000,
    placeholder: `Search ${index.name}`,
    "aria-label": "Query",
    "data-main": true,
  });
  const [options, results] = [el(".row"), el(".results")];
  const load = loader(results, view);
  const mode = () => PREVIEWS.find(([name]) => name === params.mode)?.[0] ?? null;
  let isTyping = false; // whether the present entry of the history is only on the way to a query

  /** Typing takes one step in the history, so it replaces no query that was submitted. */
  function search(changes, step = true) {
    change({ q: query.value, ...changes }, step);
    isTyping = false;
    const body = {
      query: query.value,
      code: params.class || null,
      mode: mode(),
      keep: Number(params.keep) || null,
    };
    load("search", body, (found) => {
      if (follow(found.routing)) shapes.look();
      refill(results, drawResults(view, { ...found, asked: body }, search, tryTitle));
      if ("mode" in changes) drawOptions();
    });
  }

  function searchAsTyped() {
    if (query.value === (params.q ?? "")) return;
    search({}, !isTyping);
    isTyping = true;
  }

  /** Take up the index's routing state, which a calibration changes. True if it had changed. */
  function follow(routing) {
    if (JSON.stringify(routing) === JSON.stringify(index.routing)) return false;
    index.routing = routing;
    drawOptions();
    return true;
  }

  function drawOptions() {
    const { calibrated, mode: own, keep } = index.routing;
    const modes = [[null, `As set: ${own}`], ...PREVIEWS.filter(([name]) => name !== own || name === mode())];
    const shares = [...new Set([...KEEPS, String(params.keep || keep)])].sort();
    const keeps = [["", "as calibrated"], ...shares.map((one) => [one, `${percent(one)} of the top 10`])];
    refill(
      options,
      calibrated && choices("Mode", modes, mode(), (chosen) => search({ mode: chosen })),
      calibrated && menu("Keep", keeps, String(params.keep ?? ""), (chosen) => search({ keep: chosen })),
    );
  }

  function tryTitle() {
    load("document", {}, ({ title, text }) => {
      query.value = (title || text).trim().split(/\s+/, EXAMPLE_WORDS).join(" ").slice(0, 200);
      query.focus();
      search({});
    });
  }

  const onsubmit = (event) => {
    event.preventDefault();
    search({}, !isTyping);
  };
  const shapes = shapesPanel(view, (routing) => follow(routing) && search({ q: params.q }, false));
  root.append(el("form.row", { role: "search", onsubmit }, query, options), shapes.node, results);
  onPause(query, signal, 200, searchAsTyped);
  drawOptions();
  search({}, false);
  if (!params.q) query.focus();
}

function drawResults(view, found, search, tryTitle) {
  const { index, params } = view;
  const { plain, routed, facets, in_any_class: everywhere } = found;
  // Only the largest classes are counted, and the chosen one must be seen.
  const isListed = !params.class || facets.some(([code]) => code === params.class);
  const listed = isListed ? facets : [[params.class, plain.total.value], ...facets];
  const withFacets = (lists) =>
    el(".with-facets", el(".stack", lists), facetList(index, listed, params.class, search));
  if (!everywhere.value) {
    return routed
      ? notice("Nothing found", "No document holds any of these words. Try others.")
      : noDocuments(index);
  }
  if (!plain.cards.length) {
    const others = `Outside it, ${routed ? "the query finds" : "the index has"} ${totalOf(everywhere, "document")}.`;
    const widen = el("button", { onclick: () => search({ class: null }) }, "Search all classes");
    return withFacets(notice(["Nothing in ", className(index, params.class)], others, widen));
  }
  const lists = routed
    ? [
        drawRoute(
          view,
          found,
          plain.cards.map((card) => isIn(routed, card)),
          search,
        ),
        el(
          ".pair",
          hits(index, "Plain", plain, routed, () =>
            el("span.tag.lost", routed.route?.mode === "boost" ? "moved down" : "lost"),
          ),
          hits(index, "Routed", routed, plain, () => el("span.tag.gained", "in its place")),
        ),
      ]
    : [invitation(tryTitle), hits(index, "Documents", plain, plain)];
  return withFacets(lists);
}

const totalOf = ({ relation, value }, noun) =>
  `${relation === "gte" ? "at least " : ""}${plural(value, noun)}`;

const invitation = (onclick) =>
  notice(
    "See a query run plain and routed",
    "Side by side: the classes chosen, the share of the index skipped, and any result lost.",
    el("button", { onclick }, "Try a random document’s opening words"),
  );

const keyOf = (card) => JSON.stringify([card.index, card.id, card.routing]);
const isIn = (side, card) => side.cards.some((other) => keyOf(other) === keyOf(card));

function hits(index, heading, side, other, flag) {
  return el(
    "section.panel",
    { "aria-label": heading },
    el("header", el("h2", heading), el("span.soft", totalOf(side.total, "hit"))),
    el(
      "ol.cards.ranked",
      side.cards.map((card) => documentCard(index, card, !isIn(other, card) && flag())),
    ),
  );
}

function facetList(index, facets, chosen, search) {
  const most = Math.max(...facets.map(([, size]) => size), 1);
  const facet = ([code, size]) => {
    const onclick = () => search({ class: code === chosen ? null : code });
    const attributes = { "aria-pressed": code === chosen, "data-key": `facet:${code}`, onclick };
    const line = [
      className(index, code),
      el("span.number", count(size)),
      meter(size / most, index.hueOf(code)),
    ];
    return el("button.line", attributes, line);
  };
  const clear = chosen && el("button.link", { onclick: () => search({ class: null }) }, "Clear");
  return el(
    "aside.facets",
    { "aria-label": "Class facets" },
    el("header.row.spread", el("h3", "Hits by class"), clear || null),
    facets.length ? el(".lines", facets.map(facet)) : el("p.soft", "These documents have no codes yet."),
  );
}

// Search: one query, plain and routed, side by side.

import { loader } from "../api.js";
import { count, el, onPause, percent, plural, refill } from "../dom.js";
import { choices, className, documentCard, menu, meter, noDocuments, notice } from "../parts.js";
import { drawRoute } from "./route.js";
import { shapesPanel } from "./shapes.js";

const KEEPS = ["0.8", "0.9", "0.95", "0.98", "0.99"];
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
  const results = el(".results");
  const load = loader(results, view);
  const mode = () => (params.mode === "boost" ? "boost" : "filter");

  function search(changes, step = true) {
    change({ q: query.value, ...changes }, step);
    const body = { query: query.value, code: params.class, mode: mode(), keep: Number(params.keep) || null };
    load("search", body, (found) =>
      refill(results, drawResults(view, { ...found, asked: body }, search, tryTitle)),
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
    search({});
  };
  const modes = [
    ["filter", "Filter"],
    ["boost", "Boost"],
  ];
  const keeps = [["", "as calibrated"], ...KEEPS.map((keep) => [keep, `${percent(keep)} of the top 10`])];
  const options = index.routing.calibrated && [
    choices("Mode", modes, mode(), (chosen) => search({ mode: chosen })),
    menu("Keep", keeps, params.keep ?? "", (keep) => search({ keep })),
  ];
  root.append(el("form.row", { role: "search", onsubmit }, query, options), results);
  if (index.routing.calibrated) root.append(shapesPanel(view));
  onPause(query, signal, 200, () => query.value !== (params.q ?? "") && search({}, false));
  search({}, false);
  if (!params.q) query.focus();
}

function drawResults(view, found, search, tryTitle) {
  const { index, params } = view;
  const { plain, routed, facets } = found;
  const everywhere =
    params.class && el("button", { onclick: () => search({ class: null }) }, "Search all classes");
  if (!plain.cards.length) {
    return routed || params.class
      ? notice("Nothing found", "No document holds any of these words. Try others.", everywhere || null)
      : noDocuments(index);
  }
  const lists = routed
    ? [
        drawRoute(
          view,
          found,
          plain.cards.map((card) => isIn(routed, card)),
        ),
        el(
          ".pair",
          hits(index, "Plain", plain, routed, () => el("span.tag.lost", routed.route?.mode === "boost" ? "moved down" : "lost")),
          hits(index, "Routed", routed, plain, () => el("span.tag.gained", "in its place")),
        ),
      ]
    : [invitation(tryTitle), hits(index, "Documents", plain, plain)];
  return el(".with-facets", el(".stack", lists), facetList(index, facets, params.class, search));
}

const invitation = (onclick) =>
  notice(
    "See a query run plain and routed",
    "Side by side: the classes chosen, the share of the index skipped, and any result lost.",
    el("button", { onclick }, "Try a random document’s opening words"),
  );

const keyOf = (card) => JSON.stringify([card.index, card.id, card.routing]);
const isIn = (side, card) => side.cards.some((other) => keyOf(other) === keyOf(card));

function hits(index, heading, side, other, flag) {
  const total = `${side.total.relation === "gte" ? "at least " : ""}${plural(side.total.value, "hit")}`;
  return el(
    "section.panel",
    { "aria-label": heading },
    el("header", el("h2", heading), el("span.soft", total)),
    el(
      "ol.cards.ranked",
      side.cards.map((card) => documentCard(index, card, !isIn(other, card) && flag())),
    ),
  );
}

function facetList(index, facets, chosen, search) {
  const most = facets[0]?.[1];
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

// A search's route: what it saved, what it lost, and how it came about.

import { loader } from "../api.js";
import { count, el, fill, percent, plural } from "../dom.js";
import { chip, className, figure, meter, prose, tint } from "../parts.js";

const CLASSES_SHOWN = 6;
const KEYWORDS_SHOWN = 24;

/** `kept` says for each plain hit whether the routed search found it too. */
export function drawRoute(view, { routed: { route }, explanation, asked }, kept) {
  const { index } = view;
  const keywords =
    explanation.steps.length > 0 && el(".row", el("h3", "Keywords"), steps(index, explanation.steps));
  if (!route)
    return el("section.panel.route", { role: "status" }, whyWhole(index, explanation.reason), keywords);
  const lost = kept.filter((is) => !is).length;
  const filters = route.mode === "filter";
  const likelihood = new Map(explanation.posterior);
  const chips = route.classes.map((code) =>
    chip(index, code, likelihood.has(code) && percent(likelihood.get(code))),
  );
  const more = chips.splice(CLASSES_SHOWN);
  const unlisted = route.more_classes ?? 0;
  return el(
    "section.panel.route",
    el(
      ".figures",
      { role: "status" },
      figure(
        filters ? "Searched" : "Favoured",
        [percent(route.share), el("small", " of the index")],
        meter(route.share),
        el("p", filters ? `${percent(1 - route.share)} was skipped` : "Boost reorders, and skips nothing"),
      ),
      figure(
        "Kept",
        [`${kept.length - lost}`, el("small", ` of the plain top ${kept.length}`)],
        el(
          "span.pips",
          kept.map((is) => el(is ? "i" : "i.lost")),
        ),
        el("p", lost ? `${plural(lost, "result")} lost, marked below` : "Nothing was lost"),
      ),
      route.classes.length > 0 &&
        figure(
          route.pinned ? "Pinned to" : "Likeliest class",
          className(index, route.classes[0]),
          el(
            "p",
            `First of ${plural(route.classes.length + unlisted, "class", "classes")} on the route, whole or in part`,
          ),
        ),
    ),
    keywords,
    el(".row", el("h3", "Classes"), chips, more.length > 0 && expander(more, unlisted)),
    !asked.code && el(".row", el("h3", "Speed"), timer(view, asked)),
  );
}

/** Only on request, since it takes many runs. */
function timer(view, asked) {
  const outcome = el("div", { role: "status" });
  const show = ({ runs, plain, routed }) => {
    const note = el("span.soft", ` (medians of ${runs} runs)`);
    fill(outcome, `${plain.toFixed(1)} ms plain, ${routed.toFixed(1)} ms routed`, note);
  };
  const load = loader(outcome, view);
  const onclick = () => {
    fill(outcome, "Timing…");
    load("time", asked, show);
  };
  return [el("button.link", { onclick }, "Time this query"), outcome];
}

function expander(chips, unlisted) {
  const onclick = ({ target }) => {
    target.replaceWith(...chips, unlisted ? el("span.soft", `and ${count(unlisted)} more`) : "");
    chips[0].focus();
  };
  return el("button.link", { onclick }, `and ${count(chips.length + unlisted)} more`);
}

function steps(index, all) {
  return all.slice(0, KEYWORDS_SHOWN).map(({ keyword, supports, documents }) => {
    const title = supports
      ? `In ${plural(documents, "document")}; supports ${index.nameOf(supports)}`
      : "Not a known keyword";
    return el("mark.keyword", { title, ...tint(index.hueOf(supports)) }, keyword);
  });
}

function whyWhole(index, reason) {
  const { routing } = index;
  const [heading, text] = routing.calibrated
    ? ["This search ran whole", `That is because ${reason ?? "its route held too few hits"}.`]
    : ["Not calibrated", `Every search runs whole until you run ${index.command("calibrate")}.`];
  const advice =
    routing.calibrated && !routing.pays && " Choose a share under Keep to see what routing would do.";
  return el("div", el("h2", heading), el("p.soft", prose(text), advice));
}

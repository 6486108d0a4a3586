// A search's route: what it saved, what it lost, and how it came about.

import { loader } from "../../api.js";
import { count, el, fill, percent, plural } from "../../dom.js";
import { chip, className, figure, meter, prose, tint } from "../../parts.js";

const CLASSES_SHOWN = 6;
const KEYWORDS_SHOWN = 24;

/** `kept` says for each plain hit whether the routed search found it too. */
export function drawRoute(view, { routed: { route }, explanation, likeliest, asked }, kept, search) {
  const { index } = view;
  const row = (heading, ...content) => el(".row", el("h3", heading), content);
  const keywords = explanation.steps.length > 0 && row("Keywords", steps(index, explanation.steps));
  const speed = index.routing.calibrated && row("Speed", timer(view, asked));
  const remarks = aliasRemarks(index, asked.mode);
  const code = route?.pinned ? route.classes[0] : likeliest;
  const subject =
    code &&
    figure(
      route?.pinned ? "Pinned to" : "Likeliest class",
      className(index, code),
      asked.code &&
        !route?.pinned &&
        el("p", `For these words in the whole index. The results are those in ${index.nameOf(asked.code)}.`),
    );
  const figures = (...own) => el(".figures", { role: "status" }, own, subject);
  if (!route) {
    const why = whyWhole(index, explanation.reason, asked, search);
    return el("section.panel.route", figures(why), remarks, keywords, speed);
  }
  // The shares are those of the whole index, and say nothing of the route within one class.
  const likelihood = new Map(asked.code ? [] : explanation.posterior);
  const chips = route.classes.map((code) =>
    chip(index, code, likelihood.has(code) && percent(likelihood.get(code))),
  );
  const more = chips.splice(CLASSES_SHOWN);
  return el(
    "section.panel.route",
    figures(searched(route), keptFigure(route, kept)),
    remarks,
    keywords,
    chips.length > 0 &&
      row(
        route.mode === "boost" ? "Classes" : "Route",
        chips,
        more.length > 0 && expander(more, route.more_classes ?? 0),
      ),
    speed,
  );
}

function searched({ mode, share, keywords }) {
  const read = mode === "boost" || mode === "shadow" ? 1 : share;
  const savings = [
    read < 1 && `${percent(1 - read)} was skipped`,
    keywords && `Candidates came from ${plural(keywords, "telling keyword")}`,
  ];
  const remark = {
    boost: "Boost reorders, and skips nothing",
    shadow: `Shadow skips nothing. Its route holds ${percent(share)}.`,
  };
  return figure(
    "Searched",
    [percent(read), el("small", " of the index")],
    meter(read),
    el("p", remark[mode] ?? (savings.filter(Boolean).join(". ") || "Nothing was skipped")),
  );
}

function keptFigure({ mode }, kept) {
  const lost = kept.filter((is) => !is).length;
  const loss = `${plural(lost, "result")} ${mode === "boost" ? "moved down" : "lost"}, marked below`;
  return figure(
    "Kept",
    [`${kept.length - lost}`, el("small", ` of the plain top ${kept.length}`)],
    el(
      "span.pips",
      kept.map((is) => el(is ? "i" : "i.lost")),
    ),
    el("p", lost ? loss : mode === "shadow" ? "Shadow gives the plain answer" : "Nothing was lost"),
  );
}

/** Where the indices behind a name differ. A `chosenMode` applies to them all. */
export function aliasRemarks(index, chosenMode = null) {
  const { calibrated, indices, uncalibrated, in_other_modes: others } = index.routing;
  const some = (many) =>
    `${count(many)} of the ${count(indices)} indices behind this name ${many > 1 ? "are" : "is"}`;
  const remarks = [
    calibrated &&
      uncalibrated &&
      `${some(uncalibrated)} not calibrated, and searched whole. Run ${index.command("calibrate")}.`,
    !chosenMode && others && `${some(others)} in another mode, and searched whole.`,
    index.other_models &&
      `${some(index.other_models)} classified by another model than the one that is shown. Open each index to see its own.`,
  ];
  return remarks.filter(Boolean).map((text) => el("p.caution", prose(text)));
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

function whyWhole(index, reason, asked, search) {
  const { calibrated, was_calibrated: was, mode } = index.routing;
  const remedy = was
    ? "it is calibrated for its new model. After Attach in Model, that follows by itself. Otherwise run"
    : "you run";
  const [heading, text] = calibrated
    ? ["This search ran whole", `That is because ${reason ?? "its route held too few hits"}.`]
    : ["Not calibrated", `Every search runs whole until ${remedy} ${index.command("calibrate")}.`];
  // A chosen share needs no proof, so it may give a route even where none pays.
  const mayDiffer = calibrated && reason !== null && (!asked.keep || (asked.mode ?? mode) === "off");
  const onclick = () => search({ mode: "filter", keep: asked.keep ?? index.routing.keep });
  const preview = mayDiffer && el("button", { onclick }, "Try routing it anyway");
  return el(".whole", el("h2", heading), el("p.soft", prose(text)), preview);
}

// The index's search shapes: which are routed, what they keep and how much quicker they are, as it changes.

import { ask } from "../../api.js";
import { count, el, fill, moment, percent, plural } from "../../dom.js";
import { meter, prose } from "../../parts.js";

const WORDS = { short: "1 to 4", medium: "5 to 24", long: "25 or more" };
const PLANS = { classes: "by classes", keywords: "by keywords", both: "by both", split: "counted apart" };
const STATES = { routed: "Routed", learning: "Learning", whole: "Whole" };
const OPEN_PAUSE = 2000; // milliseconds between looks
const CLOSED_PAUSE = 10_000;

const narrows = (mode) => mode === "auto" || mode === "filter";

/** A `node`, and `look` to refresh it at once. `onRouting` hears the index's routing state after each look. */
export function shapesPanel({ index, params, change, signal }, onRouting) {
  const [gist, tables, freshness] = [el("span.gist"), el(".stack"), el("p.hint", { role: "status" })];
  const panel = el(
    "details.panel.padded.shapes",
    { open: Boolean(params.shapes) },
    el("summary", "Search shapes", gist),
    el(".stack", tables, freshness),
  );
  let [timer, drawn, updated, turn] = [null, null, null, 0];

  async function look() {
    clearTimeout(timer);
    if (signal.aborted || document.hidden) return;
    const [own, started] = [++turn, Date.now()];
    const answer = await ask("shapes", { index: index.name }, signal).catch((failure) => failure);
    if (signal.aborted || own !== turn) return;
    // An alias of many indices, or a cluster in trouble, is asked less often.
    timer = setTimeout(look, Math.max(panel.open ? OPEN_PAUSE : CLOSED_PAUSE, 3 * (Date.now() - started)));
    tables.classList.toggle("outdated", answer instanceof Error);
    if (answer instanceof Error) {
      const since = updated ? `These figures are from ${moment(updated)}. ` : "";
      drawn = null;
      fill(gist, "not up to date");
      return fill(freshness, el("b", `${since}${answer.heading}. `), prose(answer.message));
    }
    updated = Date.now();
    if (drawn === JSON.stringify(answer)) return; // someone may be selecting text
    drawn = JSON.stringify(answer);
    fill(gist, gistOf(answer));
    fill(tables, drawShapes(index, answer));
    fill(freshness, "These figures refresh themselves while this page is open.");
    onRouting(answer.routing);
  }

  panel.addEventListener("toggle", () => {
    change({ shapes: panel.open && "open" });
    if (panel.open) look();
  });
  addEventListener("focus", look, { signal }); // back from the terminal in which it was calibrated
  document.addEventListener("visibilitychange", look, { signal });
  look();
  return { node: panel, look };
}

function gistOf({ routing, indices }) {
  if (!routing.calibrated) return "not calibrated";
  const states = indices.flatMap(({ mode, shapes }) =>
    narrows(mode) ? shapes.map(({ state }) => state) : [],
  );
  const tally = Object.keys(STATES).map((state) => [states.filter((one) => one === state).length, state]);
  const counts = tally.filter(([many]) => many).map(([many, state]) => `${count(many)} ${state}`);
  return [`mode ${routing.mode}`, ...counts].join(" · ");
}

function drawShapes(index, { routing, indices, unlisted }) {
  if (!routing.calibrated)
    return el("p.soft", prose(`There are none until you run ${index.command("calibrate")}.`));
  const introduction =
    "A shape is a kind of search, with its words left out. It is routed once its searches, run both ways, " +
    "show that little is lost, which can take a few hundred. A shape that was calibrated starts from " +
    "calibration’s estimate. Grey figures say what routing would do, and are not in effect.";
  return [
    el("p.soft", introduction),
    indices.map((one) => drawIndex(one, routing.indices > 1)),
    unlisted > 0 &&
      el(
        "p.soft",
        `Not shown: ${plural(unlisted, "index", "indices")} that you may not search by name, or past the newest 100.`,
      ),
  ];
}

function drawIndex({ name, mode, keep, shapes }, isNamed) {
  const columns = [
    ["Search", ({ outline, id }) => [el("span.outline", outline), el("small", id)]],
    ["Words", ({ length }) => WORDS[length]],
    ["State", (shape) => stateOf(shape, mode)],
    [`Top 10 kept (aim: ${percent(keep)})`, keptOf],
    ["Index searched", ({ share }) => measured(share, [percent(share), meter(share)])],
    [
      "Speed",
      ({ speed }) =>
        measured(speed, [
          `${speed?.toFixed(2)}×`,
          el("small", speed < 1 ? "slower than plain" : "as fast as plain"),
        ]),
    ],
    ["Searches compared", comparisons],
  ];
  const row = (shape) =>
    el(
      shape.state === "routed" && narrows(mode) ? "tr" : "tr.unused",
      columns.map(([, cell]) => el("td", cell(shape))),
    );
  const head = el(
    "thead",
    el(
      "tr",
      columns.map(([text]) => el("th", { scope: "col" }, text)),
    ),
  );
  return el(
    "div",
    isNamed && el("h2", name),
    !narrows(mode) &&
      el("p.caution", `The mode is ${mode}, which narrows no search. This is what auto would do.`),
    shapes.length
      ? el(".scroll", { tabindex: 0 }, el("table", head, el("tbody", shapes.map(row))))
      : el("p.soft", "No search has been compared yet. Searches through the gateway will appear here."),
  );
}

const measured = (value, shown) => (value === null ? el("span.soft", "not measured") : shown);

/** Rounded down, so that a share under the aim never looks like it. */
const keptOf = ({ kept }) => measured(kept, `${(Math.floor(1000 * kept + 1e-6) / 10).toFixed(1)}%`);

function stateOf({ state, plan }, mode) {
  if (state !== "routed")
    return [
      el("span.tag", STATES[state]),
      el("small", state === "whole" ? "no plan gains" : "whole meanwhile"),
    ];
  return [
    narrows(mode) ? el("span.tag.gained", "Routed") : el("span.tag", "Would be routed"),
    el("small", PLANS[plan]),
  ];
}

const comparisons = ({ compared, compared_at: time }) => [
  count(compared),
  compared > 0 && time > 0 && el("small", `last ${moment(1000 * time)}`),
];

// The index's search shapes: which are routed, what they keep and how much quicker they are.

import { loader } from "../api.js";
import { count, el, fill, percent } from "../dom.js";
import { prose } from "../parts.js";

const WORDS = { short: "1 to 4", medium: "5 to 24", long: "25 or more" };
const STATES = { learning: "Whole, still learning", whole: "Whole" };
const shown = (value, format) => (value === null ? "–" : format(value));
const COLUMNS = [
  ["Shape", ({ id }) => el("code", id)],
  ["Words", ({ length }) => WORDS[length]],
  ["State", ({ state, plan }) => STATES[state] ?? (plan === "split" ? "Counted apart" : `Routed by ${plan}`)],
  ["Top 10 kept", ({ kept }) => shown(kept, percent)],
  ["Searched", ({ share }) => shown(share, percent)],
  ["Speed", ({ speed }) => shown(speed, (times) => `${times.toFixed(1)}×`)],
  ["Compared", ({ compared }) => count(compared)],
  ["What it is", ({ outline }) => outline],
];

export function shapesPanel(view) {
  const { index } = view;
  const tables = el(".scroll");
  const load = loader(tables, view);
  const refresh = () => load("shapes", {}, ({ indices }) => fill(tables, drawShapes(index, indices)));
  const panel = el(
    "details.panel.padded",
    { ontoggle: () => panel.open && refresh() },
    el("summary", "Search shapes"),
    el("p.soft", `The mode is ${index.routing.mode}. A shape that runs whole shows what its route would do.`),
    tables,
    el("button.link", { onclick: refresh }, "Refresh"),
  );
  return panel;
}

function drawShapes(index, indices) {
  const named = Object.entries(indices);
  if (!named.length) return el("p.soft", prose(`None is judged yet. Run ${index.command("calibrate")}.`));
  return named.map(([name, shapes]) => [
    named.length > 1 && el("h3", name),
    el(
      "table",
      el("thead", el("tr", COLUMNS.map(([head]) => el("th", head)))),
      el("tbody", shapes.map((shape) => el("tr", COLUMNS.map(([, cell]) => el("td", cell(shape)))))),
    ),
  ]);
}

// A reading, keyword by keyword: the coloured text, the magnitude's chart and the table of steps.

import { count, el, fill, plural, svg } from "../../dom.js";
import { className, tint } from "../../parts.js";

// A model may have thousands of classes, and an eye tells about five colours apart.
const MOST_COLOURS = 5;
const LEAST_APART = 40; // degrees of hue
const SPARE_HUES = Array.from({ length: 24 }, (_, step) => 15 * step);

/** For the classes that matter most in this text, their usual hue unless that is too near another. Else null. */
export function huesOf(index, { primary, secondary }, { steps, posterior }) {
  const support = new Map();
  for (const { supports, strength } of steps) support.set(supports, (support.get(supports) ?? 0) + strength);
  const strongest = [...support].sort((a, b) => b[1] - a[1]).map(([code]) => code);
  const codes = [...new Set([primary, secondary, posterior[1]?.[0], ...strongest].filter(Boolean))];
  const hues = new Map();
  const room = (hue) =>
    Math.min(...[...hues.values()].map((taken) => 180 - Math.abs(180 - Math.abs(hue - taken))));
  for (const code of codes.slice(0, MOST_COLOURS)) {
    const usual = index.hueOf(code);
    hues.set(
      code,
      room(usual) >= LEAST_APART ? usual : SPARE_HUES.reduce((a, b) => (room(b) > room(a) ? b : a)),
    );
  }
  return (code) => hues.get(code) ?? null;
}

export function drawReading(index, reading, hueOf) {
  const { steps, unread } = reading;
  const strongest = steps.reduce((most, step) => Math.max(most, step.strength), 1e-9);
  const name = (code) => className(index, code, hueOf(code));
  const marks = [];
  const bars = steps.map(({ magnitude, direction }, number) => {
    const shape = { x: number + 0.08, width: 0.84, y: 1 - magnitude, height: magnitude };
    return svg("rect", { ...shape, ...tint(hueOf(direction)) });
  });
  const caption = el("p.caption.row");
  const last = steps.length - 1;
  const slider = el("input", { type: "range", min: 0, max: last, value: last, "aria-label": "Keyword" });
  let current = last;

  function point(number) {
    const { keyword, supports, magnitude, direction } = steps[number];
    for (const node of [marks[current], bars[current]]) node?.classList.remove("current");
    for (const node of [marks[number], bars[number]]) node?.classList.add("current");
    current = slider.value = number;
    const distance = `Magnitude ${magnitude.toFixed(3)}, towards`;
    fill(
      caption,
      el("b", `“${keyword}”`),
      "supports",
      name(supports),
      el("span.push", distance),
      name(direction),
    );
    const spoken = `${keyword} supports ${index.nameOf(supports)}. ${distance} ${index.nameOf(direction)}`;
    slider.setAttribute("aria-valuetext", spoken);
  }

  const coloured = (spans) =>
    spans.map(([text, number]) => {
      if (number === null) return text;
      const { supports, strength } = steps[number];
      const look = { ...tint(hueOf(supports)), "--strength": (Math.max(strength, 0) / strongest) ** 0.7 };
      return (marks[number] = el("mark.keyword", { ...look, onpointerenter: () => point(number) }, text));
    });
  const text = el(
    ".read.padded",
    { dir: "auto", tabindex: 0, role: "region", "aria-label": "The text as it was read" },
    reading.title.length > 0 && el("p.read-title", coloured(reading.title)),
    el(
      "p",
      coloured(reading.text),
      unread.length > 0 && [
        el("span.stop", "Reading stopped here"),
        el(
          "span.unread",
          unread.map(([piece]) => piece),
        ),
      ],
    ),
  );

  const onpointermove = ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    point(Math.max(0, Math.min(last, Math.floor(((clientX - left) / width) * steps.length))));
  };
  const frame = { viewBox: `0 0 ${steps.length} 1`, preserveAspectRatio: "none", role: "img" };
  const plot = svg("svg", { ...frame, "aria-label": "Magnitude after each keyword", onpointermove }, bars);
  slider.addEventListener("input", () => point(slider.valueAsNumber));
  point(last);

  const supported = [...new Set(steps.map((step) => step.supports))];
  const legend = supported.filter((code) => hueOf(code) !== null).map(name);
  const others = legend.length < supported.length && el("span.class-name", tint(null), "others");
  return el(
    "section.panel",
    el("header", el("h2", plural(steps.length, "keyword")), el(".row.legend", legend, others)),
    text,
    el(
      ".padded",
      el("h3", "Magnitude after each keyword, in the colour of its direction"),
      el(".chart", el(".axis", el("span", "1"), el("span", "0.5"), el("span", "0")), plot, slider),
      caption,
    ),
    stepTable(steps, name),
  );
}

/** Built when it is opened, since a long text has thousands of steps. */
function stepTable(steps, name) {
  const columns = [
    ["Step", (_, number) => count(number + 1)],
    ["Keyword", (step) => step.keyword],
    ["Supports", (step) => name(step.supports)],
    ["Buffer", (step) => step.buffer],
    ["Magnitude", (step) => step.magnitude.toFixed(3)],
    ["Direction", (step) => name(step.direction)],
    ["Bits gained", (step) => step.information.toFixed(3)],
    ["Note", (step) => step.note],
  ].filter(([, cell]) => steps.some(cell));
  const body = el(".scroll", { tabindex: 0 });
  const ontoggle = () => {
    const rows = steps.map((step, number) =>
      el(
        "tr",
        columns.map(([, cell]) => el("td", cell(step, number))),
      ),
    );
    fill(
      body,
      el(
        "table",
        el(
          "thead",
          el(
            "tr",
            columns.map(([head]) => el("th", head)),
          ),
        ),
        el("tbody", rows),
      ),
    );
  };
  return el("details.padded", { ontoggle }, el("summary", "Every step"), body);
}

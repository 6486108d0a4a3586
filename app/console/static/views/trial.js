// What a topic matched in the sample, beside what a class holds.

import { count, el, fill, percent, plural } from "../dom.js";
import { choices, classPicker, documentCard, figure, menu, noDocuments, notice } from "../parts.js";

export function drawTrial(view, tried, tryRules) {
  const { index, params } = view;
  if (!tried.sampled) {
    return params.among
      ? notice("Nothing to try it on", "No document holds the words under Among.")
      : noDocuments(index);
  }
  const summary = el("section.panel.route", pickers(view, tried, tryRules), figures(tried));
  const parts = ["rule", "both", "class"].map((key) => [key, tried.groups[key].count]);
  if (parts.every(([, size]) => !size)) {
    const advice = "Loosen the rule, take a larger sample, or narrow the sample with words under Among.";
    return [summary, notice("No matches", advice)];
  }
  summary.append(
    el(
      ".overlap",
      parts.map(([key, size]) => el(`i.${key}`, { "--size": size })),
    ),
  );
  return [summary, el(".pair", matches(view, tried.groups), misses(index, tried.groups.class))];
}

function pickers({ index, params }, { topics, topic, code }, tryRules) {
  const named = topics.map(([name, size]) => [name, `${name} (${count(size)})`]);
  const closest = code && !params.class ? `Closest class: ${index.nameOf(code)}` : "Closest class";
  return el(
    ".row",
    menu("Topic", named, topic, (chosen) => tryRules({ topic: chosen })),
    classPicker(index, "Beside", closest, params.class ?? "", (chosen) => tryRules({ class: chosen })),
  );
}

function figures({ code, sampled, total, groups }) {
  const both = groups.both.count;
  const [matched, held] = [groups.rule.count + both, groups.class.count + both];
  const scope =
    sampled < total ? `of ${count(sampled)} drawn from ${count(total)}` : `of ${plural(total, "document")}`;
  const recall = held ? `The rule finds ${percent(both / held)} of them` : "None of the sample";
  const precision = matched ? `${percent(both / matched)} of the rule’s matches` : "The rule matches nothing";
  return el(
    ".figures",
    { role: "status" },
    figure("The rule matches", count(matched), el("p", scope)),
    code && figure("Both", count(both), el("p", precision)),
    code && figure("The class holds", count(held), el("p", recall)),
  );
}

function matches({ index, params, change }, groups) {
  const list = el("div");
  const show = (key) => fill(list, documents(index, groups[key]));
  const shown = ["rule", "both"].find((key) => key === params.show) ?? (groups.both.count ? "both" : "rule");
  const options = [
    ["rule", "Only the rule"],
    ["both", "Both"],
  ].map(([key, text]) => [key, legend(key, text, groups[key])]);
  const tabs = choices("Matches", options, shown, (key) => {
    change({ show: key });
    show(key);
  });
  return el("section.panel", { "aria-label": "Matched by the rule" }, el("header", tabs), show(shown));
}

function misses(index, group) {
  const heading = el("h2.row", legend("class", "Only the class", group));
  return el(
    "section.panel",
    { "aria-label": "Missed by the rule" },
    el("header", heading),
    el("div", documents(index, group)),
  );
}

const legend = (key, text, group) => [el(`i.swatch.${key}`), text, el("small", count(group.count))];

function documents(index, { count: size, cards }) {
  if (!size) return el("p.padded.soft", "No documents.");
  const rest = size > cards.length && el("p.padded.soft", `and ${count(size - cards.length)} more`);
  return [
    el(
      "ol.cards",
      cards.map((card) => documentCard(index, card)),
    ),
    rest,
  ];
}

// What a topic matched in the sample, beside what a class holds.

import { count, el, fill, percent, plural } from "../../dom.js";
import { choices, className, documentCard, figure, menu, noDocuments, notice } from "../../parts.js";
import { classPicker } from "../../picker.js";

export function drawTrial(view, tried, tryRules) {
  const { index, params } = view;
  if (!tried.sampled) {
    return params.among
      ? notice("Nothing to try it on", "No document holds the words under Among.")
      : noDocuments(index);
  }
  const summary = el(
    "section.panel.route",
    pickers(view, tried, tryRules),
    figures(index, tried),
    dropped(tried.dropped),
  );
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
  const pages = Object.fromEntries(parts.map(([key]) => [key, tried.groups[key].page]));
  const list = (key) =>
    documents(index, key, tried.groups[key], (page) => tryRules({}, { ...pages, [key]: page }));
  return [summary, el(".pair", matches(view, tried.groups, list), misses(tried.groups.class, list))];
}

function dropped({ count: many, names }) {
  const listed = `${names.join(", ")}${many > names.length ? ", …" : ""}`;
  const text = `This draft lacks ${plural(many, "topic")} of the attached model, which training with it would drop: ${listed}.`;
  return many > 0 && el("p.caution", text);
}

function pickers({ index, params }, { topics, topic }, tryRules) {
  const named = topics.map(([name, size, hidden]) => [
    name,
    `${name} (${count(size)}${hidden ? ", hidden" : ""})`,
  ]);
  return el(
    ".row",
    menu("Topic", named, topic, (chosen) => tryRules({ topic: chosen })),
    classPicker(index, "Beside", "Closest class", params.class ?? "", (chosen) =>
      tryRules({ class: chosen }),
    ),
  );
}

function figures(index, { code, sampled, total, groups }) {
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
    code && figure("The class holds", count(held), className(index, code), el("p", recall)),
  );
}

function matches({ params, change }, groups, list) {
  const body = el("div");
  const show = (key) => fill(body, list(key));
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

function misses(group, list) {
  const heading = el("h2.row", legend("class", "Only the class", group));
  return el(
    "section.panel",
    { "aria-label": "Missed by the rule" },
    el("header", heading),
    el("div", list("class")),
  );
}

const legend = (key, text, group) => [el(`i.swatch.${key}`), text, el("small", count(group.count))];

function documents(index, key, { count: size, page, start, cards }, turn) {
  if (!size) return el("p.padded.soft", "No documents.");
  const end = start + cards.length;
  // Not `disabled`, which would take the focus away at the last page.
  const button = (text, step, isPossible) =>
    el(
      "button",
      {
        "aria-disabled": !isPossible,
        "data-key": `${key}:${text}`,
        onclick: () => isPossible && turn(page + step),
      },
      text,
    );
  const pager = el(
    ".pager.row.spread",
    button("Previous", -1, start > 0),
    el("span.soft", `${count(start + 1)} to ${count(end)} of ${count(size)}`),
    button("Next", 1, end < size),
  );
  return [
    cards.length < size && pager,
    el(
      "ol.cards",
      cards.map((card) => documentCard(index, card)),
    ),
  ];
}

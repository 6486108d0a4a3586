// Explain: a text, the decision on it, and how the model came to that.

import { loader } from "../api.js";
import { el, fill, onPause, percent } from "../dom.js";
import { chip, className, figure, meter, notice } from "../parts.js";
import { drawReading, huesOf } from "./reading.js";

const STATUSES = {
  classified: "Classified",
  low_confidence: "Best guess, under the threshold",
  unclassified: "Too little evidence for any class",
};

export function showExplain(root, view) {
  const { index, params, change, signal } = view;
  const title = el("input", { dir: "auto" });
  const placeholder = "Paste a document, or start typing";
  const text = el("textarea", { rows: 12, dir: "auto", placeholder, "data-main": true });
  const extras = index.fields.map((name) => [name, el("input")]);
  const source = el("bdi.id");
  const result = el(".stack");
  const load = loader(result, view);

  function explain() {
    if (!(title.value + text.value).trim()) {
      load.cancel();
      const invitation =
        "Each keyword takes the colour of the class it supports, and the magnitude rises until " +
        "the decision is safe. Paste a text, or take a random document from the index.";
      return fill(result, notice("See how a text is read", invitation));
    }
    const fields = Object.fromEntries(extras.map(([name, input]) => [name, input.value]));
    load("explain", { title: title.value, text: text.value, fields }, (answer) =>
      fill(result, draw(index, answer)),
    );
  }

  function takeDocument(id) {
    load("document", { id }, (found) => {
      change({ doc: found.id, title: null, text: null }, !id);
      [title.value, text.value, source.textContent] = [found.title.replace(/\s/g, " "), found.text, found.id];
      for (const [name, input] of extras) input.value = found.fields[name].replace(/\s/g, " ");
      explain();
    });
  }

  const field = (name, input) => el("label.field", el("span", name), input);
  const form = el(
    ".panel.padded.stack",
    field("Title", title),
    field("Text", text),
    extras.map(([name, input]) => field(name, input)),
    el(".row.spread", el("button", { onclick: () => takeDocument(null) }, "Random document"), source),
  );
  root.append(el(".split", form, result));
  onPause(form, signal, 200, () => {
    change({ doc: null, title: title.value, text: text.value });
    fill(source);
    explain();
  });
  if (params.doc) return takeDocument(params.doc);
  [title.value, text.value] = [params.title ?? "", params.text ?? ""];
  explain();
  if (!text.value) text.focus();
}

function draw(index, { decision, reading, evidence }) {
  const hueOf = reading ? huesOf(decision, reading) : (code) => index.hueOf(code);
  const { primary, secondary, codes, confidence, magnitude, status } = decision;
  const others = codes.filter((code) => code !== primary);
  const figures = el(
    ".figures",
    { role: "status" },
    figure(
      "Primary class",
      primary ? className(index, primary, hueOf(primary)) : "None",
      el("p", STATUSES[status]),
    ),
    primary && figure("Confidence", percent(confidence), el("p", `Magnitude ${magnitude.toFixed(3)}`)),
    reading?.steps.length > 0 &&
      figure("Read", percent(reading.share), el("p", reading.unread.length ? "Stopped early" : "To the end")),
  );
  const chips = others.map((code) => chip(index, code, code === secondary && "secondary", hueOf(code)));
  const also = chips.length > 0 && el(".row", el("h3", "Other codes"), chips);
  const verdict = el("section.panel.route", figures, also);
  if (!reading) {
    const why =
      "A model’s keywords come from documents, so seeing them takes read access to the index `.classmark`.";
    return [verdict, notice("Keywords are hidden", why)];
  }
  return [
    verdict,
    reading.steps.length > 0 && drawReading(index, reading, hueOf),
    reading.posterior.length > 0 && panel("Likeliest classes", posterior(index, reading.posterior, hueOf)),
    evidence.length > 0 && panel("Topics met", el("ul.tree", evidence.map(evidenceTree))),
  ];
}

const panel = (heading, body) => el("section.panel", el("header", el("h2", heading)), el(".padded", body));

function posterior(index, likeliest, hueOf) {
  const line = ([code, share]) =>
    el(
      ".line",
      className(index, code, hueOf(code)),
      el("span.number", percent(share)),
      meter(share, hueOf(code)),
    );
  return el(".lines", likeliest.map(line));
}

function evidenceTree({ rule, holds, parts, words, weight, note }) {
  const remark = [
    weight !== null && `weight ${weight}`,
    ...new Set(words.map(({ text }) => `“${text}”`)),
    note,
  ];
  return el(
    "li",
    el(holds ? "span.tag.gained" : "span.tag", holds ? "yes" : "no"),
    el("code", rule),
    el("span.soft", remark.filter(Boolean).join(", ")),
    parts.length > 0 && el("ul", parts.map(evidenceTree)),
  );
}

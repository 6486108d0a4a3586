// Explain: a text, the decision on it, and how the model came to that.

import { loader } from "../../api.js";
import { count, el, fill, onPause, percent } from "../../dom.js";
import { Drafts } from "../../drafts.js";
import { chip, className, figure, meter, notice, prose } from "../../parts.js";
import { drawReading, huesOf } from "./reading.js";

const TOPICS_OPEN = 2;
const TOPICS_LISTED = 10;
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
  const extras = index.fields.map((name) => [name, el("textarea.short", { rows: 1, dir: "auto" })]);
  const inputs = [
    ["title", title],
    ["text", text],
    ...extras.map(([name, input]) => [`field.${name}`, input]),
  ];
  const content = () => Object.fromEntries(inputs.map(([key, input]) => [key, input.value]));
  const source = el("bdi.id");
  const result = el(".stack");
  const load = loader(result, view);
  let held = null; // what the index holds for the document, while that is shown unedited
  const drafts = new Drafts(view, {
    kind: "explain",
    storage: "sessionStorage", // documents should not outlast the tab
    starts: [],
    unedited: () => (params.doc ? "A document of the index" : "New text"),
    show,
  });

  function show(given) {
    for (const [key, input] of inputs) input.value = given[key] ?? "";
    explain();
  }

  function explain() {
    if (!held && !inputs.some(([, input]) => input.value.trim())) {
      load.cancel();
      const invitation =
        "Each keyword takes the colour of the class it supports, and the magnitude rises until " +
        "the decision is safe. Paste a text, or take a random document from the index.";
      return fill(result, notice("See how a text is read", invitation));
    }
    const fields = Object.fromEntries(extras.map(([name, input]) => [name, input.value]));
    load("explain", { title: title.value, text: text.value, fields }, (answer) =>
      fill(result, draw(index, answer, held)),
    );
  }

  function takeDocument(id, within) {
    load("document", { id, within }, (found) => {
      const typed = Object.fromEntries(inputs.map(([key]) => [key, null]));
      change(
        { ...typed, draft: null, doc: found.id, within: found.index !== index.name && found.index },
        !id,
      );
      drafts.leave();
      [held, source.textContent] = [found.stored, found.id];
      const fields = Object.entries(found.fields).map(([name, value]) => [`field.${name}`, value]);
      show({ title: found.title.replace(/\s/g, " "), text: found.text, ...Object.fromEntries(fields) });
    });
  }

  const field = (name, input) => el("label.field", el("span", name), input);
  const oninput = () => {
    load.cancel(); // a document on its way must not land on what is being typed
    held = null;
    fill(source);
    drafts.save(content(), title.value || text.value);
  };
  const fields = el(
    ".stack",
    { oninput },
    field("Title", title),
    field("Text", text),
    extras.map((one) => field(...one)),
  );
  const random = el("button", { onclick: () => takeDocument(null, null) }, "Random document");
  root.append(
    el(".split", el(".panel.padded.stack", fields, el(".row.spread", random, source), drafts.node), result),
  );
  onPause(fields, signal, 200, () => {
    if (held) return;
    change({ doc: null, within: null, ...content() });
    drafts.draw();
    explain();
  });
  const draft = drafts.resume(params.doc || inputs.some(([key]) => params[key]));
  drafts.draw();
  if (params.doc && !draft) return takeDocument(params.doc, params.within);
  show(draft ?? params);
  if (!text.value) text.focus();
}

/** A person's label, or codes that the model would no longer give. Searches see these. */
function inIndex(index, stored, decision, hueOf) {
  const chips = stored.codes
    .filter((code) => code !== stored.primary)
    .map((code) => chip(index, code, null, hueOf(code)));
  const labelled = stored.status === "labelled";
  if (!labelled && (!stored.model || stored.primary === decision.primary)) return null;
  const remark = !labelled
    ? `That came from another model or an earlier text. ${index.command("backfill")} renews it.`
    : `A person’s label outranks the model, which ${stored.primary === decision.primary ? "agrees" : "answers otherwise"}.`;
  const primary = stored.primary ? className(index, stored.primary, hueOf(stored.primary)) : "None";
  return el(
    "section.panel.route",
    { "aria-label": "In the index" },
    figure(labelled ? "Labelled by a person" : "Stored in the index", primary, el("p", prose(remark))),
    chips.length > 0 && el(".row", el("h3", "Other codes"), chips),
  );
}

function draw(index, { decision, reading, evidence }, stored) {
  const hueOf = reading ? huesOf(index, decision, reading) : (code) => index.hueOf(code);
  const { primary, secondary, codes, confidence, magnitude, status } = decision;
  const others = codes.filter((code) => code !== primary);
  const figures = el(
    ".figures",
    { role: "status" },
    figure(
      stored?.status === "labelled" ? "The model’s answer" : "Primary class",
      primary ? className(index, primary, hueOf(primary)) : "None",
      el("p", STATUSES[status]),
    ),
    primary &&
      figure(
        "Confidence",
        percent(confidence),
        el("p", !index.measured && "Not measured. ", `Magnitude ${magnitude.toFixed(3)}`),
      ),
    reading?.steps.length > 0 &&
      figure("Read", percent(reading.share), el("p", reading.unread.length ? "Stopped early" : "To the end")),
  );
  const chips = others.map((code) => chip(index, code, code === secondary && "secondary", hueOf(code)));
  const also = chips.length > 0 && el(".row", el("h3", "Other codes"), chips);
  const verdict = [
    stored && inIndex(index, stored, decision, hueOf),
    el("section.panel.route", figures, also),
  ];
  if (!reading) {
    const why =
      "A model’s keywords come from documents, so seeing them takes read access to the index `.classmark`.";
    return [verdict, notice("Keywords are hidden", why)];
  }
  return [
    verdict,
    reading.steps.length > 0 && drawReading(index, reading, hueOf),
    reading.posterior.length > 0 && panel("Likeliest classes", posterior(index, reading.posterior, hueOf)),
    evidence.length > 0 && panel("Topics met", topicsMet(index, evidence, hueOf)),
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

/** Many topics are listed by name, and open one by one. */
function topicsMet(index, trees, hueOf) {
  const topic = ({ rule, note, parts }, place) => {
    const code = rule.replace(/^topic:/, "");
    const summary = el("summary", className(index, code, hueOf(code)), el("span.soft", note));
    return el("details", { open: place < TOPICS_OPEN }, summary, el("ul.tree", parts.map(evidenceTree)));
  };
  const shown = trees.map(topic);
  const rest = shown.splice(TOPICS_LISTED);
  const onclick = ({ target }) => target.replaceWith(...rest);
  return el(
    ".topics-met",
    shown,
    rest.length > 0 && el("button.link", { onclick }, `and ${count(rest.length)} more`),
  );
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

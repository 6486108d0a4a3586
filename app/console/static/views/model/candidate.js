// A candidate beside the attached model: how it was made, how the two did, and what would change.

import { count, el, percent, plural } from "../../dom.js";
import { chip, figure, marked, meter, prose } from "../../parts.js";

const MOST_RENAMED = 50; // that are listed

export function drawCandidate(index, job, cards) {
  const { training, notes } = job.candidate;
  const unchanged = "Only names change. Every document keeps its classes.";
  return [
    el(
      ".padded.stack",
      training ? drawTraining(index, job.candidate) : el("p", unchanged),
      notes.map((note) => el("p.caution", prose(note))),
      drawClasses(index, job),
    ),
    training?.comparison?.changed.length > 0 && drawExamples(index, job, cards),
  ];
}

function drawTraining(index, { training, is_measured: isMeasured }) {
  const { comparison, effect } = training;
  const accuracy = (label, right) =>
    figure(
      label,
      percent(right / comparison.judged),
      meter(right / comparison.judged),
      el("p", `right on ${count(right)} of ${plural(comparison.judged, "held-out label")}`),
    );
  const share = (part) => percent(part / effect.documents);
  const measuring =
    isMeasured !== index.measured &&
    (isMeasured
      ? "Its confidence is now measured."
      : "Its confidence is not measured, so no answer will count as classified.");
  return [
    el("p.finding", finding(training)),
    el(
      ".figures",
      comparison && [
        accuracy("Attached", comparison.right_before),
        accuracy("Candidate", comparison.right_after),
      ],
      effect && [
        figure(
          "Change class",
          share(effect.moved),
          el("p", `of ${count(effect.documents)} unlabelled documents`),
        ),
        effect.sure_before + effect.sure_after > 0 &&
          figure(
            "Classified surely",
            share(effect.sure_after),
            el("p", `of those, from ${share(effect.sure_before)}`),
          ),
      ],
    ),
    el("p.hint", [origin(training), measuring].filter(Boolean).join(" ")),
    comparison && el("p.hint", fairness(training)),
    !training.knows_labelled &&
      el(
        "p.caution",
        "The attached model does not record all that it learned from. ",
        comparison && "If it saw some of these labels, its figure is too high. ",
        training.way !== "adjusted" && "If it had documents that the index lacks, the candidate knows less.",
      ),
  ];
}

function finding({ comparison, labelled, new_labels: fresh }) {
  if (!comparison) {
    const why = !labelled
      ? "no document has a label"
      : fresh
        ? `only ${plural(fresh, "label is", "labels are")} new to the attached model`
        : "the attached model has learned from every labelled document";
    return [el("strong", "The two cannot be compared: "), `${why}.`];
  }
  const { gained, lost, p_value: p, is_beyond_chance: isClear } = comparison;
  const verdict = !isClear
    ? "The difference is within chance."
    : `The candidate is ${gained > lost ? "better" : "worse"}, beyond chance.`;
  const odds = p < 0.001 ? "p < 0.001" : `p = ${p.toPrecision(2)}`;
  return [
    el(isClear && gained < lost ? "strong.worse" : "strong", verdict),
    ` ${plural(gained, "document")} became right and ${count(lost)} became wrong (${odds}).`,
  ];
}

function origin({ way, labelled, missing, stand_ins: standIns }) {
  const labels = plural(labelled, "label");
  const lacking =
    missing > 0
      ? ` The index lacks ${count(missing)} of the labelled documents that the attached model learned from.`
      : "";
  const predictions = `${count(standIns)} of its sure predictions, as model-labelled documents`;
  if (way === "afresh") return `The candidate was trained afresh, with ${labels}.${lacking}`;
  if (way === "adjusted")
    return `The candidate keeps what the attached model learned, adjusted to ${labels} and held steady by ${predictions}.${lacking}`;
  return `The candidate was trained afresh from the attached model: on ${predictions}${labelled ? `, and on ${labels}` : ""}.${lacking}`;
}

function fairness({ labelled, new_labels: fresh }) {
  const seen =
    labelled > fresh
      ? ` The ${count(labelled - fresh)} that the attached model learned from are left out.`
      : "";
  return (
    `The new labels were hidden a third at a time, to test a trial of the candidate that had not seen them.${seen} ` +
    "Where documents were labelled for being hard, both models do better on the whole index, and differ less."
  );
}

function drawClasses(index, { names, merges, candidate }) {
  const nameOf = (code) => (Object.hasOwn(names, code) ? names[code] || code : index.nameOf(code));
  const line = (heading, items, all = items.length) =>
    all > 0 &&
    el(
      ".row",
      el("h3", heading),
      items,
      all > items.length && el("span.hint", `and ${count(all - items.length)} more`),
    );
  const step = (code, to) => el("span.row.renamed", chip(index, code), "→", el("bdi", to));
  const renamed = Object.entries(names);
  const lines = [
    line(
      "New classes",
      candidate.gained.map((code) => el("bdi.tag.gained", code)),
      candidate.gained_count,
    ),
    line(
      "Lost classes",
      candidate.lost.map((code) => chip(index, code)),
      candidate.lost_count,
    ),
    line(
      "Merged",
      Object.entries(merges).map(([code, into]) => step(code, nameOf(into))),
    ),
    line(
      "Renamed",
      renamed.slice(0, MOST_RENAMED).map(([code]) => step(code, nameOf(code))),
      renamed.length,
    ),
  ];
  const lost =
    "No document would get a lost class again, since the candidate found nothing to learn it from.";
  return [
    lines.some(Boolean) ? lines : el("p.hint", "No class is gained or lost."),
    candidate.lost_count > 0 && el("p.caution", lost),
  ];
}

function drawExamples(index, { candidate }, cards) {
  const { comparison, example_ids: ids } = candidate.training;
  const byId = new Map(cards.map((card) => [card.id, card]));
  const answer = (code) => (code === null ? el("span.tag", "unclassified") : chip(index, code));
  const example = ({ label, before, after, gain }, place) => {
    const card = byId.get(ids[place]);
    const flag =
      gain > 0
        ? el("span.tag.gained", "now right")
        : gain < 0
          ? el("span.tag.lost", "now wrong")
          : el("span.tag", "still wrong");
    const link = { href: index.link("explain", { doc: ids[place] }), dir: "auto" };
    return (
      card &&
      el(
        "li.card",
        el(".row.spread", el("a.card-title", link, card.title.length ? marked(card.title) : card.id), flag),
        card.text.length > 0 && el("p.excerpt", { dir: "auto" }, marked(card.text)),
        el(
          ".row",
          answer(before),
          "→",
          answer(after),
          gain === 0 && [el("span.hint", "labelled"), chip(index, label)],
        ),
      )
    );
  };
  return [
    el("header", el("h2", "Some held-out documents that change")),
    el("ol.cards", comparison.changed.map(example)),
  ];
}

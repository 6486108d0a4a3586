// A candidate beside the attached model: how it was made, how the two did, and what would change.

import { count, el, percent, plural } from "../../dom.js";
import { chip, figure, marked, meter, prose } from "../../parts.js";

const MOST_RENAMED = 50; // that are listed
const FEW_LABELS = 5;

export function drawCandidate(index, job, cards) {
  const { training, notes } = job.candidate;
  const unchanged = "Nothing was trained. Only names change, and labels that are merged.";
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

/** Labels that were picked where the attached model doubts favour any other, so random ones decide. */
const decisive = (comparison) => comparison && (comparison.at_random ?? comparison.overall);

/** New classes that would take many documents on the word of a few labels. */
const thinClasses = ({ gained, training: { uses, effect } }) =>
  gained.filter((code) => uses[code] < FEW_LABELS && effect?.taken[code] > FEW_LABELS);

/** Whether anything on the page speaks against it. */
export function isDoubtful(candidate) {
  if (!candidate.training) return false;
  return isBehind(candidate.training.comparison) || thinClasses(candidate).length > 0;
}

const isBehind = (comparison) =>
  [comparison?.overall, comparison?.at_random].some((tally) => tally && tally.lost > tally.gained);

function drawTraining(index, { training, is_measured: isMeasured }) {
  const { comparison, effect } = training;
  const tally = decisive(comparison);
  const accuracy = (label, right) =>
    figure(
      label,
      percent(right / tally.judged),
      meter(right / tally.judged),
      el("p", `right on ${count(right)} of ${plural(tally.judged, "held-out label")}`),
    );
  const share = (part) => percent(part / effect.documents);
  const basis = isAllRandom(comparison)
    ? "on these labels"
    : "but on labels that are no random sample, so it may be off";
  const measuring =
    isMeasured !== index.measured &&
    (isMeasured
      ? `Its confidence is now measured, ${basis}.`
      : "Its confidence is not measured, so no answer will count as classified.");
  const whose = training.way === "afresh" ? "its figure is" : "both figures are";
  return [
    el("p.finding", tally ? finding(comparison) : whyUncompared(training)),
    tally && advice(comparison),
    el(
      ".figures",
      tally && [accuracy("Attached", tally.right_before), accuracy("Candidate", tally.right_after)],
      effect && [
        figure(
          "Would get another class",
          share(effect.moved),
          el("p", `of ${count(effect.documents)} unlabelled documents`),
        ),
        effect.sure_before + effect.sure_after > 0 &&
          figure(
            "Would be sure",
            share(effect.sure_after),
            el("p", `of the same documents (now ${share(effect.sure_before)})`),
          ),
      ],
    ),
    tally && el("p", sample(comparison)),
    el("p.hint", [origin(training), measuring, tally && fairness(training)].filter(Boolean).join(" ")),
    !training.knows_labelled &&
      el(
        "p.caution",
        "The attached model does not record all that it learned from. ",
        tally && `If it saw some of these labels, ${whose} too high. `,
        training.way !== "adjusted" && "If it had documents that the index lacks, the candidate knows less.",
      ),
  ];
}

function whyUncompared({ labelled, new_labels: fresh }) {
  const few = `only ${plural(fresh, "label is", "labels are")} new to the attached model`;
  const none = labelled
    ? "the attached model has learned from every labelled document"
    : "no document has a label";
  return [el("strong", "The two cannot be compared: "), `${fresh ? few : none}.`];
}

function finding(comparison) {
  const { judged, gained, lost, p_value: p, is_beyond_chance: isClear } = decisive(comparison);
  const labels = comparison.at_random
    ? `On the ${count(judged)} labels that were drawn at random`
    : "On these labels, which are no random sample";
  const verdict = isClear
    ? `the candidate is ${gained > lost ? "better" : "worse"}, beyond chance`
    : "the difference is within chance";
  const odds = p < 0.001 ? "p < 0.001" : `p = ${p.toPrecision(2)}`;
  return [
    el(isClear && gained < lost ? "strong.worse" : "strong", `${labels}, ${verdict}.`),
    ` ${plural(gained, "document")} became right and ${count(lost)} became wrong (${odds}).`,
  ];
}

function advice(comparison) {
  if (isBehind(comparison))
    return el("p", "Unless you need its new classes, discard it, label more documents, and retrain.");
  const more = "These labels do not speak against attaching it. More would show whether it is better.";
  return !decisive(comparison).is_beyond_chance && el("p", more);
}

const isAllRandom = (comparison) =>
  Boolean(comparison?.at_random) && comparison.at_random.judged === comparison.overall.judged;

/** How far the labels speak for the index. */
function sample(comparison) {
  if (isAllRandom(comparison)) return "These labels speak for the whole index.";
  const bias = "Documents that were picked for being hard lower both figures, and favour any new model.";
  if (!comparison.at_random)
    return `${bias} For a verdict on the whole index, label a few dozen in Review’s queue At random.`;
  const { judged, right_before: before, right_after: after } = comparison.overall;
  return (
    `Only those speak for the whole index. On all ${count(judged)} new labels, the attached model has ` +
    `${percent(before / judged)} and the candidate ${percent(after / judged)}. ${bias}`
  );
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
  return `The new labels were hidden a third at a time, to test a trial of the candidate made without them.${seen}`;
}

function drawGained(candidate) {
  const { gained, training } = candidate;
  const { uses, effect } = training;
  const describe = (code) =>
    plural(uses[code], "label") +
    (effect ? `, would get ${count(effect.taken[code])} of ${count(effect.documents)}` : "");
  const thin = thinClasses(candidate);
  const warning = `A new class with under ${FEW_LABELS} labels is mostly a guess. Check and add to the labels of `;
  return {
    items: gained.map((code) =>
      el("span.row.gained", el("bdi.tag.gained", code), el("span.hint", describe(code))),
    ),
    caution:
      thin.length > 0 && el("p.caution", warning, el("bdi", thin.join(", ")), " before you attach it."),
  };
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
  const gained = candidate.training && drawGained(candidate);
  const renamed = Object.entries(names);
  const lines = [
    line("New classes", gained?.items, candidate.gained_count),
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
    gained?.caution,
    candidate.lost_count > 0 && el("p.caution", lost),
  ];
}

function drawExamples(index, { candidate }, cards) {
  const { comparison, examples } = candidate.training;
  const byId = new Map(cards.map((card) => [`${card.index}/${card.id}`, card]));
  const answer = (code) => (code === null ? el("span.tag", "unclassified") : chip(index, code));
  const example = ({ label, before, after, gain }, place) => {
    const [within, doc] = examples[place];
    const card = byId.get(`${within}/${doc}`);
    const flag =
      gain > 0
        ? el("span.tag.gained", "now right")
        : gain < 0
          ? el("span.tag.lost", "now wrong")
          : el("span.tag", "still wrong");
    const link = { href: index.link("explain", { doc, within }), dir: "auto" };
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

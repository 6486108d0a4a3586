// The index's retraining job in each of its states, with what can be done about it.

import { addressOf } from "../../address.js";
import { count, el, plural } from "../../dom.js";
import { confirmed, prose } from "../../parts.js";
import { drawCandidate, isDoubtful } from "./candidate.js";

const SHARED = "It goes for everyone who works on this index. The labels stay.";
const UNFINISHED =
  "Some documents may still have the earlier model’s classes, and routing may not be calibrated. " +
  "Try again goes on from where the job stopped.";

export const isRunning = (job) => job?.state === "training" || job?.state === "attaching";

export function pointTo(job) {
  const link = el("a.more", { href: addressOf("model", { index: job.index }) }, "Open it there");
  return el("p.hint", el("bdi", job.index), " has a job of its own. ", link);
}

/** `act(name, body)` makes a call about the index, which has so many `labels` now. */
export function drawJob(index, job, cards, labels, act) {
  const button = (kind, text, onclick) => el(kind, { "data-key": text, onclick }, text);
  const remove = () => act("discard", { job: job.id });
  const dismiss = button("button", "Dismiss", remove);
  const discard = (verb, question) =>
    button("button", verb, async () => (await confirmed(question, SHARED, verb)) && remove());
  const adopt = () => act("adopt", { job: job.id });
  const panel = (heading, buttons, ...content) =>
    el(
      "section.panel",
      { "aria-label": "Job" },
      el("header", el("h2", heading), el(".row", buttons)),
      content,
    );
  const elsewhere =
    job.index !== index.name && el("p.hint", `It was started on ${job.index}, and applies to all of that.`);
  const padded = (...content) => el(".padded.stack", content, elsewhere);

  if (job.state === "training") {
    return panel(
      "Making a candidate",
      discard("Stop", "Stop making the candidate?"),
      padded(drawStep(job.step), el("p.hint", "You may leave this page. The job goes on.")),
    );
  }
  if (job.state === "attaching") {
    const meanwhile =
      "Searches find every document meanwhile. Until all are reclassified, counts by class mix both models.";
    return panel("Attaching the candidate", null, padded(drawStep(job.step), el("p.hint", meanwhile)));
  }
  if (job.state === "done")
    return panel("The candidate is attached", dismiss, padded(drawAdopted(index, job.adopted)));

  const isOutdated = job.candidate && ![job.replaces, job.candidate.model].includes(index.model);
  if (job.state === "failed") {
    const isAttached = job.candidate?.model === index.model;
    const { names, merges } = job;
    const again = job.candidate ? adopt : () => act("retrain", { model: index.model, names, merges });
    const heading = isAttached
      ? "The candidate is attached, but the job did not finish"
      : job.candidate
        ? "The candidate was not attached"
        : "No candidate was made";
    return panel(
      heading,
      [
        !isOutdated && button("button.primary", "Try again", again),
        job.candidate && !isAttached ? discard("Discard", "Discard the candidate?") : dismiss,
      ],
      padded(el("p.caution", { role: "alert" }, prose(job.error)), isAttached && el("p", UNFINISHED)),
    );
  }
  const attach = async () =>
    (await confirmed("Attach the candidate?", consequences(index, job), "Attach")) && adopt();
  const outdated =
    "Another model has been attached since this candidate was made. Discard it, and start again.";
  const later = job.candidate.training ? labels - job.labels : 0;
  const lacking = `The index has gained ${plural(later, "label")} since. To learn from all, discard this and retrain.`;
  const caution = isOutdated ? outdated : later > 0 && lacking;
  return panel(
    "A candidate is ready",
    [
      !isOutdated && button(isDoubtful(job.candidate) ? "button" : "button.primary", "Attach…", attach),
      discard("Discard", "Discard the candidate?"),
    ],
    (caution || elsewhere) && padded(caution && el("p.caution", caution)),
    drawCandidate(index, job, cards),
  );
}

function drawStep({ doing, done, total }) {
  const bar = el("progress", { "aria-label": doing, ...(total > 0 && { max: total, value: done }) });
  return el(
    ".step",
    el(
      ".row.spread",
      el("strong", doing),
      total > 0 && el("span.number", `${count(done)} of ${count(total)}`),
    ),
    bar,
  );
}

function consequences(index, { merges }) {
  const routing = index.routing.calibrated
    ? "Searches run whole until routing has been calibrated again, which follows with the same settings."
    : "Routing stays uncalibrated.";
  const merged = Object.keys(merges).length
    ? " A label that is neither a correction nor in a label field stays merged even then."
    : "";
  return (
    "New documents get it at once, and all the others are then reclassified. People's labels stay. " +
    `${routing} ${index.command("attach --previous")} goes back.${merged}`
  );
}

function drawAdopted(index, { written, left, calibrated, notes }) {
  const routing = calibrated > 0 && " Routing was calibrated again.";
  const rest = `${plural(left, "document")} kept changing or could not be written. Run ${index.command("backfill")}.`;
  return [
    el("p", `Reclassified ${plural(written, "document")}.`, routing),
    [left > 0 && rest, ...notes].map((note) => note && el("p.caution", prose(note))),
  ];
}

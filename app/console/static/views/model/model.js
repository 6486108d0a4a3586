// Model: retraining from the index's labels, renaming and merging, and following the index's one job.

import { ask, loader } from "../../api.js";
import { count, el, fill, plural, refill } from "../../dom.js";
import { figure, prose } from "../../parts.js";
import { drawJob, isRunning, pointTo } from "./job.js";
import { naming } from "./naming.js";

const [BUSY_POLL, IDLE_POLL] = [500, 4000]; // milliseconds
const HINTS = {
  free: "Makes a candidate from the labels, and compares it with this model. Nothing changes until you attach it.",
  busy: "An index has one job at a time. Finish or discard the one below first.",
  empty: "No document has a label yet. Label some in Review first.",
};

export function showModel(root, view) {
  const region = el(".stack");
  root.append(region);
  loader(region, view)("model", {}, (about) => follow(region, view, about));
}

function follow(region, view, about) {
  const { index, signal } = view;
  const jobPanel = el(".stack");
  const trouble = el("p.caution", { role: "alert", hidden: true });
  const retrain = el("button.primary", { onclick: () => act("retrain", { model: index.model }) }, "Retrain");
  const hint = el("span.hint.grow");
  const mayChange = about.may_retrain && !about.obstacle;
  const names =
    mayChange &&
    naming(view, about.learned ?? index.classes, (changes) =>
      act("retrain", { model: index.model, ...changes }),
    );
  let [drawn, timer, turn, isActing, isLost] = [null, null, 0, false, false];

  function draw({ job, cards, attached }) {
    // The frame describes the index afresh, and draws this view again.
    if (attached && attached !== index.model) return dispatchEvent(new Event("hashchange"));
    if (job?.state === "done" && job.candidate.model !== index.model) job = null; // old news
    const isFree = !job || job.state === "done" || (job.state === "failed" && !job.candidate);
    retrain.disabled = !isFree || !about.labels;
    fill(hint, !isFree ? HINTS.busy : about.labels ? HINTS.free : HINTS.empty);
    if (names) names.setFree(isFree);
    const state = JSON.stringify(job && { ...job, heard: null });
    const isOthers = job && about.obstacle && job.index !== index.name; // so is the model that it replaces
    if (state !== drawn)
      refill(jobPanel, isOthers ? pointTo(job) : job && drawJob(index, job, cards, about.labels, act));
    drawn = state;
    jobPanel.hidden = !job;
    if (about.may_retrain) later(isRunning(job) ? BUSY_POLL : IDLE_POLL);
  }

  function later(milliseconds) {
    clearTimeout(timer);
    timer = setTimeout(poll, milliseconds);
  }

  function say(failure, lead = "") {
    trouble.hidden = !failure;
    if (failure) fill(trouble, el("strong", `${failure.heading}. `), lead, prose(failure.message));
  }

  /** Also while nothing runs, since someone else may start a job. */
  async function poll() {
    if (signal.aborted || isActing) return;
    if (document.hidden) return later(BUSY_POLL);
    const mine = ++turn;
    const answer = await ask("job", { index: index.name }, signal).catch((failure) => failure);
    if (signal.aborted || mine !== turn) return;
    const failed = answer instanceof Error;
    if (failed || isLost) say(failed && answer, "What you see may be out of date. ");
    isLost = failed;
    if (!failed) draw(answer);
    else if (answer.status !== 401) later(IDLE_POLL); // or the browser would keep asking for a password
  }

  /** True if it was done. */
  async function act(name, body) {
    if (isActing) return false;
    [isActing, isLost, turn] = [true, false, turn + 1];
    const answer = await ask(name, { index: index.name, ...body }).catch((failure) => failure);
    isActing = false;
    if (signal.aborted) return false;
    const failed = answer instanceof Error;
    say(failed && answer);
    if (failed) later(0);
    else draw(answer);
    (failed ? trouble : jobPanel).scrollIntoView({ block: "nearest" });
    return !failed;
  }

  fill(
    region,
    drawAttached(index, about, mayChange && el(".row", retrain, hint)),
    trouble,
    jobPanel,
    names && names.panel,
  );
  draw(about);
}

function drawAttached(index, about, retrain) {
  const { labels, in_field: inField, learned_from: learnedFrom, obstacle } = about;
  const refusal =
    "Retraining takes the operator's role, which may write to this index's mapping and to `.classmark`. " +
    "Your labels are kept for whoever has it.";
  return el(
    "section.panel.route",
    { "aria-label": "Attached model" },
    el(
      ".figures",
      figure(
        "Attached model",
        plural(index.classes.length, "class", "classes"),
        el("p", `${index.method}, `, el("code", index.model.slice(0, 12))),
      ),
      learnedFrom !== null && figure("Learned from", count(learnedFrom), el("p", "labelled documents")),
      figure(
        "Labels in the index",
        count(labels),
        el(
          "p",
          inField > 0 && `${count(inField)} only in a field. `,
          el("a.more", { href: index.link("review") }, "Label more in Review"),
        ),
      ),
    ),
    index.notes.length > 0 && el("p.hint", index.notes.join(" ")),
    retrain || el("p.caution", prose(obstacle ?? refusal)),
  );
}

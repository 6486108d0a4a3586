// Calls to the gateway, and what a view shows while they run or when they fail.

import { el, fill } from "./dom.js";
import { notice } from "./parts.js";

const HEADINGS = {
  0: "The gateway does not answer",
  401: "Sign in to the cluster",
  403: "Not allowed",
  404: "Not found",
  500: "The gateway failed",
};
const REASONS = {
  0: "Check that `classmark serve` is still running.",
  401: "The cluster wants your own credentials. Try again, and give them when the browser asks.",
  403: "The cluster does not let you do this. Ask its administrator for access.",
};
// The gateway's own words for these hold the system's error, which is for programs and logs.
const OUTAGES = {
  classmark_cluster_unreachable_exception:
    "The gateway cannot reach the cluster. Check that it is running: `classmark cluster up` starts a local one.",
  classmark_cluster_lost_exception: "The cluster broke off its answer. Check its health.",
};

class Failure extends Error {
  constructor(status, error) {
    const reason = OUTAGES[error?.type] ?? (status !== 401 && error?.reason);
    super(reason || REASONS[status] || `The answer was HTTP ${status}.`);
    this.status = status;
    this.kind = error?.type;
  }

  get heading() {
    if (this.kind === "classmark_model_exception") return "The model cannot be loaded";
    return (
      HEADINGS[this.status] ?? (this.status >= 500 ? "The cluster is not answering" : "That did not work")
    );
  }
}

export async function ask(name, body = {}, signal = null) {
  const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
  // Not a relative URL, which fetch refuses on a page opened as user:password@host.
  const response = await fetch(`${location.origin}${location.pathname}console/${name}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body, wellFormed),
    signal,
  }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  throw new Failure(response?.status ?? 0, answer?.error);
}

export function failureNotice(failure, retry, ...more) {
  const box = notice(failure.heading, failure.message, el("button", { onclick: retry }, "Try again"), more);
  box.classList.add("failure");
  box.setAttribute("role", "alert");
  return box;
}

/**
 * Makes `load(name, body, draw)`, which asks about the view's index and draws the answer.
 * Only the latest call counts. `region` is busy meanwhile, and shows a failure unless `onFailure` takes it.
 */
export function loader(region, { index, signal }, onFailure = () => false) {
  let latest = new AbortController();
  function cancel() {
    latest.abort();
    latest = new AbortController();
    region.removeAttribute("aria-busy");
  }
  async function load(name, body, draw) {
    cancel();
    const wanted = AbortSignal.any([signal, latest.signal]);
    region.setAttribute("aria-busy", "true");
    const outcome = await ask(name, { index: index.name, ...body }, wanted).catch((failure) => failure);
    if (wanted.aborted) return;
    region.removeAttribute("aria-busy");
    if (!(outcome instanceof Failure)) draw(outcome);
    else if (!onFailure(outcome))
      fill(
        region,
        failureNotice(outcome, () => load(name, body, draw)),
      );
  }
  return Object.assign(load, { cancel });
}

"""What routing keeps, saves and does to relevance on a set of queries, and where it does worst."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np
from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.engine.progress import Progress, unwatched
from classmark.engine.taxonomy import Taxonomy
from classmark.evaluation.report.sections import listed
from classmark.evaluation.retrieval.relevance import ByQuery, Judge, Qrels, check_judgments, difference
from classmark.evaluation.retrieval.results import (
    MODES,
    Latency,
    ModeReport,
    QueryReport,
    Regression,
    RetrievalReport,
    Run,
    TradeOff,
    kept_by_query,
    lost,
    paged,
    write_runs,
)
from classmark.evaluation.retrieval.searching import Answer, QueryRunner
from classmark.mappings.binding.binding import read_bindings
from classmark.mappings.cluster.connection import cluster_errors
from classmark.mappings.document.names import stored_taxonomy
from classmark.retrieval.query.templates import Template, checked_template
from classmark.retrieval.routing.explanation import RouteExplanation
from classmark.retrieval.routing.state import RoutingState
from classmark.retrieval.searcher import Searcher

_MOST_REGRESSIONS = 10

MOST_RESULTS = 10_000  # the cluster's default result window
_KEEPS = (0.8, 0.9, 0.95, 0.98, 0.99)
_REASONS_ASKED = 20
_PAGED = ("auto", "filter")  # they narrow a first page alone

Answers = Mapping[str, Answer]
Scores = Mapping[str, ByQuery]


def regressions(
    runner: QueryRunner, queries: Sequence[QueryReport], runs: Mapping[str, Run], k: int, named: Taxonomy
) -> list[Regression]:
    """Those that lost the most nDCG, then the most results. One that gained nDCG was not hurt."""
    changes = {it.id: it.ndcg["filter"] - it.ndcg["plain"] for it in queries if it.ndcg}
    losses = sorted(
        (changes.get(it.id, 0), it.kept, it.id) for it in queries if it.kept is not None and it.kept < 1
    )
    hurt = []
    for _, kept, query in [loss for loss in losses if loss[0] <= 0][:_MOST_REGRESSIONS]:
        documents = lost(runs["plain"][query], runs["filter"][query], k)
        classes = dict(Counter(runner.classes_of(documents).values()).most_common())
        text = runner.queries[query]
        route = runner.explain(text)
        why = _why(route, classes, named)
        hurt.append(Regression(query, text, kept, changes.get(query), list(route.classes), classes, why))
    return hurt


def _why(route: RouteExplanation, lost_classes: Mapping[str, int], named: Taxonomy) -> str:
    # Of the words that support the first class, the rarest say most about the subject.
    supporting = (step for step in route.steps if step.supports in route.classes[:1])
    leading = list(dict.fromkeys(f"“{it.keyword}”" for it in sorted(supporting, key=lambda it: it.documents)))
    cause = f" for {', '.join(leading[:3])}" if leading else ""
    chooser = "Pinned to" if route.pinned else "Routed first to"
    sentences = [f"{chooser} {named.titled(route.classes[0])}{cause}."] if route.classes else []
    for searched, fate in ((False, "not searched"), (True, "searched only in part")):
        if names := [
            f"{named.titled(code)} ({count})"
            for code, count in lost_classes.items()
            if (code in route.classes) == searched
        ]:
            sentences.append(f"Lost results are in {listed(names, 3)}, {fate}.")
    return " ".join(sentences)


def evaluate_retrieval(
    client: OpenSearch,
    index: str,
    queries: Mapping[str, str] | Iterable[str],
    qrels: Qrels | None = None,
    *,
    search: Template | None = None,
    k: int = 10,
    depth: int = 100,
    runs: str | os.PathLike[str] | None = None,
    progress: Progress = unwatched,
) -> RetrievalReport:
    """Run each query plain and in each mode. It measures the verdicts that stand, and changes none.

    `search` is a body with `{{query}}` in a string. `runs` names a folder for TREC run files.
    """
    if not 1 <= k <= depth <= MOST_RESULTS:
        raise ClassmarkError(f"k is {k} and the depth {depth}. Keep to 1 <= k <= depth <= {MOST_RESULTS:,}.")
    template = None if search is None else checked_template(search)
    runner = QueryRunner(Searcher(client, audits=False), index, _by_id(queries), progress, template)
    with cluster_errors(client):
        bindings = read_bindings(client, index).values()
        states = list(map(RoutingState.of, bindings))
        named = stored_taxonomy(client, (it.model for it in bindings))
        judging = None if qrels is None else check_judgments(client, index, runner.queries, qrels)
    size = depth if judging or runs else k
    answers = {
        mode: runner.answers(mode, k if mode in _PAGED else size, f"Searching, {mode}") for mode in MODES
    }
    ranked = {mode: _run(answers[mode]) for mode in MODES}
    for mode in _PAGED:
        ranked[mode] = {
            query: paged(first, ranked["plain"][query], size) for query, first in ranked[mode].items()
        }
    if not any(ranked["plain"].values()):
        raise ClassmarkError(f'No query finds anything in "{index}". Check the queries and the index.')
    if runs:
        write_runs(ranked, runs)

    judge = (
        Judge({query: qrels[query] for query in runner.queries if query in qrels}, k, depth)
        if qrels
        else None
    )
    scores = {mode: judge.scores(ranked[mode]) if judge else {} for mode in MODES}
    times = runner.milliseconds(k)
    modes = {mode: _mode_report(answers[mode], ranked["plain"], k, times[mode]) for mode in MODES}
    if judge:
        modes = {mode: _judged(modes[mode], scores[mode], scores["plain"]) for mode in MODES}
    by_query = _query_reports(answers["filter"], kept_by_query(ranked["plain"], ranked["filter"], k), scores)
    state = max(states, key=lambda it: it.documents)
    keeps = sorted({*_KEEPS, state.keep}) if state.table else []
    runners = {keep: replace(runner, searcher=Searcher(client, keep=keep)) for keep in keeps}
    return RetrievalReport(
        index=index,
        queries=len(runner.queries),
        k=k,
        depth=depth,
        keep=state.keep,
        not_routed_because=None if modes["filter"].routed else _commonest_reason(runner),
        without_hits=[query for query, ranking in ranked["plain"].items() if not ranking],
        judging=judging,
        **modes,
        trade_off=[_trade_off(runners[keep], keep, ranked["plain"], k, judge) for keep in keeps],
        hurt=regressions(runner, by_query, ranked, k, named),
        by_query=by_query,
    )


def _by_id(queries: Mapping[str, str] | Iterable[str]) -> dict[str, str]:
    if isinstance(queries, str):
        raise ClassmarkError("queries is a list of texts, or a dict by id. Read a file with read_queries.")
    pairs = queries.items() if isinstance(queries, Mapping) else enumerate(queries, 1)
    texts = {str(query): text for query, text in pairs}
    if not texts:
        raise ClassmarkError("There are no queries to evaluate. Give at least one.")
    for query, text in texts.items():
        if not isinstance(text, str) or not text.strip():
            raise ClassmarkError(f'Query "{query}" has no text. Remove it.')
    return texts


def _run(answers: Answers) -> Run:
    return {query: answer.ranking for query, answer in answers.items()}


def _searched(answer: Answer) -> float:
    return 1.0 if answer.share is None else answer.share


def _kept_and_share(answers: Answers, plain: Run, k: int) -> tuple[float, float]:
    return fmean(kept_by_query(plain, _run(answers), k).values()), fmean(map(_searched, answers.values()))


def _mode_report(answers: Answers, plain: Run, k: int, milliseconds: list[float]) -> ModeReport:
    routed = fmean(answer.share is not None for answer in answers.values())
    latency = Latency(*np.percentile(milliseconds, (50, 90, 99)).tolist())
    return ModeReport(*_kept_and_share(answers, plain, k), routed, latency)


def _judged(report: ModeReport, scores: Scores, plain: Scores) -> ModeReport:
    means: dict[str, Any] = {name: fmean(values.values()) for name, values in scores.items()}
    against = None if scores is plain else {name: difference(scores[name], plain[name]) for name in scores}
    return replace(report, **means, against_plain=against)


def _query_reports(filtered: Answers, kept: ByQuery, scores: Mapping[str, Scores]) -> list[QueryReport]:
    judged = scores["plain"].get("ndcg", {})
    return [
        QueryReport(
            query,
            kept.get(query),
            _searched(answer),
            {mode: scores[mode]["ndcg"][query] for mode in MODES} if query in judged else None,
        )
        for query, answer in filtered.items()
    ]


def _trade_off(runner: QueryRunner, keep: float, plain: Run, k: int, judge: Judge | None) -> TradeOff:
    answers = runner.answers("filter", k, f"Searching, --keep {keep:g}")
    ndcg = fmean(judge.scores(_run(answers))["ndcg"].values()) if judge else None
    return TradeOff(keep, *_kept_and_share(answers, plain, k), ndcg)


def _commonest_reason(runner: QueryRunner) -> str:
    texts = list(runner.queries.values())[:_REASONS_ASKED]
    reasons = Counter(runner.explain(text).reason for text in texts)
    return reasons.most_common(1)[0][0] or "the routed searches found too little, and ran again whole"

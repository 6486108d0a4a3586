"""What a retrieval evaluation finds, and the runs that it finds it in. Shares go from 0 to 1.

A run is each query's ranked documents.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from classmark.engine.errors import ClassmarkError
from classmark.engine.modelfile import write_whole

MODES = ("plain", "auto", "filter", "boost")

Ranking = dict[str, float]
"""Scores by document id, the best first."""
Run = Mapping[str, Ranking]

_SPACE = re.compile(r"\s")


@dataclass(frozen=True)
class Latency:
    """Milliseconds as the caller sees them, routing included."""

    p50: float
    p90: float
    p99: float


@dataclass(frozen=True)
class Difference:
    """One measure of a mode against plain search, query by query."""

    wins: int
    losses: int
    ties: int
    mean: float
    p_value: float | None  # a paired, two-sided t-test; None for a single query


@dataclass(frozen=True)
class ModeReport:
    kept: float  # of the plain top k
    share: float  # of the index searched
    routed: float  # of the queries
    latency_ms: Latency
    # The rest need judgments. nDCG is at k, and the others at the report's depth.
    ndcg: float | None = None
    map: float | None = None
    recall: float | None = None
    mrr: float | None = None
    against_plain: dict[str, Difference] | None = None


@dataclass(frozen=True)
class TradeOff:
    """What `filter` would do after `calibrate --keep`."""

    keep: float
    kept: float
    share: float
    ndcg: float | None


@dataclass(frozen=True)
class QueryReport:
    id: str
    kept: float | None  # by `filter`; None if plain search finds nothing
    share: float
    ndcg: dict[str, float] | None  # by mode


@dataclass(frozen=True)
class Regression:
    id: str
    text: str
    kept: float
    ndcg_change: float | None
    searched: list[str]  # the classes that it was routed to
    lost: dict[str, int]  # the classes of the plain top k that it lost, and how many in each
    why: str


@dataclass(frozen=True)
class Judging:
    judged: int  # the queries that relevance is averaged over
    unjudged: list[str]  # left out of those averages
    without_relevant: list[str]  # judged, with no relevant document: they score 0, as in trec_eval
    not_asked: list[str]  # in the judgments but not among the queries
    relevant_not_indexed: int


@dataclass(frozen=True)
class RetrievalReport:
    index: str
    queries: int
    k: int
    depth: int
    keep: float  # what the index was calibrated to keep
    not_routed_because: str | None  # set if `filter` routed no query
    whole_in_auto_because: str | None
    without_hits: list[str]  # queries for which plain search finds nothing, left out of `kept`
    judging: Judging | None
    plain: ModeReport
    auto: ModeReport
    filter: ModeReport
    boost: ModeReport
    trade_off: list[TradeOff]
    hurt: list[Regression]
    by_query: list[QueryReport]


def top(ranking: Ranking, k: int) -> list[str]:
    return list(islice(ranking, k))


def paged(first: Ranking, plain: Ranking, depth: int) -> Ranking:
    """A routed first page, then what paging shows. Measures sort by score, so later ones are scaled."""
    later = {document: score for document, score in plain.items() if document not in first}
    lowest, highest = min(first.values(), default=0), max(later.values(), default=0)
    scale = 0.999 * lowest / highest if highest > lowest > 0 else 1
    return dict(
        islice((first | {document: scale * score for document, score in later.items()}).items(), depth)
    )


def lost(plain: Ranking, routed: Ranking, k: int) -> list[str]:
    found = set(top(routed, k))
    return [document for document in top(plain, k) if document not in found]


def kept_by_query(plain: Run, routed: Run, k: int) -> dict[str, float]:
    """The share of the plain top k that is in the routed top k, for each query that finds anything."""
    return {
        query: 1 - len(lost(ranking, routed[query], k)) / min(k, len(ranking))
        for query, ranking in plain.items()
        if ranking
    }


def write_runs(runs: Mapping[str, Run], folder: str | os.PathLike[str]) -> None:
    """A file `<mode>.run` for each."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ClassmarkError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from None
    for mode, run in runs.items():
        lines = (
            f"{_word(query)} Q0 {_word(document)} {rank} {score} classmark-{mode}\n"
            for query, ranking in run.items()
            for rank, (document, score) in enumerate(ranking.items(), 1)
        )
        write_whole(Path(folder, f"{mode}.run"), "".join(lines).encode())


def _word(identifier: str) -> str:
    """The format has no quoting, so a space in an id is written as in a URL."""
    return _SPACE.sub(lambda space: quote(space[0]), identifier)

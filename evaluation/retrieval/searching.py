"""Sending an evaluation's queries to the cluster."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from classmark.engine.errors import ClassmarkError
from classmark.engine.progress import Progress
from classmark.evaluation.retrieval.results import MODES, Ranking
from classmark.mappings.cluster.connection import ClusterError
from classmark.mappings.document.layout import PRIMARY
from classmark.retrieval.cells.explanation import RouteExplanation
from classmark.retrieval.query.templates import Template, filled
from classmark.retrieval.routing.plan import KEY
from classmark.retrieval.searcher import Searcher

# Replicas score and break ties differently, so every search goes to the same copy of each shard.
_PARAMS = {"preference": "classmark-evaluate", "request_cache": False, "allow_partial_search_results": False}
_AT_ONCE = 4
IDS_AT_ONCE = 1000  # a page, and on Elasticsearch an `ids` query too, must fit the index's result window


def by_ids(documents: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Queries that together find these documents."""
    for start in range(0, len(documents), IDS_AT_ONCE):
        yield {"ids": {"values": documents[start : start + IDS_AT_ONCE]}}


@dataclass(frozen=True)
class Answer:
    ranking: Ranking
    share: float | None  # of the index searched; None if it was not routed
    seconds: float


@dataclass(frozen=True)
class QueryRunner:
    searcher: Searcher
    index: str
    queries: Mapping[str, str]
    progress: Progress
    template: Template | None = None

    def body(self, text: str, size: int = 10) -> dict[str, Any]:
        if self.template is None:
            return self.searcher.body(self.index, text, size=size)
        return filled(self.template, text) | {"from": 0, "size": size}

    def explain(self, text: str, mode: str = "filter") -> RouteExplanation:
        return self.searcher.explain(self.index, text, mode=mode, body=self.body(text))

    def answers(self, mode: str, size: int, description: str) -> dict[str, Answer]:
        """Several at once, so their times mean nothing."""
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            answers = pool.map(lambda query: self._ask(query, mode, size), self.queries)
            return dict(zip(self.queries, self.progress(answers, description), strict=True))
        finally:
            pool.shutdown(cancel_futures=True)

    def milliseconds(self, size: int, modes: Sequence[str] = MODES) -> dict[str, list[float]]:
        """One search at a time. The modes take turns to go first, as the first finds colder caches."""
        times: dict[str, list[float]] = {mode: [] for mode in modes}
        for turn, query in enumerate(self.progress(self.queries, "Timing")):
            for step in range(len(modes)):
                mode = modes[(turn + step) % len(modes)]
                times[mode].append(1000 * self._ask(query, mode, size).seconds)
        return times

    def classes_of(self, documents: Sequence[str]) -> dict[str, str]:
        """The primary class of those that have one."""
        bodies = (
            {"query": query, "size": IDS_AT_ONCE, "docvalue_fields": [PRIMARY]} for query in by_ids(documents)
        )
        hits = (hit for body in bodies for hit in self._search(body, "plain")["hits"]["hits"])
        return {hit["_id"]: hit["fields"][PRIMARY][0] for hit in hits if "fields" in hit}

    def _ask(self, query: str, mode: str, size: int) -> Answer:
        body = self.body(self.queries[query], size)
        start = time.perf_counter()
        try:
            response = self._search(body, mode)
        except ClusterError as error:
            raise ClassmarkError(f'The search for query "{query}" failed. {error}') from None
        seconds = time.perf_counter() - start
        ranking: Ranking = {}
        for hit in response["hits"]["hits"]:
            ranking.setdefault(hit["_id"], hit["_score"])  # several indices may hold one id
        share = (response[KEY]["share"] if mode != "boost" else 1.0) if KEY in response else None
        return Answer(ranking, share, seconds)

    def _search(self, body: dict[str, Any], mode: str) -> dict[str, Any]:
        routing = "off" if mode == "plain" else mode
        return self.searcher.search(self.index, body | {"_source": False}, mode=routing, params=_PARAMS)

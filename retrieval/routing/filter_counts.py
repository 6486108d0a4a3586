"""Small counts that planning needs: where a filter's documents lie, and how an index has grown.

They are asked with the searcher's own credentials, and their answers are kept for that caller alone, since
document-level security gives each another view.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from classmark.engine.distance import Vector
from classmark.mappings.binding.indices import Index
from classmark.mappings.cluster.cache import ExpiringCache
from classmark.mappings.document.layout import PRIMARY
from classmark.retrieval.query.syntax import Query
from classmark.retrieval.routing.state import Census

Ask = Callable[[str, dict[str, Any]], Any]
"""Searches an index expression, and returns the response."""

GROWTH_SECONDS = 2.0
CONDITION_SECONDS = 60.0
_CAPACITY = 2000
_MOST_BUCKETS = 65_000  # that a cluster gives by default

Answer = TypeVar("Answer")


class Asker(NamedTuple):
    ask: Ask
    caller: Hashable
    """The same for those who have the same rights. It is kept, so it must hold no credentials."""


@dataclass(frozen=True)
class Tallied:
    documents: int
    by_class: Vector


class Growth(NamedTuple):
    written: Tallied
    added: int  # documents, less those deleted
    changed: float  # as a share of those there were


@dataclass(unsafe_hash=True)
class _Question:
    caller: Hashable
    expression: str
    query: bytes
    about: str = ""
    """Names the classes, which are too many to compare on every search."""
    classes: Sequence[str] = field(default=(), compare=False)
    ask: Ask = field(init=False, compare=False)

    def put(self, ask: Ask, cache: "ExpiringCache[_Question, Answer]") -> Answer:
        self.ask = ask
        try:
            return cache(self)
        finally:
            del self.ask  # the cache keeps the question, and must not keep the credentials

    def tally(self) -> Tallied:
        body = {"size": 0, "track_total_hits": True, "query": msgspec.json.decode(self.query)}
        if self.classes:
            body["aggs"] = {
                "found": {"terms": {"field": PRIMARY, "size": min(2 * len(self.classes), _MOST_BUCKETS)}}
            }
        response = self.ask(self.expression, body)
        counts = _buckets(response)
        by_class = np.array([counts.get(code, 0) for code in self.classes], np.float32)
        return Tallied(response["hits"]["total"]["value"], by_class)

    def indices(self) -> list[str]:
        names = {"found": {"terms": {"field": "_index", "size": 10_000}}}
        body = {"size": 0, "terminate_after": 1, "pit": {"id": self.about}, "aggs": names}
        return sorted(_buckets(self.ask("", body)))


class FilterCounts:
    def __init__(self) -> None:
        cache = partial(ExpiringCache, failure_seconds=0, capacity=_CAPACITY)
        self._brief: ExpiringCache[_Question, Tallied] = cache(_Question.tally, seconds=GROWTH_SECONDS)
        self._lasting: ExpiringCache[_Question, Tallied] = cache(_Question.tally, seconds=CONDITION_SECONDS)
        self._points: ExpiringCache[_Question, list[str]] = cache(
            _Question.indices, seconds=CONDITION_SECONDS
        )

    def documents(self, asker: Asker, expression: str) -> int:
        return _Question(asker.caller, expression, b'{"match_all":{}}').put(asker.ask, self._brief).documents

    def indices_at(self, asker: Asker, point_in_time: str) -> list[str]:
        """Those in which the caller sees any document."""
        return _Question(asker.caller, "", b"", point_in_time).put(asker.ask, self._points)

    def growth(
        self, asker: Asker, index: Index, census: Census, table: str, classes: Sequence[str]
    ) -> Growth:
        """What has been written since a census. Shards are taken to fill at the same pace."""
        last = census.sequence_number if census.uuid == index.uuid else census.documents // index.shards
        since = b'{"range":{"_seq_no":{"gt":%d}}}' % last
        written = _Question(asker.caller, index.name, since, table, classes).put(asker.ask, self._brief)
        added = self.documents(asker, index.name) - census.documents
        return Growth(written, added, max(written.documents, abs(added)) / census.documents)

    def qualifying(
        self, asker: Asker, expression: str, conditions: Sequence[Query], about: str, classes: Sequence[str]
    ) -> Tallied:
        query = msgspec.json.encode({"bool": {"filter": conditions}})
        return _Question(asker.caller, expression, query, about, classes).put(asker.ask, self._lasting)


def _buckets(response: Any) -> dict[str, int]:
    buckets = response.get("aggregations", {}).get("found", {}).get("buckets", ())
    return {bucket["key"]: bucket["doc_count"] for bucket in buckets}

"""What calibration reads from an index: its documents, the top hits of plain searches, and their times."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from statistics import median
from typing import Any

from opensearchpy import OpenSearch, RequestError, TransportError

from classmark.engine.errors import ClassmarkError
from classmark.mappings.binding.definition import read_definition
from classmark.mappings.binding.indices import Index
from classmark.mappings.cluster.connection import reason_of
from classmark.mappings.document.layout import ORDINAL, PRIMARY
from classmark.mappings.document.ordinal import MODEL_SPAN, NO_ORDINAL, Ranked, first_ordinal
from classmark.mappings.document.sources import SourceFields
from classmark.retrieval.calibration.analysis import Analysis
from classmark.retrieval.calibration.counting import CHARACTERS_READ, Document
from classmark.retrieval.cells.policy import TOP
from classmark.retrieval.cells.router import Circumstances, Router
from classmark.retrieval.query.syntax import Query
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.plan import Restriction, filtered, within

MOST_DOCUMENTS = 1_000_000
MOST_CHARACTERS = 1_500_000_000
_PAGE_CHARACTERS = 4_000_000
_SEARCHES_AT_ONCE = 50
_SHUFFLED = {"random_score": {"seed": 1, "field": "_seq_no"}, "boost_mode": "replace"}

_TIMED_QUERIES = 15
_CLEARLY_QUICKER = 1.15


class IndexReader:
    """Reads the documents of one concrete index that the bound model has classified."""

    def __init__(self, client: OpenSearch, index: Index, model: Ranked, fields: SourceFields) -> None:
        self._client, self._index, self.fields = client, index.name, fields
        self._definition = read_definition(client, index.name)
        self.is_sorted = self._definition.has_runs
        # Not the bare range: OpenSearch 3 approximates one that is sorted on, and scrolls lose documents.
        ours = within((first_ordinal(model), first_ordinal(model) + MODEL_SPAN), self.is_sorted)
        self._classified: Query = {"bool": {"filter": [ours, {"exists": {"field": PRIMARY}}]}}

    def analysis(self, log: Sequence[str]) -> Analysis:
        return Analysis(self._client, self._index, self._definition, self.fields, log)

    def census(self) -> tuple[int, int, int]:
        """All documents, the classified ones, and the highest sequence number."""
        counts = {"classified": {"filter": self._classified}, "last": {"max": {"field": "_seq_no"}}}
        try:
            reply = self._search({"size": 0, "track_total_hits": True, "aggs": counts})
        except RequestError as error:
            if "not indexed" not in str(error.info):
                raise
            raise ClassmarkError(
                "Routing needs OpenSearch 2.12 or Elasticsearch 8.1, or later. Upgrade the cluster."
            ) from None
        found = reply["aggregations"]
        return (
            reply["hits"]["total"]["value"],
            found["classified"]["doc_count"],
            int(found["last"]["value"] or 0),
        )

    def sample(self, count: int) -> list[Document]:
        query = {"function_score": {"query": self._classified, **_SHUFFLED}}
        body = {
            "query": query,
            "size": count,
            "sort": ["_score", ORDINAL],
            "_source": self.fields.title_and_text,
        }
        return self._documents(self._search(body)["hits"]["hits"])

    def pages(self, share: float, usual_characters: float) -> Iterator[list[Document]]:
        """A fair `share` of the documents, in order of ordinal."""
        query = self._classified
        if share < 1:
            query = {"function_score": {"query": query, **_SHUFFLED, "min_score": 1 - share}}
        size = int(min(max(_PAGE_CHARACTERS / usual_characters, 10), 1000))
        body = {"query": query, "size": size, "sort": [ORDINAL], "_source": self.fields.title_and_text}
        reply = self._search(body, scroll="5m")
        scroll = {"scroll_id": reply["_scroll_id"]}
        try:
            while hits := reply["hits"]["hits"]:
                yield self._documents(hits)
                reply = _complete(self._client.scroll(body=scroll | {"scroll": "5m"}))
                scroll = {"scroll_id": reply["_scroll_id"]}
        finally:
            with suppress(TransportError):  # a role may not allow it, and the scroll lapses by itself
                self._client.clear_scroll(body=scroll)

    def top_hits(self, queries: Sequence[Query]) -> Iterator[list[tuple[str, int]]]:
        """The id and ordinal of each query's best hits, with some to spare. A refused query has none."""
        options = {"size": TOP + 3, "_source": False, "docvalue_fields": [ORDINAL], "track_total_hits": False}
        waiting = iter(queries)
        while batch := list(islice(waiting, _SEARCHES_AT_ONCE)):
            lines = [line for query in batch for line in ({}, {"query": query, **options})]
            params = {"max_concurrent_searches": 2, "request_timeout": 600}
            for reply in self._client.msearch(index=self._index, body=lines, params=params)["responses"]:
                hits = [] if reply.get("status") == 400 else _complete(reply)["hits"]["hits"]
                yield [(hit["_id"], hit.get("fields", {}).get(ORDINAL, [NO_ORDINAL])[0]) for hit in hits]

    def seconds(self, query: Query) -> float:
        started = time.perf_counter()
        self._search({"query": query, "_source": False}, request_cache="false")
        return time.perf_counter() - started

    def _search(self, body: dict[str, Any], **params: str) -> Any:
        return _complete(self._client.search(index=self._index, body=body, params=params))

    def _documents(self, hits: list[dict[str, Any]]) -> list[Document]:
        sources = [hit.get("_source", {}) for hit in hits]
        columns = zip(hits, self.fields.titles(sources), self.fields.texts(sources), strict=True)
        return [Document(hit["_id"], hit["sort"][-1], title, text) for hit, title, text in columns]


def share_to_count(classified: int, usual_characters: float) -> float:
    return min(
        1, MOST_DOCUMENTS / classified, MOST_CHARACTERS / classified / min(usual_characters, CHARACTERS_READ)
    )


def _complete(reply: Any) -> Any:
    """Calibrating on a part of the shards would promise what it has not measured."""
    failures = reply.get("_shards", {}).get("failures") or [{}]
    if error := reply.get("error") or failures[0].get("reason") or (reply.get("timed_out") and "timed out"):
        raise ClassmarkError(
            f"A search failed: {reason_of(error)}. Check the cluster's health and try again."
        )
    return reply


def should_exclude(
    reader: IndexReader, router: Router, keep: float, searches: Sequence[tuple[str, Query]]
) -> bool:
    """Whether the cluster is quicker told what to leave out than what to search."""
    seconds: dict[bool, list[float]] = {True: [], False: []}
    for turn, (text, plain) in enumerate(searches[:_TIMED_QUERIES]):
        with suppress(RunsWhole, RequestError):
            route = router.route(text, Circumstances(keep))
            for form in (True, False)[:: 1 if turn % 2 else -1]:  # the first warms the cluster for the second
                restriction = Restriction(replace(route, excludes=form), None, reader.is_sorted)
                seconds[form].append(reader.seconds(filtered(plain, [restriction])))
    usual = reader.is_sorted
    ratios = [own / other for own, other in zip(seconds[usual], seconds[not usual], strict=False)]
    return usual != (median(ratios or [1]) > _CLEARLY_QUICKER)

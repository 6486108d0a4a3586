"""The mode `boost`: one search for the best hits and their text, which are then put in a better order. Pure.

Every page works the same order out again, and scores only rise, so that later hits stay below these.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import chain
from typing import Any, Generic, Self, TypedDict, TypeVar

import msgspec
import numpy as np

from classmark.mappings.document.sources import Source, SourceFields, text_column, top_level_keys
from classmark.retrieval.boost.feedback import CHARACTERS_READ, Values, gains
from classmark.retrieval.cells.router import Router
from classmark.retrieval.query.query_types import listed
from classmark.retrieval.query.requests import (
    COUNTING,
    Request,
    Response,
    Search,
    is_complete,
    members_of,
    value_of,
    without,
    without_fetch,
)
from classmark.retrieval.route import RunsWhole

REORDERED = 40  # hits
_MOST_AT_ONCE = 200  # past this, a second search costs less than the text of hits that keep their place
_OVERWRITTEN = ("stored_fields", "docvalue_fields", "script_fields")  # by `fields`, where names are the same
_TRIMMING = frozenset({"_source", "_source_includes", "_source_excludes", "stored_fields", "script_fields"})

Held = TypeVar("Held")


class _Seen(msgspec.Struct, Generic[Held], gc=False):
    """All that ranking needs of a hit."""

    index: str = msgspec.field(name="_index")
    score: float = msgspec.field(name="_score")
    source: Held | None = msgspec.field(name="_source", default=None)
    fields: Held | None = None


@lru_cache(maxsize=64)
def _reader(paths: frozenset[tuple[str, ...]]) -> Callable[[msgspec.Raw], _Seen[Any]]:
    """It skips the rest of a source, which may be a long vector."""
    held = TypedDict("held", dict.fromkeys(top_level_keys(chain(*paths)), Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(_Seen[held]).decode


@dataclass(frozen=True)
class Booster:
    search: Search
    router: Router
    words: str
    paths: Mapping[str, tuple[str, ...]]
    """Of the text, in each index that is boosted. A title stands twice, and so counts twice."""
    fetched: tuple[str, ...]
    """The `fields` that we ask for. None are needed if hits come with their whole source."""
    unasked: frozenset[str]
    """The keys under a hit's `fields` that only we wanted."""

    @classmethod
    def of(
        cls, search: Search, asked: Request, router: Router, words: str, fields: Mapping[str, SourceFields]
    ) -> Self:
        """Raises `RunsWhole` where asking for the text would change what the cluster answers."""
        paths = {index: (*filter(None, [one.title]), *one.title_and_text) for index, one in fields.items()}
        if _TRIMMING.isdisjoint(asked.body) and _TRIMMING.isdisjoint(asked.params):
            return cls(search, router, words, paths, (), frozenset())
        ours = {path for some in paths.values() for path in some}
        others = [name for key in _OVERWRITTEN for name in _named(asked, key)]
        if not isinstance(asked.body.get("fields", []), list) or "_none_" in others or _matched(ours, others):
            raise RunsWhole("the fields that it asks for leave no room for the text of its hits")
        wanted = _matched(ours, [*_named(asked, "fields"), search.collapsed_on or ""])
        # A field inside a nested object comes under that object's name.
        return cls(search, router, words, paths, tuple(sorted(ours)), top_level_keys(ours - wanted))

    def request(self, asked: Request, size: int = REORDERED) -> Request:
        """For the best hits, with `_source` as it was asked."""
        body = asked.body | {"from": 0, "size": size}
        if self.fetched:
            body["fields"] = [*value_of(body.get("fields", [])), *self.fetched]
        return Request(body, asked.params)

    def probe(self, asked: Request) -> Request:
        """For the best hits and their text alone."""
        body, params = self.request(without_fetch(asked))
        return Request(without(body, COUNTING) | {"_source": not self.fetched}, params)

    def weighed(self, hits: Sequence[Any]) -> tuple[list[float], Values]:
        """The scores of the best `hits`, and what each is multiplied by. A hit may be raw JSON."""
        read = _reader(frozenset(self.paths.values()))
        seen = [
            read(hit) if isinstance(hit, msgspec.Raw) else msgspec.convert(hit, _Seen[Any])
            for hit in hits[:REORDERED]
        ]
        held = [(hit.fields if self.fetched else hit.source) or {} for hit in seen]
        texts = [_text(one, self.paths.get(hit.index, ())) for hit, one in zip(seen, held, strict=True)]
        scores = [hit.score for hit in seen]
        return scores, gains(self.router, self.words, texts, scores)

    def steps(self, asked: Request) -> Generator[Request, Response, dict[str, Any] | None]:
        start, end = self.search.start, self.search.start + self.search.size
        fetched = end if REORDERED < end <= _MOST_AT_ONCE else REORDERED
        response = yield self.request(asked, fetched)
        if not is_complete(response):  # perhaps an index that keeps no source to read `fields` from
            return None
        if not (hits := response["hits"]["hits"]):
            return dict(response)
        scores = np.multiply(*self.weighed(hits)).astype(np.float32)  # the cluster's own precision
        order = [*(-scores).argsort(kind="stable").tolist(), *range(len(scores), len(hits))]
        page: list[Any] = [
            self._shown(hits[at], scores[at] if at < REORDERED else None) for at in order[start:end]
        ]
        if end > fetched == len(hits):
            later = {"from": fetched, "size": end - fetched, "track_total_hits": False}
            rest = yield Request(without(asked.body, COUNTING) | later, asked.params)
            if not is_complete(rest):
                return None
            page += rest["hits"]["hits"]
        return {
            **response,
            "hits": response["hits"] | {"max_score": float(str(scores[order[0]])), "hits": page},
        }

    def _shown(self, hit: Any, score: np.float32 | None) -> dict[str, Any]:
        shown = members_of(hit)
        if score is not None:
            shown["_score"] = float(str(score))
        if not self.unasked:
            return shown
        fields = members_of(shown.pop("fields", {}))
        return shown if fields.keys() <= self.unasked else shown | {"fields": without(fields, self.unasked)}


def _text(held: Source, paths: Sequence[str]) -> str:
    return "\n".join([text_column([held], path)[0][:CHARACTERS_READ] for path in paths])


def _named(asked: Request, key: str) -> list[str]:
    """The fields, or patterns, under one key of the body or the URL."""
    named = asked.body.get(key, [])
    each = list(named) if key == "script_fields" and isinstance(named, dict) else listed(named)
    return [str(one.get("field") if isinstance(one, dict) else one) for one in each] + asked.params.get(
        key, ""
    ).split(",")


def _matched(paths: set[str], patterns: Sequence[str]) -> set[str]:
    return {path for path in paths for pattern in patterns if pattern and fnmatchcase(path, pattern)}

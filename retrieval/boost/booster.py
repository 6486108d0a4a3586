"""The mode `boost`: one search for the best hits and their text, which are then put in a better order. Pure.

Every page works the same order out again, and scores only rise, so that later hits stay below these.
"""

from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Self

import msgspec
import numpy as np

from classmark.mappings.document.sources import SourceFields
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
)
from classmark.retrieval.route import RunsWhole

REORDERED = 40  # hits
_MOST_AT_ONCE = 200  # past this, a second search costs less than the text of hits that keep their place
_OVERWRITTEN = ("stored_fields", "docvalue_fields", "script_fields")  # by `fields`, where names are the same


class _Seen(msgspec.Struct, gc=False):
    """All that ranking needs of a hit."""

    index: str = msgspec.field(name="_index")
    score: float = msgspec.field(name="_score")
    fields: dict[str, list[Any]] = msgspec.field(default_factory=dict)


_see = msgspec.json.Decoder(_Seen).decode


@dataclass(frozen=True)
class Booster:
    search: Search
    router: Router
    words: str
    paths: Mapping[str, tuple[str, ...]]
    """Of the text, in each index that is boosted. A title stands twice, and so counts twice."""
    unasked: frozenset[str]
    """The keys under a hit's `fields` that only we wanted."""

    @classmethod
    def of(
        cls, search: Search, asked: Request, router: Router, words: str, fields: Mapping[str, SourceFields]
    ) -> Self:
        """Raises `RunsWhole` where asking for the text would change what the cluster answers."""
        paths = {index: (*filter(None, [one.title]), *one.title_and_text) for index, one in fields.items()}
        ours = {path for some in paths.values() for path in some}
        others = [name for key in _OVERWRITTEN for name in _named(asked, key)]
        if not isinstance(asked.body.get("fields", []), list) or "_none_" in others or _matched(ours, others):
            raise RunsWhole("the fields that it asks for leave no room for the text of its hits")
        wanted = _matched(ours, [*_named(asked, "fields"), search.collapsed_on or ""])
        # A field inside a nested object comes under that object's name.
        parts = (path.split(".") for path in ours - wanted)
        unasked = frozenset(".".join(names[:end]) for names in parts for end in range(1, len(names) + 1))
        return cls(search, router, words, paths, unasked)

    def request(self, asked: Request, size: int = REORDERED) -> Request:
        """For the best hits. It reads their text from `fields`, which leaves `_source` as it was asked."""
        ours = dict.fromkeys(path for some in self.paths.values() for path in some)
        fields = [*value_of(asked.body.get("fields", [])), *ours]
        return Request(asked.body | {"from": 0, "size": size, "fields": fields}, asked.params)

    def weighed(self, hits: Sequence[Any]) -> tuple[list[float], Values]:
        """The scores of the best `hits`, and what each is multiplied by. A hit may be raw JSON."""
        seen = [
            _see(hit) if isinstance(hit, msgspec.Raw) else msgspec.convert(hit, _Seen)
            for hit in hits[:REORDERED]
        ]
        texts = [
            "\n".join(
                [
                    str(it)[:CHARACTERS_READ]
                    for path in self.paths.get(hit.index, ())
                    for it in hit.fields.get(path, ())
                ]
            )
            for hit in seen
        ]
        scores = [hit.score for hit in seen]
        return scores, gains(self.router, self.words, texts, scores)

    def steps(self, asked: Request) -> Generator[Request, Response, dict[str, Any] | None]:
        start, end = self.search.start, self.search.start + self.search.size
        fetched = end if REORDERED < end <= _MOST_AT_ONCE else REORDERED
        response = yield self.request(asked, fetched)
        if not is_complete(response):  # perhaps an index that keeps no source to read the text from
            return None
        if not (hits := response["hits"]["hits"]):
            return dict(response)
        scores = np.multiply(*self.weighed(hits)).astype(np.float32)  # the cluster's own precision
        order = [*np.argsort(-scores, kind="stable").tolist(), *range(len(scores), len(hits))]
        page: list[Any] = [self._shown(hits[place], scores[place : place + 1]) for place in order[start:end]]
        if end > fetched == len(hits):
            later = {"from": fetched, "size": end - fetched, "track_total_hits": False}
            rest = yield Request(without(asked.body, COUNTING) | later, asked.params)
            if not is_complete(rest):
                return None
            page += rest["hits"]["hits"]
        return {**response, "hits": response["hits"] | {"max_score": float(str(scores.max())), "hits": page}}

    def _shown(self, hit: Any, new_score: Iterable[np.float32]) -> dict[str, Any]:
        shown = members_of(hit)
        for score in new_score:
            shown["_score"] = float(str(score))
        fields = members_of(shown.pop("fields", {}))
        return shown if fields.keys() <= self.unasked else shown | {"fields": without(fields, self.unasked)}


def _named(asked: Request, key: str) -> list[str]:
    """The fields, or patterns, under one key of the body or the URL."""
    named = asked.body.get(key, [])
    each = list(named) if key == "script_fields" and isinstance(named, dict) else listed(named)
    return [str(one.get("field") if isinstance(one, dict) else one) for one in each] + asked.params.get(
        key, ""
    ).split(",")


def _matched(paths: set[str], patterns: Sequence[str]) -> set[str]:
    return {path for path in paths for pattern in patterns if pattern and fnmatchcase(path, pattern)}

"""The mode `boost`: one search for the best hits and their text, which are then put in a better order. Pure.

Every page works the same order out again, and scores only rise, so that later hits stay below these.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import msgspec
import numpy as np

from classmark.retrieval.cells.feedback import CHARACTERS_READ, Values, gains
from classmark.retrieval.cells.router import Router
from classmark.retrieval.query.query_types import listed
from classmark.retrieval.query.requests import Request, Search, members_of, value_of

REORDERED = 40  # hits
_FILL_FIELDS = ("fields", "stored_fields", "docvalue_fields", "script_fields")


class _Seen(msgspec.Struct, gc=False):
    """All that ranking needs of a hit."""

    score: float = msgspec.field(name="_score")
    fields: dict[str, list[Any]] = msgspec.field(default_factory=dict)


_see = msgspec.json.Decoder(_Seen).decode


@dataclass(frozen=True)
class Booster:
    search: Search
    router: Router
    words: str
    paths: tuple[str, ...]
    """Of the text. One that stands twice counts twice."""

    def request(self, asked: Request) -> Request:
        """For all the hits up to the end of the page. It reads `fields`, which leaves `_source` as asked."""
        fields = [*listed(value_of(asked.body.get("fields", []))), *dict.fromkeys(self.paths)]
        size = max(self.search.start + self.search.size, REORDERED)
        return Request(asked.body | {"from": 0, "size": size, "fields": fields}, asked.params)

    def weighed(self, hits: Sequence[Any]) -> tuple[list[float], Values]:
        """The scores of the best `hits`, and what each is multiplied by. A hit may be raw JSON."""
        seen = [
            _see(hit) if isinstance(hit, msgspec.Raw) else msgspec.convert(hit, _Seen)
            for hit in hits[:REORDERED]
        ]
        texts = [
            "\n".join(
                [str(value)[:CHARACTERS_READ] for path in self.paths for value in hit.fields.get(path, ())]
            )
            for hit in seen
        ]
        scores = [hit.score for hit in seen]
        return scores, gains(self.router, self.words, texts, scores)

    def answer(self, asked: Request, response: Mapping[str, Any]) -> dict[str, Any]:
        if not (hits := response["hits"]["hits"]):
            return dict(response)
        scores = np.multiply(*self.weighed(hits)).astype(np.float32)  # the cluster's own precision
        order = [*np.argsort(-scores, kind="stable").tolist(), *range(len(scores), len(hits))]
        unasked, page = self._unasked(asked), []
        for place in order[self.search.start :][: self.search.size]:
            page.append(hit := members_of(hits[place]))
            if place < len(scores):
                hit["_score"] = float(str(scores[place]))
            fields = members_of(hit.pop("fields", {}))
            if not fields.keys() <= unasked:
                hit["fields"] = {key: values for key, values in fields.items() if key not in unasked}
        return {**response, "hits": response["hits"] | {"max_score": float(str(scores.max())), "hits": page}}

    def _unasked(self, asked: Request) -> set[str]:
        """The fields that only we wanted."""
        wanted = [name for key in _FILL_FIELDS for name in asked.params.get(key, "").split(",")]
        for key in asked.body.keys() & _FILL_FIELDS:
            named = value_of(asked.body[key])
            for one in named if key == "script_fields" else listed(named):
                wanted.append(one["field"] if isinstance(one, dict) else one)
        wanted.append(self.search.collapsed_on or "")
        ours = (path.split(".") for path in self.paths if not any(fnmatchcase(path, name) for name in wanted))
        # A field inside a nested object comes under that object's name.
        return {".".join(parts[:end]) for parts in ours for end in range(1, len(parts) + 1)}

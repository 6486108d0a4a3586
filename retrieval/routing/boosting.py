"""The mode `boost`: one search for the best hits and their text, which are then put in a better order. Pure.

Every page works the same order out again, and scores only rise, so that later hits stay below these.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from classmark.mappings.document.sources import SourceFields
from classmark.retrieval.cells.feedback import CHARACTERS_READ, gains
from classmark.retrieval.cells.router import Router
from classmark.retrieval.query.query_types import listed
from classmark.retrieval.query.requests import Request, Search, members_of, value_of

REORDERED = 40  # hits
_FILL_FIELDS = ("fields", "stored_fields", "docvalue_fields", "script_fields")

Hit = dict[str, Any]
"""Its members may be raw JSON."""


@dataclass(frozen=True)
class Booster:
    search: Search
    router: Router
    words: str
    fields: tuple[SourceFields, ...]
    """Of each index that is searched."""

    def request(self, asked: Request) -> Request:
        """For all the hits up to the end of the page. It reads `fields`, which leaves `_source` as asked."""
        fields = [*listed(value_of(asked.body.get("fields", []))), *self._paths()]
        size = max(self.search.start + self.search.size, REORDERED)
        return Request(asked.body | {"from": 0, "size": size, "fields": fields}, asked.params)

    def weighed(self, response: Mapping[str, Any]) -> list[tuple[Hit, float]]:
        """The best hits of a response to `request`, each with what its score is multiplied by."""
        hits = [members_of(hit) for hit in response["hits"]["hits"][:REORDERED]]
        scores = [value_of(hit["_score"]) for hit in hits]
        texts = [self._text(value_of(hit.get("fields", {}))) for hit in hits]
        return list(zip(hits, gains(self.router, self.words, texts, scores).tolist(), strict=True))

    def answer(self, asked: Request, response: Mapping[str, Any]) -> dict[str, Any]:
        best = [
            hit | {"_score": _as_score(value_of(hit["_score"]) * gain)}
            for hit, gain in self.weighed(response)
        ]
        best.sort(key=lambda hit: -hit["_score"])
        page = [*best, *response["hits"]["hits"][REORDERED:]][self.search.start :][: self.search.size]
        unasked = self._unasked(asked)
        hits = {"hits": [_without_fields(members_of(hit), unasked) for hit in page]}
        return {
            **response,
            "hits": response["hits"] | hits | ({"max_score": best[0]["_score"]} if best else {}),
        }

    def _paths(self) -> list[str]:
        return list(dict.fromkeys(path for one in self.fields for path in one.title_and_text))

    def _text(self, found: Mapping[str, Sequence[Any]]) -> str:
        """A title counts twice."""
        paths = [*dict.fromkeys(one.title for one in self.fields if one.title), *self._paths()]
        return "\n".join([str(value)[:CHARACTERS_READ] for path in paths for value in found.get(path, ())])

    def _unasked(self, asked: Request) -> list[str]:
        """The paths that only we wanted."""
        wanted = [name for key in _FILL_FIELDS for name in asked.params.get(key, "").split(",")]
        for key in asked.body.keys() & _FILL_FIELDS:
            named = value_of(asked.body[key])
            for one in named if key == "script_fields" else listed(named):
                wanted.append(one["field"] if isinstance(one, dict) else one)
        wanted.append(self.search.collapsed_on or "")
        return [path for path in self._paths() if not any(fnmatchcase(path, name) for name in wanted)]


def _as_score(value: float) -> float:
    """With no more digits than the cluster's own have."""
    return float(f"{value:.8g}")


def _without_fields(hit: Hit, paths: Sequence[str]) -> Hit:
    """A field inside a nested object comes under that object's name."""
    fields = members_of(hit.get("fields", {}))
    kept = {
        key: it for key, it in fields.items() if not any(f"{path}.".startswith(f"{key}.") for path in paths)
    }
    return hit | {"fields": kept} if kept else {key: it for key, it in hit.items() if key != "fields"}

"""The settings and mappings that decide how an index ranks its documents."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import msgspec
from opensearchpy import OpenSearch

from classmark.mappings.cluster.connection import cluster_errors
from classmark.mappings.document.layout import is_sorted

EVERY_FIELD = "*"
_RANKING_SETTINGS = ("analysis", "similarity", "query", "search.default_pipeline", "default_pipeline")
_OTHER_SETTINGS = ("sort", "max_result_window")
_SETTINGS = (f"*.settings.index.{name}" for name in (*_RANKING_SETTINGS, *_OTHER_SETTINGS))
_WANTED = ",".join(["*.mappings.properties", *_SETTINGS])


@dataclass(frozen=True)
class Definition:
    settings: Mapping[str, Any]
    properties: Mapping[str, Any]

    @cached_property
    def has_nested(self) -> bool:
        return b'"type":"nested"' in msgspec.json.encode(self.properties)

    @cached_property
    def has_runs(self) -> bool:
        """Whether each class is one run of documents. Nested documents, which have no class, break it up."""
        return is_sorted(dict(self.settings)) and not self.has_nested

    @property
    def last_hit(self) -> int:
        """How far `from` and `size` may reach."""
        return int(self.settings.get("max_result_window", 10_000))

    @cached_property
    def digest(self) -> Callable[[tuple[str, ...]], str]:
        """Changes with the settings, and with the mapping of any of the top-level fields that it is given."""
        return lru_cache(maxsize=256)(self._digest)

    def _digest(self, fields: tuple[str, ...]) -> str:
        read = {name: one for name, one in self.properties.items() if name in fields or EVERY_FIELD in fields}
        settings = {name: one for name, one in self.settings.items() if name not in _OTHER_SETTINGS}
        encoded = msgspec.json.encode([settings, read, self.has_nested], order="sorted")
        return hashlib.blake2b(encoded, digest_size=8).hexdigest()

    def analyzers(self, path: str) -> set[tuple[str, str]]:
        """The index and search analyzer of a text field, and of each of its sub-fields."""
        mapped: Mapping[str, Any] = {"properties": self.properties}
        for name in path.split("."):
            mapped = mapped.get("properties", {}).get(name, {})
        named = self.settings.get("analysis", {}).get("analyzer", {})
        default = "default" if "default" in named else "standard"
        searching = "default_search" if "default_search" in named else default
        return {
            (one.get("analyzer", default), one.get("search_analyzer", one.get("analyzer", searching)))
            for one in (mapped, *mapped.get("fields", {}).values())
            if one.get("type") in ("text", "match_only_text")
        }


def read_definition(client: OpenSearch, index: str) -> Definition:
    with cluster_errors(client):
        reply = client.indices.get(index=index, params={"filter_path": _WANTED, "ignore_unavailable": "true"})
    described = (reply or {}).get(index, {})
    return Definition(
        described.get("settings", {}).get("index", {}), described.get("mappings", {}).get("properties", {})
    )

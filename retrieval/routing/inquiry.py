"""A search as routing reads it: the indices that it reaches, its words and its shape."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from classmark.engine.text.tokeniser import hash_words
from classmark.mappings.binding.binding import Binding
from classmark.mappings.binding.indices import Index
from classmark.retrieval.query.query_types import QueryEvidence, read_evidence
from classmark.retrieval.query.requests import Search
from classmark.retrieval.query.shapes import Shape, shape_of
from classmark.retrieval.query.syntax import LONGEST_QUERY
from classmark.retrieval.routing.filter_counts import Asker
from classmark.retrieval.routing.policy import Length
from classmark.retrieval.routing.router import Router
from classmark.retrieval.routing.state import Mode, RoutingState


@dataclass(frozen=True)
class Target:
    """One attached index that a search reaches."""

    index: Index
    binding: Binding
    state: RoutingState
    router: Callable[[], Router]
    """Raises `RunsWhole` if the index is not calibrated."""


@dataclass(frozen=True)
class Inquiry:
    expression: str
    body: Mapping[str, Any]
    params: Mapping[str, str]
    search: Search
    mode: Mode
    asker: Asker
    targets: tuple[Target, ...]
    """Those that are in this mode, the largest first."""
    indices: tuple[Index, ...]
    """All those behind the expression."""

    @cached_property
    def is_alone(self) -> bool:
        """Whether no other index can be behind the expression."""
        is_name = set(self.expression).isdisjoint("*,:") and self.expression not in ("", "_all")
        return is_name and len(self.indices) == 1

    @property
    def calibrated(self) -> list[Target]:
        return [target for target in self.targets if target.state.table]

    @cached_property
    def evidence(self) -> QueryEvidence:
        return read_evidence(self.search.query, self.targets[0].binding.fields.title_and_text)

    def evidence_for(self, target: Target) -> QueryEvidence:
        """Indices may classify different fields."""
        if target.binding.fields == self.targets[0].binding.fields:
            return self.evidence
        return read_evidence(self.search.query, target.binding.fields.title_and_text)

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self.search, self.evidence, self.body, self.params, length_of(self.evidence.text))


def length_of(text: str) -> str:
    return Length.by_words(len(hash_words((text[:LONGEST_QUERY],)).hashes)).value

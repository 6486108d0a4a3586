"""A search as routing reads it: the indices that it reaches, its words and its shape."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from classmark.engine.distance import Vector
from classmark.engine.text.tokeniser import hash_words
from classmark.mappings.binding.binding import Binding
from classmark.mappings.binding.indices import Index
from classmark.retrieval.cells.policy import FLOOR, Length
from classmark.retrieval.cells.router import Router
from classmark.retrieval.query.query_types import QueryEvidence, read_evidence
from classmark.retrieval.query.requests import COUNTING, DEFAULT_COUNT, Search, without
from classmark.retrieval.query.shapes import Shape, shape_of
from classmark.retrieval.query.syntax import LONGEST_QUERY
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.filter_counts import Asker
from classmark.retrieval.routing.state import Mode, RoutingState

_ALL_BUT_DELETED = 0.9  # past this much change, an index is calibrated again


@dataclass(frozen=True)
class Target:
    """One attached index that a search reaches."""

    index: Index
    binding: Binding
    state: RoutingState
    router: Callable[[], Router]
    """Raises `RunsWhole` if the index is not calibrated."""

    def probabilities(self, query: str, seen: int) -> Vector:
        """Of each class, for a caller who sees so many documents.

        One who sees only a part must not learn from a rare word what another's document holds.
        """
        is_partial = seen < _ALL_BUT_DELETED * self.state.documents
        return self.router().class_probabilities(query, fewest=FLOOR if is_partial else 1)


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

    @property
    def lead(self) -> Target:
        """The largest calibrated index, with whose table the verdicts on this search are kept."""
        if not (calibrated := self.calibrated):
            raise RunsWhole("the index is not calibrated")
        return calibrated[0]

    @cached_property
    def query(self) -> QueryEvidence:
        return read_evidence(self.search.query, self.targets[0].binding.fields.title_and_text)

    def query_for(self, target: Target) -> QueryEvidence:
        """Indices may classify different fields."""
        if target.binding.fields == self.targets[0].binding.fields:
            return self.query
        return read_evidence(self.search.query, target.binding.fields.title_and_text)

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self.search, self.query, self.body, self.params, length_of(self.query.text))

    @cached_property
    def for_hits(self) -> "Inquiry":
        """Without its facets or exact total. Sites often ask for those on a first page alone."""
        if not self.search.counts:
            return self
        body, params = without(self.body, COUNTING), without(self.params, COUNTING)
        search = replace(self.search, aggregations=None, counted_to=DEFAULT_COUNT)
        return replace(self, body=body, params=params, search=search)

    @property
    def counts_route(self) -> bool:
        return self.search.counts and all(target.state.route_facets for target in self.calibrated)

    def check_routable(self) -> None:
        self.search.check_routable(
            self.mode == "boost", all(one.state.route_facets for one in self.calibrated)
        )


def length_of(text: str) -> str:
    return Length.by_words(len(hash_words((text[:LONGEST_QUERY],)).hashes)).value

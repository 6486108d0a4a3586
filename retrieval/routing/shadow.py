"""What the mode `shadow` reports of a plain answer: how much of it the route would have kept."""

import time
from collections.abc import Sequence
from typing import Any

from classmark.retrieval.cells.policy import TOP
from classmark.retrieval.query.requests import value_of
from classmark.retrieval.routing.filter_counts import Asker
from classmark.retrieval.routing.pages import by_id
from classmark.retrieval.routing.plan import Plan, filtered

SAMPLES_A_SECOND = 10


class ShadowSampler:
    """Picks every search under light traffic, and a bounded sample under heavy."""

    def __init__(self) -> None:
        self._second = self._taken = 0

    def kept(self, asker: Asker, expression: str, plan: Plan, hits: Sequence[Any]) -> float | None:
        """The share of the best `hits` that are on the route, if this search is picked."""
        top = [hit for hit in map(value_of, hits[:TOP]) if "_id" in hit]
        if not top or not self._takes_one():
            return None
        # A look-up of ten documents, where running the routed search would double the cluster's work.
        body = {"size": 0, "query": filtered({"bool": {"should": by_id(top)}}, plan.restrictions)}
        on_route: int = asker.ask(expression, body)["hits"]["total"]["value"]
        return min(on_route / len(top), 1.0)

    def _takes_one(self) -> bool:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._taken = second, 0
        self._taken += 1
        return self._taken <= SAMPLES_A_SECOND

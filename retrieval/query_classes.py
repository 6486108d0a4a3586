"""What a query is about: the classes that a document which it describes would be given."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from classmark.engine.distance import Vector
from classmark.engine.errors import ClassmarkError
from classmark.engine.taxonomy import Taxonomy
from classmark.mappings.binding.binding import not_attached
from classmark.retrieval.cells.router import likeliest
from classmark.retrieval.routing.inquiry import Target
from classmark.retrieval.routing.planner import MOST_INDICES, Planner

TOP_CLASSES, MOST_CLASSES = 5, 1000
SURE = 0.7
_NEGLIGIBLE = 1e-3  # of the probability, in all the classes that no parent is given

View = tuple[Target, int]
"""An index, and how many of its documents the caller sees."""


def calibrated_targets(index: str, attached: Sequence[Target]) -> Iterator[Target]:
    """Of the indices behind an expression, the largest first."""
    if not attached:
        raise not_attached(index)
    if not (calibrated := [target for target in attached if target.state.table]):
        raise ClassmarkError(
            f'"{index}" has no routing table, from which a query\'s classes are read. '
            f"Run `classmark calibrate {index}`, which needs 100 classified documents."
        )
    return iter(sorted(calibrated, key=lambda target: -target.state.documents))


class QueryClasses:
    """The indices that have the first one's model have a say, in proportion to their documents."""

    def __init__(self, planner: Planner, views: Iterable[View], top: int) -> None:
        if not (isinstance(top, int) and 1 <= top <= MOST_CLASSES):
            raise ClassmarkError(f"top is {top!r}. Ask for 1 to {MOST_CLASSES:,} classes.")
        largest = list(islice(views, MOST_INDICES))
        model = largest[0][0].binding.model
        self._views = [view for view in largest if view[0].binding.model == model]
        self._taxonomy, self._top = planner.catalog.model(model).taxonomy, top

    def of(self, query: str) -> dict[str, Any]:
        if not isinstance(query, str):
            raise ClassmarkError("A query is one text. Give its words, and ask for each of several in turn.")
        taxonomy = self._taxonomy
        found = sum(seen * target.probabilities(query, seen) for target, seen in self._views)
        found = np.asarray(found / (np.sum(found) or 1))
        answer = {
            "query": query,
            "magnitude": round(float(found @ found), 4),
            "classes": [
                _described(taxonomy, taxonomy.classes[it], found[it]) for it in likeliest(found, self._top)
            ],
        }
        parent = found.max() < SURE and taxonomy.parents and _sure_parent(taxonomy, found)
        return answer | {"parent": parent} if parent else answer


def _sure_parent(taxonomy: Taxonomy, probabilities: Vector) -> dict[str, Any] | None:
    """The narrowest one."""
    gathered: dict[str, float] = {}
    ranks = np.flatnonzero(probabilities > _NEGLIGIBLE / len(probabilities))
    for rank, probability in zip(ranks.tolist(), probabilities[ranks].tolist(), strict=True):
        for code in taxonomy.lineages[rank]:
            gathered[code] = gathered.get(code, 0) + probability
    sure = (code for code, probability in gathered.items() if probability >= SURE)
    narrowest = max(sure, key=lambda code: (len(taxonomy.lineage(code)), gathered[code]), default=None)
    return None if narrowest is None else _described(taxonomy, narrowest, gathered[narrowest])


def _described(taxonomy: Taxonomy, code: str, probability: float) -> dict[str, Any]:
    return {"code": code, "name": taxonomy.name(code), "probability": round(min(float(probability), 1.0), 4)}

"""What a query is about: the classes that a document which it describes would be given."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from classmark.engine.errors import ClassmarkError
from classmark.engine.taxonomy import Taxonomy
from classmark.mappings.binding.binding import not_attached
from classmark.retrieval.query.syntax import LONGEST_QUERY
from classmark.retrieval.routing.inquiry import Target
from classmark.retrieval.routing.planner import MOST_INDICES, Planner

TOP_CLASSES, MOST_CLASSES = 5, 1000
SURE = 0.7
_GATHERED = 50  # classes, from which a parent's probability is summed


def calibrated_targets(planner: Planner, index: str) -> list[Target]:
    """The largest calibrated indices behind an expression."""
    attached = [
        planner.tables.target(one, one.binding) for one in planner.catalog.indices(index) if one.binding
    ]
    if not attached:
        raise not_attached(index)
    if not (calibrated := [target for target in attached if target.state.table]):
        raise ClassmarkError(
            f'"{index}" has no routing table, from which a query\'s classes are read. '
            f"Run `classmark calibrate {index}`, which needs 100 classified documents."
        )
    return sorted(calibrated, key=lambda target: -target.state.documents)[:MOST_INDICES]


def query_classes(planner: Planner, targets: Sequence[Target], query: str, top: int) -> dict[str, Any]:
    """Several indices have a say in proportion to their documents, unless they know none of the words."""
    if not isinstance(query, str) or len(query) > LONGEST_QUERY:
        raise ClassmarkError(f"A query is one text of up to {LONGEST_QUERY:,} characters. Give its words.")
    if not 1 <= top <= MOST_CLASSES:
        raise ClassmarkError(f"top is {top}. Ask for 1 to {MOST_CLASSES:,} classes.")
    found = [(one, some) for one in targets if (some := one.router().likeliest(query, max(top, _GATHERED)))]
    documents = sum(target.state.documents for target, _ in found)
    classes, ancestors, named = (
        defaultdict[str, float](float),
        defaultdict[str, float](float),
        dict[str, Taxonomy](),
    )
    for target, some in found:
        taxonomy, say = (
            planner.catalog.model(target.binding.model).taxonomy,
            target.state.documents / documents,
        )
        for code, probability in some:
            classes[code] += say * probability
            for ancestor in taxonomy.lineage(code):
                ancestors[ancestor] += say * probability
                named.setdefault(ancestor, taxonomy)

    def described(code: str, probability: float) -> dict[str, Any]:
        return {"code": code, "name": named[code].name(code), "probability": round(min(probability, 1), 4)}

    answer = {
        "query": query,
        "magnitude": round(sum(probability**2 for probability in classes.values()), 4),
        "classes": [described(*one) for one in sorted(classes.items(), key=lambda one: -one[1])[:top]],
    }
    sure = [code for code, probability in ancestors.items() if probability >= SURE]
    if sure and max(classes.values()) < SURE:
        narrowest = max(sure, key=lambda code: (len(named[code].lineage(code)), ancestors[code]))
        answer["parent"] = described(narrowest, ancestors[narrowest])
    return answer

"""How a query's route came about, keyword by keyword."""

from dataclasses import dataclass

import numpy as np

from classmark.engine.distance import direction
from classmark.engine.text.keyword_table import find_rows
from classmark.engine.text.markup import plain_text
from classmark.engine.text.tokeniser import split_words
from classmark.retrieval.cells.policy import posteriors
from classmark.retrieval.cells.router import Router
from classmark.retrieval.query.syntax import LONGEST_QUERY

MOST_STEPS = 500


@dataclass(frozen=True)
class RouteStep:
    """One word, and the Bayesian distance once it was read. `supports` is None for an unknown word."""

    keyword: str
    documents: int
    supports: str | None
    magnitude: float
    direction: str


@dataclass(frozen=True)
class RouteExplanation:
    """`reason` says why the search runs whole, if it does. `posterior` is where its best hits should lie."""

    steps: tuple[RouteStep, ...]
    posterior: tuple[tuple[str, float], ...]
    classes: tuple[str, ...] = ()
    share: float = 1.0
    pinned: bool = False
    reason: str | None = None


def trace(router: Router, text: str) -> RouteExplanation:
    """The steps and the posterior. Raises `RunsWhole` if queries of this length are not calibrated."""
    words = split_words(plain_text(text[:LONGEST_QUERY]))
    weights = router.policy(router.read(text[:LONGEST_QUERY]), favours_title=False).vector
    hashes = np.array([word.hash for word in words], np.uint64)

    def posterior_of(start: int, end: int) -> tuple[np.ndarray, float]:
        features = router.read_words(hashes[start:end]).features
        return posteriors(features, weights, router.cells.ranks)[1:]

    steps = []
    for number, row in enumerate(find_rows(router.matrix.table, hashes[:MOST_STEPS]).tolist()):
        so_far, magnitude = posterior_of(0, number + 1)
        supports = router.classes[direction(posterior_of(number, number + 1)[0])] if row >= 0 else None
        documents = int(router.matrix.frequencies[row]) if row >= 0 else 0
        steps.append(
            RouteStep(words[number].text, documents, supports, magnitude, router.classes[direction(so_far)])
        )
    posterior, _ = posterior_of(0, len(words))
    likeliest = np.argsort(-posterior)[:10].tolist()
    return RouteExplanation(
        tuple(steps), tuple((router.classes[rank], float(posterior[rank])) for rank in likeliest)
    )

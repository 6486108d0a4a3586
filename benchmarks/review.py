"""What 200 reviews teach, in the console's order and in others. A collection's own labels are the answers.

The model starts from 5 labels a class. It is trained again only after the last review. The first table
trains on the unlabelled documents too, both times, as the console and `train --index` do. The second is
`train` on the labels alone.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

import classmark
from benchmarks.harness import Bench, Record, columns
from classmark.model.teaching import BATCH, Texts, most_instructive, pool_size

COLLECTIONS = ("banking77", "20news", "clinc150", "reuters21578", "thucnews_zh")
A_CLASS, REVIEWS = 5, 200
SEEDS, SLOW_SEEDS = 10, 5


@dataclass
class Session:
    """An index of `records`, of which a few are labelled, and the model that those gave."""

    records: Sequence[Record]
    seed: int
    uses_unlabelled: bool = False

    @cached_property
    def start(self) -> list[int]:
        by_class: dict[str, list[int]] = {}
        for place in np.random.default_rng(self.seed).permutation(len(self.records)).tolist():
            by_class.setdefault(self.records[place]["labels"][0], []).append(place)
        return [place for places in by_class.values() for place in places[:A_CLASS]]

    @cached_property
    def model(self) -> "classmark.Model":
        return self.trained([])

    def trained(self, reviewed: list[int]) -> "classmark.Model":
        labelled = dict.fromkeys(self.start + reviewed)
        records = [self.records[place] for place in labelled]
        if self.uses_unlabelled:
            records += [it | {"labels": []} for place, it in enumerate(self.records) if place not in labelled]
        with warnings.catch_warnings(action="ignore"):
            return classmark.train(*columns(records))

    def texts(self, places: Sequence[int]) -> Texts:
        texts, _, titles = columns([self.records[place] for place in places])
        return Texts(texts, titles)

    def waiting(self, reviewed: list[int]) -> list[int]:
        """In a new random order."""
        places = np.setdiff1d(np.arange(len(self.records)), self.start + reviewed)
        return list(self.chance.permutation(places).tolist())

    @cached_property
    def chance(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, 1])


def at_random(session: Session) -> list[int]:
    return session.waiting([])[:REVIEWS]


def least_confident(session: Session) -> list[int]:
    waiting = session.waiting([])
    pool = session.texts(waiting)
    return [
        waiting[it] for it in session.model.classify(pool.texts, pool.titles).confidence.argsort()[:REVIEWS]
    ]


def as_the_console(session: Session) -> list[int]:
    """For each batch, a new random pool, and a sample of as many documents that are labelled."""
    reviewed: list[int] = []
    while len(reviewed) < REVIEWS:
        waiting = session.waiting(reviewed)
        few = session.texts(waiting[-BATCH:])
        size = pool_size(len(waiting), sum(map(len, [*few.texts, *few.titles])) / BATCH)
        met = session.chance.permutation(session.start + reviewed)[:size].tolist()
        classes = [session.records[place]["labels"][0] for place in met]
        picks = most_instructive(session.model, session.texts(waiting[:size]), session.texts(met), classes)
        reviewed += [waiting[pick] for pick in picks]
    return reviewed[:REVIEWS]


ORDERS: dict[str, Callable[[Session], list[int]]] = {
    "At random": at_random,
    "Least confident": least_confident,
    "Most to teach": as_the_console,
}


def judged(model: "classmark.Model", test: Sequence[Record]) -> tuple[float, float]:
    """How often the primary class is one of a document's labels, and the mean confidence in it."""
    texts, labels, titles = columns(test)
    result = model.classify(texts, titles)
    right = [primary in own for primary, own in zip(result.primary, labels, strict=True)]
    return float(np.mean(right)), float(result.confidence.mean())


def _with_error(values: NDArray[np.float64], digits: int) -> str:
    return f"{values.mean():.{digits}f} ± {values.std() / np.sqrt(max(len(values) - 1, 1)):.{digits}f}"


def _rows(bench: Bench, collection: str, uses_unlabelled: bool) -> Iterator[list[str]]:
    records, test = bench.records(collection, "train"), bench.records(collection, "test")
    seeds = 1 if bench.quick else SLOW_SEEDS if uses_unlabelled else SEEDS
    sessions = [Session(records, seed, uses_unlabelled) for seed in range(seeds)]
    before, gains = np.array([judged(it.model, test)[0] for it in sessions]), {}
    for name, order in ORDERS.items():
        if uses_unlabelled and order is least_confident:
            continue
        figures = np.array([judged(it.trained(order(it)), test) for it in sessions])
        gain = gains[order] = 100 * (figures[:, 0] - before)
        usual = gains[at_random]
        ratio = gain.mean() / usual.mean()
        ratios = ratio + (gain - ratio * usual) / usual.mean()  # for the error of a ratio of paired means
        shares = (f"{share:.1%}" for share in (before.mean(), *figures.mean(axis=0)))
        yield [collection, name, *shares, _with_error(gain, 1), _with_error(ratios, 2)]


def run(bench: Bench) -> None:
    header = ["Collection", "Order", "Before", "After", "Confidence after", "Points gained", "Times random"]
    title = f"Accuracy after {REVIEWS} reviews, with standard errors over seeds: trained "
    for way, collections, uses_unlabelled in (
        ("on labels and unlabelled documents", COLLECTIONS[:2], True),
        ("on the labels alone", COLLECTIONS, False),
    ):
        rows = (row for collection in collections for row in _rows(bench, collection, uses_unlabelled))
        bench.table(title + way, header, rows)

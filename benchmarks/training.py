"""Training time, memory and size: on the largest collection, a part beside the SVM peer, and awkward sets.

Each job runs in a process of its own, so that its peak memory is its own; that includes the texts. Time runs
from Python strings to a fitted model, with the kernels compiled. classmark uses every core, up to four, so
processor time is given too.
"""

import random
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np

import classmark
from benchmarks import peers
from benchmarks.harness import Bench, columns

Columns = tuple[list[str], list[list[str]], list[str]]


def _collection(bench: Bench, name: str, limit: int | None) -> tuple[Columns, Columns]:
    return columns(bench.records(name, "train", limit)), columns(bench.records(name, "test"))


def _many_classes(classes: int, each: int) -> tuple[Columns, Columns]:
    """Made-up texts of 40 words: six from their class's own thirty, the rest common."""
    generator = random.Random(0)
    common = [f"w{rank}" for rank in range(20_000)]
    weights = np.cumsum(1 / np.arange(1, len(common) + 1)).tolist()

    def made(count: int) -> Columns:
        labels = [f"c{number}" for number in range(classes)] * count
        own = ([f"{generator.randrange(30)}{label}" for _ in range(6)] for label in labels)
        texts = [" ".join(words + generator.choices(common, cum_weights=weights, k=34)) for words in own]
        return texts, [[label] for label in labels], [""] * len(labels)

    return made(each), made(1)


def _measure(data: Callable[[], tuple[Columns, Columns]], peer: bool) -> list[str]:
    (texts, labels, titles), test = data()
    if peer:
        texts, titles = peers.joined(texts, titles), []
    else:
        for method in ("fitted", "subjects"):
            classmark.train(["a b c", "d <b>e</b> f"] * 99, ["x", "y"] * 99, method=method)
    wall, processor = time.perf_counter(), time.process_time()
    model: Any = (
        peers.train_svm(texts, [first for first, *_ in labels])
        if peer
        else classmark.train(texts, labels, titles)
    )
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    guesses = (
        model.predict(peers.joined(test[0], test[2])) if peer else model.classify(test[0], test[2]).primary
    )
    accuracy = np.mean([guess == truth[0] for guess, truth in zip(guesses, test[1], strict=True)])
    size = model[-1].coef_.nbytes if peer else len(model.to_bytes())
    return [
        f"{len(texts):,}",
        f"{wall:.1f}",
        f"{processor:.1f}",
        f"{peak:.1f}",
        f"{size / 1e6:.0f}",
        f"{accuracy:.1%}",
    ]


def run(bench: Bench) -> None:
    largest = max(
        bench.data.glob("*/"), key=lambda folder: sum(f.stat().st_size for f in folder.iterdir())
    ).name
    scale = 20 if bench.quick else 1
    part = partial(_collection, bench, largest, 39_000 // scale)
    jobs = {
        f"{largest}, a part": (part, False),
        "The same, SVM peer": (part, True),  # on the whole, it takes longer than all the rest together
        largest: (partial(_collection, bench, largest, 10_000 if bench.quick else None), False),
        "2,000 made-up classes of 5": (partial(_many_classes, 2000 // scale, 5), False),
        "2,000 made-up classes of 50": (partial(_many_classes, 2000 // scale, 50), False),
    }
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = ([name, *pool.submit(_measure, *job).result()] for name, job in jobs.items())
        bench.table(
            "Training",
            ["", "Documents", "Seconds", "Processor s", "Peak GiB", "Model MB", "Accuracy"],
            rows,
        )

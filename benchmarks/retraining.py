"""What the console's retraining gains from 300 labels, where the index lacks the model's own documents.

A collection's own labels are the answers. Its training split is cut into a file and an index.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

import classmark
from benchmarks.harness import Bench, Record, columns
from benchmarks.review import A_CLASS, judged
from classmark.model.documents import Documents
from classmark.model.retraining.retrainer import Retrainer

COLLECTIONS = ("banking77", "20news")
FILE, INDEX, LABELS = 5000, 5000, 300


def _few(records: Sequence[Record]) -> list[Record]:
    met: Counter[str] = Counter()
    return [it for it in records if met.update(it["labels"][:1]) or met[it["labels"][0]] <= A_CLASS]


def _documents(records: Sequence[Record], *, labelled: bool) -> Documents:
    texts, labels, titles = columns(records)
    return Documents(texts, titles, labels if labelled else [[] for _ in records])


def run(bench: Bench) -> None:
    rows = []
    for collection in COLLECTIONS:
        records, test = bench.records(collection, "train"), bench.records(collection, "test")
        file, index = records[: len(records) // 2][:FILE], records[len(records) // 2 :][:INDEX]
        for start, learned in ((f"{len(file):,} labels", file), (f"{A_CLASS} labels a class", _few(file))):
            old = classmark.train(*columns(learned))
            texts, _, titles = columns(index)
            # Every other one of the least confident, as a stand-in for a session of Review.
            chosen = np.zeros(len(index), np.bool_)
            chosen[old.classify(texts, titles).confidence.argsort(kind="stable")[: 2 * LABELS : 2]] = True
            reviewed = [it for it, is_chosen in zip(index, chosen, strict=True) if is_chosen]
            others = _documents(index, labelled=False).where(~chosen)
            retrainer = Retrainer(old, _documents(reviewed, labelled=True), others, warn=lambda _: None)
            models = old, retrainer.train(), classmark.train(*columns([*learned, *reviewed]))
            rows.append([collection, start, retrainer.way, *(f"{judged(it, test)[0]:.1%}" for it in models)])
    header = ["Collection", "The file", "Way", "Before", "Retrained", "Trained on the file and the labels"]
    bench.table(f"Accuracy after retraining with {LABELS} labels", header, rows)

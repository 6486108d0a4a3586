"""Starting with no labels or few: class names, five labels a class, and `discover`, beside the encoder alone.

Each draw takes five labels a class and then 6,000 unlabelled documents from the first 8,000 of the training
split. A class's name is its label. All figures are on the whole test split, and the mean of three draws.

The encoder alone picks the nearest name, fits a logistic regression to the few labels, or runs k-means.
"Numbers for labels" hides the labels' wording, which training otherwise reads as names.
Vectors are kept in the cache, so training times here leave out the teacher's reading.
"""

import hashlib
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import normalized_mutual_info_score

import classmark
from benchmarks.harness import Bench, Record, columns
from classmark.engine.progress import Progress, unwatched
from classmark.files.rules import read_rules
from classmark.model.unlabelled.neighbours import for_teacher
from classmark.model.unlabelled.sample import Excerpt
from classmark.teacher.choice import ENGLISH, suited_to
from classmark.teacher.encoder import Encoder, vocabulary_of

COLLECTIONS = ("banking77", "clinc150", "20news", "sib200-deu")
POOL, UNLABELLED, FEW = 8000, 6000, 5
# The collection's own labels are English.
GERMAN = {
    "entertainment": "Unterhaltung",
    "geography": "Geografie",
    "health": "Gesundheit",
    "politics": "Politik",
    "science/technology": "Wissenschaft und Technik",
    "sports": "Sport",
    "travel": "Reisen",
}
BROAD = {
    "Computers": ("comp.",),
    "Sports": ("rec.sport",),
    "Cars and motorcycles": ("rec.",),
    "Politics": ("talk.politics",),
    "Religion": ("alt.", "soc.", "talk."),
    "Science": ("sci.",),
    "For sale": ("misc.",),
}

Figures = Iterator[tuple[str, float]]


class CachedEncoder(Encoder):
    def __init__(self, records: Sequence[Record], bench: Bench) -> None:
        name = suited_to(as_read(records), vocabulary_of(ENGLISH))
        self._path = bench.cache / f"{name.rpartition('/')[2]}.npz"
        saved = dict(np.load(self._path)) if self._path.exists() else {"keys": [], "vectors": []}
        self._vectors = dict(zip(saved["keys"], saved["vectors"], strict=True))
        super().__init__(name)

    def encode(self, texts: Sequence[str], progress: Progress = unwatched) -> np.ndarray:
        keys = [hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16] for text in texts]
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in self._vectors}:
            self._vectors.update(zip(new, super().encode(list(new.values())), strict=True))
            self._path.parent.mkdir(parents=True, exist_ok=True)
            np.savez(self._path, keys=list(self._vectors), vectors=list(self._vectors.values()))
        return np.stack([self._vectors[key] for key in keys])


def as_read(records: Sequence[Record]) -> list[str]:
    return for_teacher([Excerpt.of(it["text"], it["title"]) for it in records])


def split(bench: Bench, collection: str, name: str, limit: int | None) -> list[Record]:
    records = bench.records(collection, name, 1000 if bench.quick else limit)
    names = GERMAN if collection.endswith("deu") else {}
    return [{**it, "labels": [names.get(label, label) for label in it["labels"][:1]]} for it in records]


def drawn(pool: Sequence[Record], seed: int) -> tuple[list[Record], list[Record]]:
    """(labelled, unlabelled)"""
    by_class, others = defaultdict(list), []
    for row in np.random.default_rng(seed).permutation(len(pool)):
        own = by_class[pool[row]["labels"][0]]
        (own if len(own) < FEW else others).append(pool[row])
    return [it for own in by_class.values() for it in own], others[:UNLABELLED]


def scored(
    row: str, model: "classmark.Model", test: Sequence[Record], code: Callable[[str], str] = str
) -> Figures:
    texts, labels, titles = columns(test)
    result = model.classify(texts, titles)
    right = np.array([guess == code(label) for guess, (label,) in zip(result.primary, labels, strict=True)])
    sure = np.array(result.status) == "classified"
    yield row, right.mean()
    yield f"{row}: mean confidence", result.confidence.mean()
    yield f"{row}: `classified`", sure.mean()
    if sure.any():
        yield f"{row}: of which right", right[sure].mean()


def from_names(unlabelled: Sequence[Record], test: Sequence[Record], encoder: Encoder) -> Figures:
    texts, _, titles = columns(unlabelled)
    names = sorted({it["labels"][0] for it in test})
    for row, teacher in (("Names, teacher", lambda _: encoder), ("Names, no teacher", None)):
        yield from scored(row, classmark.train(texts, None, titles, taxonomy=names, teacher=teacher), test)
    likeness = encoder.encode(as_read(test)) @ encoder.encode([re.sub("[_.]", " ", it) for it in names]).T
    guesses = np.array(names)[likeness.argmax(axis=1)]
    yield "Names, the encoder alone", np.mean(guesses == [it["labels"][0] for it in test])


def from_few(
    labelled: list[Record], unlabelled: list[Record], test: Sequence[Record], encoder: Encoder
) -> Figures:
    texts, labels, titles = columns([*labelled, *({**it, "labels": []} for it in unlabelled)])
    for row, teacher in (("5 labels, teacher", lambda _: encoder), ("5 labels, no teacher", None)):
        yield from scored(row, classmark.train(texts, labels, titles, teacher=teacher), test)
    numbers = {name: str(number) for number, name in enumerate(sorted({it["labels"][0] for it in test}))}
    numbered = classmark.train(texts, [[numbers[label] for label in it] for it in labels], titles)
    yield next(scored("5 labels, no teacher, numbers for labels", numbered, test, numbers.__getitem__))
    yield next(scored("5 labels and no other documents", classmark.train(*columns(labelled)), test))
    regression = LogisticRegression(C=100, max_iter=500)
    regression.fit(encoder.encode(as_read(labelled)), [it["labels"][0] for it in labelled])
    truth = [it["labels"][0] for it in test]
    yield "5 labels, the encoder alone", regression.score(encoder.encode(as_read(test)), truth)


def from_nothing(unlabelled: Sequence[Record], test: Sequence[Record], encoder: Encoder) -> Figures:
    texts, _, titles = columns(unlabelled)
    truth = [it["labels"][0] for it in test]
    count = len(set(truth))
    for row, teacher in (("`discover`, teacher", lambda _: encoder), ("`discover`, no teacher", None)):
        model = classmark.discover(texts, titles, classes=count, teacher=teacher).model
        found = model.classify(*columns(test)[::2]).primary
        yield f"{row}: NMI", normalized_mutual_info_score(truth, list(map(str, found)))
    means = KMeans(count, n_init=3, random_state=0).fit(encoder.encode(as_read(unlabelled)))
    found = means.predict(encoder.encode(as_read(test)))
    yield "k-means, the encoder alone: NMI", normalized_mutual_info_score(truth, found)


def speeds(model: "classmark.Model", test: Sequence[Record], encoder: Encoder) -> list[str]:
    """Documents for a second of one processor."""
    texts, _, titles = columns(test)
    model.classify(texts, titles)
    read, rates = as_read(test[:200]), []
    for job, count in (
        (lambda: model.classify(texts, titles), len(texts)),
        (lambda: Encoder.encode(encoder, read), len(read)),
    ):
        started = time.process_time()
        job()
        rates.append(f"{count / (time.process_time() - started):,.0f}")
    return rates


def starting_points(bench: Bench, collections: Sequence[str] = COLLECTIONS) -> None:
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    rates = []
    for collection in collections:
        pool, test = split(bench, collection, "train", POOL), split(bench, collection, "test", None)
        encoder = CachedEncoder(pool, bench)
        for seed in range(1 if bench.quick else 3):
            labelled, unlabelled = drawn(pool, seed)
            for row, figure in (
                *from_names(unlabelled, test, encoder),
                *from_few(labelled, unlabelled, test, encoder),
                *from_nothing(unlabelled, test, encoder),
            ):
                figures[row][collection].append(figure)
        model = classmark.discover(*columns(unlabelled)[::2], classes=len(labelled) // FEW).model
        rates.append(speeds(model, test, encoder))
    rows = [
        [row, *(f"{100 * fmean(its[name]):.1f}" if its[name] else "" for name in collections)]
        for row, its in figures.items()
    ]
    rows += [
        [row, *its]
        for row, its in zip(("Documents/s", "The encoder's"), zip(*rates, strict=True), strict=True)
    ]
    bench.table("Starting points, in %", ["", *collections], rows)


def none_of_these(bench: Bench) -> None:
    model = classmark.train(*columns(bench.records("clinc150", "train")))
    inside, outside = (model.classify(columns(bench.records("clinc150", it))[0]) for it in ("test", "oos"))
    least = np.quantile(inside.confidence, 0.05)
    rows = [
        ["`classified`", *(f"{it.status.count('classified') / len(it):.1%}" for it in (inside, outside))],
        [
            "Over the confidence that 95% have",
            *(f"{np.mean(it.confidence >= least):.1%}" for it in (inside, outside)),
        ],
    ]
    bench.table("clinc150, trained on all labels", ["", "In a class", "In none"], rows)


def _with_names(
    names: Sequence[str], pool: list[Record], test: list[Record], encoder: Encoder
) -> list[float]:
    """Of the documents that the names cover, the shares right and left alone; then that of the others."""
    texts, _, titles = columns(pool)
    model = classmark.train(texts, None, titles, taxonomy=names, teacher=lambda _: encoder)
    guesses, truth = (
        np.array(model.classify(*columns(test)[::2]).primary),
        np.array([it["labels"][0] for it in test]),
    )
    is_covered, is_alone = np.isin(truth, names), np.equal(guesses, None)
    others = is_alone[~is_covered].mean() if not is_covered.all() else np.nan
    return [(guesses == truth)[is_covered].mean(), is_alone[is_covered].mean(), others]


def _broadly(records: list[Record]) -> list[Record]:
    return [
        {**it, "labels": [next(name for name, starts in BROAD.items() if it["labels"][0].startswith(starts))]}
        for it in records
    ]


def partial_coverage(bench: Bench) -> None:
    """Three draws of a part of the names, broad names for all, and rules that suit another collection."""
    rows = []
    for collection in COLLECTIONS[:3]:
        pool, test = split(bench, collection, "train", UNLABELLED), split(bench, collection, "test", None)
        names, encoder = sorted({it["labels"][0] for it in test}), CachedEncoder(pool, bench)
        for part, step in (("half", 2), ("a fifth", 5)):
            draws = (np.random.default_rng(seed).permutation(names)[::step].tolist() for seed in range(3))
            shares = np.mean([_with_names(it, pool, test, encoder) for it in draws], axis=0)
            rows.append([f"{collection}, {part} of the names", *(f"{it:.1%}" for it in shares)])
    shares = _with_names(list(BROAD), _broadly(pool), _broadly(test), encoder)[:2]
    rows.append(["20news, seven broad names", *(f"{it:.1%}" for it in shares), ""])
    rules = read_rules(Path(__file__).with_name("newsgroup_rules.yaml"))
    texts, _, titles = columns(bench.records("arxiv-physics", "train", UNLABELLED))
    result = classmark.train(texts, None, titles, rules=rules).classify(
        *columns(bench.records("arxiv-physics", "test"))[::2]
    )
    rows.append(
        ["arxiv-physics, the rules for 20news", "", "", f"{result.primary.count(None) / len(result):.1%}"]
    )
    header = ["", "Covered and right", "Covered and `unclassified`", "Not covered and `unclassified`"]
    bench.table("Partial coverage, with a teacher for names", header, rows)


def whole_collection(bench: Bench) -> None:
    rows = []
    for options in ([], ["--teacher", "auto"]):
        files = bench.files("arxiv", "train")[: 1 if bench.quick else None]
        out = bench.cache / f"arxiv-discovered{'-taught' * bool(options)}.model"
        command = [sys.executable, "-c", "from classmark.cli.main import main; main()", "discover"]
        started = time.perf_counter()
        child = subprocess.Popen([*command, *files, "--out", out, *options], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise subprocess.CalledProcessError(status, command)
        seconds, model = time.perf_counter() - started, classmark.Model.load(out)
        texts, labels, titles = columns(bench.records("arxiv", "test"))
        found = list(map(str, model.classify(texts, titles).primary))
        agreement = normalized_mutual_info_score([it[0] for it in labels], found)
        cost = f"{seconds:.0f}", f"{usage.ru_utime + usage.ru_stime:.0f}", f"{usage.ru_maxrss / 2**20:.1f}"
        rows.append([" ".join(options) or "No teacher", len(model.classes), *cost, f"{agreement:.1%}"])
    bench.table(
        "`discover` on all of arXiv", ["", "Classes", "Seconds", "Processor seconds", "GB", "NMI"], rows
    )


def run(bench: Bench) -> None:
    bench.cache.mkdir(parents=True, exist_ok=True)
    for part in (starting_points, none_of_these, partial_coverage, whole_collection):
        part(bench)

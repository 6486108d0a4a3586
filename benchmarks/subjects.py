"""Large vocabularies, beside Annif. Times are processor seconds, with one thread.

Annif runs in an environment of its own, whose Python the variable ANNIF_PYTHON names.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import classmark
from benchmarks import annif_peer
from benchmarks.harness import Bench, Record

LANGUAGES = {"asklib": "fi", "finna-en": "en"}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
_MANY, _EACH = 2000, 5


def _write(path: Path, records: Iterable[Record]) -> None:
    lines = (
        f"{' '.join(it['text'].split())}\t{' '.join(f'<{uri}>' for uri in it['labels'])}\n" for it in records
    )
    path.write_text("".join(lines), "utf-8")


def prepare(bench: Bench, name: str) -> Path:
    """A folder with the collection in Annif's formats, which both tools read."""
    folder = (bench.cache / f"subjects-{name}{'-quick' * bench.quick}").resolve()
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(bench.data / name / "vocabulary.tsv", folder / "vocabulary.tsv")
    for split in ("train", "test"):
        _write(folder / f"{split}.tsv", bench.records(name, split, 1000 if bench.quick else None))
    return folder


def _annif(folder: Path, *words: str) -> Any:
    command = [os.environ["ANNIF_PYTHON"], "-I", annif_peer.__file__, *words]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | _ONE_THREAD, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def _train(folder: Path, *arguments: str) -> tuple[float, float]:
    """The whole command's seconds, from its start to the saved model, and its peak memory in GB."""
    command = [sys.executable, "-c", "from classmark.cli.main import main; main()", "train", *arguments]
    with subprocess.Popen(
        [*command, "--out", "ours.model"], cwd=folder, env=os.environ | _ONE_THREAD, stdout=sys.stderr
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def _answers(folder: Path, texts: list[str]) -> tuple[list[list[str]], float]:
    model = classmark.Model.load(folder / "ours.model")
    model.classify(texts[:2], top=5)
    start = time.process_time()
    ranked = [[it.code for it in some] for some in model.classify(texts, top=5).ranked]
    return ranked, time.process_time() - start


def _f1(ranked: Sequence[list[str]], tests: Sequence[Record]) -> str:
    pairs = zip(ranked, (set(it["labels"]) for it in tests), strict=True)
    return f"{fmean(2 * len(true.intersection(some)) / (len(true) + len(some)) for some, true in pairs):.3f}"


def _compare(bench: Bench, name: str) -> None:
    folder, tests = prepare(bench, name), bench.records(name, "test", 1000 if bench.quick else None)
    seconds, memory = _train(folder, "train.tsv", "--taxonomy", "vocabulary.tsv")
    ranked, answering = _answers(folder, [it["text"] for it in tests])
    rows = [
        [
            f"classmark ({memory:.1f} GB)",
            _f1(ranked, tests),
            f"{seconds:.1f}",
            f"{len(tests) / answering:,.0f}",
        ]
    ]
    if "ANNIF_PYTHON" in os.environ:
        shutil.rmtree(folder / "data", ignore_errors=True)
        training = _annif(folder, "train", LANGUAGES[name])
        for project in annif_peer.PROJECTS:
            theirs, spent = _annif(folder, "suggest", project), training.get(project, sum(training.values()))
            rate = len(tests) / theirs["seconds"]
            rows.append([f"Annif, {project}", _f1(theirs["ranked"], tests), f"{spent:.1f}", f"{rate:,.0f}"])
    bench.table(name, ["", "F1@5", "Training, s", "Texts a second"], rows)


def _small_classes(bench: Bench) -> None:
    """Titles that have one label each, in many classes of a few."""
    by_class = defaultdict(list)
    for record in bench.records("finna-en", "train"):
        by_class[record["labels"][0]].append(record | {"labels": record["labels"][:1]})
    chosen = [some for some in by_class.values() if len(some) > _EACH][:_MANY]
    folder = prepare(bench, "finna-en")
    _write(folder / "small.tsv", (it for some in chosen for it in some[:_EACH]))
    seconds, _ = _train(folder, "small.tsv")
    ranked, _ = _answers(folder, [some[_EACH]["text"] for some in chosen])
    accuracy = fmean(found[:1] == some[_EACH]["labels"] for found, some in zip(ranked, chosen, strict=True))
    bench.table(
        f"{len(chosen):,} classes of {_EACH}",
        ["Accuracy", "Training, s"],
        [[f"{accuracy:.1%}", f"{seconds:.1f}"]],
    )


def run(bench: Bench) -> None:
    folder = prepare(bench, "asklib")
    _write(folder / "small.tsv", bench.records("asklib", "train", 100))
    _train(folder, "small.tsv", "--taxonomy", "vocabulary.tsv")  # so that no compiling is timed
    for name in LANGUAGES:
        _compare(bench, name)
    _small_classes(bench)

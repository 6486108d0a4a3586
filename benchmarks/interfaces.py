"""Every feature through Python, the command line and HTTP, on a small input and on one ten times its size.

The documents are recombined from 20 Newsgroups posts, and the rules are twenty topics of five words.
`explain` reads one text, of ten characters a document. A file format is timed through `read_records` in
Python and through `classify` on the command line. Searches and console calls are the same at both sizes,
while the index grows. `calibrate` is timed as a command alone, since most of its time is the cluster's.

Work that needs no cluster is timed in CPU seconds, and the rest by the clock. A command's time includes its
start-up, and its memory is the process's peak. Growth is the large input's time over the small one's, so 10
is linear. The rows for first use begin with an empty cache of kernels. `calibrate` runs only once at each
size, so after a change to the code, run the suite with `--quick` first to compile its kernels.
"""

import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from opensearchpy import OpenSearch

import classmark
from benchmarks.harness import Bench, Record
from benchmarks.samples import WRITERS, recombined
from benchmarks.search_sites import scratch_index
from tests.gateway_fixtures import RunningGateway, send
from tests.kernels import compile_for_gateways

RULES = Path(__file__).with_name("newsgroup_rules.yaml")
QUERY = "space shuttle launch"
CONSOLE_CALLS: dict[str, Record] = {
    "index": {},
    "search": {"query": QUERY},
    "explain": {"text": QUERY * 50},
    "counts": {},
    "coverage": {},
    "class": {"code": "sci.space"},
    "queue": {},
    "correct": {"id": "d0", "labels": ["sci.space"]},
    "try": {"rules": RULES.read_text()},
}
_SHORT_JOB_SECONDS, _MOST_ROUNDS = 0.5, 5
# A process starts with its parent's peak memory as its own, so commands are started by this small one.
_LAUNCHER = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"""


@dataclass(frozen=True, order=True)
class Cost:
    clock: float
    cpu: float
    megabytes: float = 0.0


Row = tuple[str, Cost | None, Cost | None, Cost | None]  # a feature in Python, as a command, and over HTTP


def once(job: Callable[[], object]) -> Cost:
    clock, cpu = time.perf_counter(), time.process_time()
    job()
    return Cost(time.perf_counter() - clock, time.process_time() - cpu)


def best(job: Callable[[], object]) -> Cost:
    """A job runs twice, as the first run may compile, and a short one several times."""
    costs = [once(job), once(job)]
    while len(costs) < _MOST_ROUNDS and sum(cost.clock for cost in costs) < _SHORT_JOB_SECONDS:
        costs.append(once(job))
    return min(costs)


def command(*arguments: object, **environment: str) -> Cost:
    program = Path(sys.executable).with_name("classmark")
    launch = [sys.executable, "-S", "-c", _LAUNCHER, program, *map(str, arguments)]
    done = subprocess.run(launch, capture_output=True, text=True, env=os.environ | environment)
    assert not done.returncode, done.stderr
    return Cost(*map(float, done.stdout.split()))


def _offline(records: list[Record], folder: Path, model_path: Path, formats: Iterable[str]) -> Iterator[Row]:
    texts, labels, titles = ([record[name] for record in records] for name in ("text", "label", "title"))
    model, profiles = classmark.Model.load(model_path), classmark.train(rules=RULES)
    data, with_model = folder / "data.jsonl", ("--model", model_path)
    long_text = " ".join(texts)[: 10 * len(texts)]
    jobs = {
        "train": (lambda: classmark.train(texts, labels, titles), (data, "--out", folder / "new.model")),
        "classify": (lambda: model.classify(texts, titles).codes, (data, *with_model)),
        "explain": (lambda: model.explain(long_text), (*with_model, "--", long_text)),
        "match": (lambda: profiles.match(texts, titles), (data, "--rules", RULES)),
        "evaluate classifier": (
            lambda: classmark.evaluate_classifier(model, texts, labels, titles),
            (data, *with_model),
        ),
    }
    for verb, (job, arguments) in jobs.items():
        yield verb, best(job), command(*verb.split(), *arguments), None
    for kind in formats:
        path = folder / f"data.{kind}"
        reading = best(partial(_read, path, len(records)))
        yield f"read {kind}", reading, command("classify", path, *with_model), None


def _read(path: Path, expected: int) -> None:
    assert sum(1 for _ in classmark.read_records(path)) == expected


def _online(
    records: list[Record], folder: Path, model_path: Path, client: OpenSearch, url: str, gateway: str
) -> Iterator[Row]:
    index = f"bench-interfaces-{uuid.uuid4().hex[:8]}"
    twin, verb = f"{index}-twin", partial(command, CLASSMARK_URL=url)
    model = classmark.Model(classmark.Model.load(model_path).classifier, classmark.train(rules=RULES).rules)

    def post(target: str, body: Record) -> Cost:
        def request() -> None:
            answer = send(gateway, "POST", target, body)
            assert answer.status == 200, answer.body

        return best(request)

    try:
        for name in (index, twin):
            classmark.attach(client, name, model, wait=False)
        loading = once(lambda: classmark.index_documents(client, index, records))
        yield "ingest", loading, verb("ingest", twin, folder / "data.jsonl"), None
        yield "status", best(lambda: classmark.status(client, index)), verb("status", index), None
        yield "calibrate", None, verb("calibrate", index), None
        searching = best(lambda: classmark.search(client, index, QUERY))
        routed = post(f"/{index}/_search", {"query": {"match": {"text": QUERY}}})
        yield "search", searching, verb("search", index, QUERY), routed
        for name in ("classify", "match"):
            yield name, None, None, post(f"/_classmark/{name}", {"index": index, "documents": records})
        for name, body in CONSOLE_CALLS.items():
            yield (
                f"console: {name}",
                None,
                None,
                post(f"/_classmark/console/{name}", {"index": index, **body}),
            )
    finally:
        client.indices.delete(index=f"{index},{twin}", params={"ignore_unavailable": "true"})


def _start_up(bench: Bench, folder: Path, model_path: Path, records: list[Record]) -> None:
    line, few = folder / "line.jsonl", folder / "few.jsonl"
    WRITERS["jsonl"](line, records[:1])
    WRITERS["jsonl"](few, records[:200])
    verbs = {
        "`classify`, one line": ("classify", "--model", model_path, line),
        "`match`, one line": ("match", "--rules", RULES, line),
        "`train`, 200 documents": ("train", few, "--out", folder / "few.model"),
    }
    costs = {"`--help`": min(command("--help") for _ in range(3))}
    for number, (name, arguments) in enumerate(verbs.items()):
        costs[name] = min(command(*arguments) for _ in range(1 if bench.quick else 3))
        if not bench.quick:
            costs[f"{name}, first use"] = command(*arguments, NUMBA_CACHE_DIR=str(folder / f"cache{number}"))
    bench.table(
        "Start-up",
        ["", "Seconds", "CPU seconds", "Peak MB"],
        [
            (name, f"{cost.clock:.2f}", f"{cost.cpu:.2f}", f"{cost.megabytes:.0f}")
            for name, cost in costs.items()
        ],
    )


def _gateway_start(bench: Bench, index: str, cache: Path) -> None:
    compile_for_gateways()  # or the first gateway would wait for this process to do so
    rows = []
    for name in "First", "Later":
        start = time.perf_counter()
        with RunningGateway(bench.url, env={"NUMBA_CACHE_DIR": str(cache)}) as gateway:
            assert send(gateway.url, "GET", "/").status == 200
            answered = time.perf_counter() - start
            assert send(gateway.url, "POST", f"/{index}/_doc", {"text": QUERY}).status == 201
            written = time.perf_counter() - start
            while send(gateway.url, "GET", "/_classmark/health").json()["status"] == "starting":
                time.sleep(0.05)
            rows.append((name, *(f"{it:.2f}" for it in (answered, written, time.perf_counter() - start))))
    header = ["", "Until it answers", "Until it takes a write", "Until it can route"]
    bench.table("A gateway's start, in seconds", header, rows)


def _growth(small: Cost | None, large: Cost | None, measure: str) -> str:
    if not (small and large):
        return ""
    before, after = getattr(small, measure), getattr(large, measure)
    return (
        " → ".join(f"{it * 1000:,.{int(it < 0.01)}f}" for it in (before, after)) + f" ({after / before:.1f}x)"
    )


def _table(bench: Bench, title: str, measure: str, small: list[Row], large: list[Row]) -> None:
    rows = [
        (
            name,
            *(_growth(*pair, measure) for pair in zip(before, after, strict=True)),
            f"{before[1].megabytes:.0f} → {after[1].megabytes:.0f}" if before[1] and after[1] else "",
        )
        for (name, *before), (_, *after) in zip(small, large, strict=True)
    ]
    columns = zip(("", "Python", "Command", "HTTP", "Command's peak MB"), *rows, strict=True)
    header, *rows = zip(*(column for column in columns if any(column[1:])), strict=True)
    bench.table(title, header, rows)


def run(bench: Bench) -> None:
    small = 30 if bench.quick else 1_000
    records = recombined(bench.records("20news", "test"), 10 * small, seed=0)
    formats = ["jsonl"] if bench.quick else list(WRITERS)
    offline, online = [], []
    with tempfile.TemporaryDirectory() as directory, classmark.connect(bench.url) as client:
        model_path = Path(directory, "news.model")
        bench.model("20news").save(model_path)
        _start_up(bench, Path(directory), model_path, records)
        with scratch_index(client) as index:
            classmark.attach(client, index, model_path)
            _gateway_start(bench, index, Path(directory, "kernels"))
        with RunningGateway(bench.url, "--workers", 1) as gateway:
            for count in (small, 10 * small):
                folder = Path(directory, str(count))
                folder.mkdir()
                for kind in formats:
                    WRITERS[kind](folder / f"data.{kind}", records[:count])
                offline.append(list(_offline(records[:count], folder, model_path, formats)))
                online.append(
                    list(_online(records[:count], folder, model_path, client, bench.url, gateway.url))
                )
    sizes = f"{small:,} → {10 * small:,} documents"
    _table(bench, f"Without a cluster, CPU milliseconds, {sizes}", "cpu", *offline)
    _table(bench, f"With a cluster, milliseconds, {sizes}", "clock", *online)

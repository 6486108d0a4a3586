"""Standing profiles at scale and against the percolator, and what unlabelled documents add to rules.

Profiles have 5 to 150 terms, counting those of the shared sub-topic that half of them use. Words are drawn
evenly from those in 0.03% to 3% of arXiv's training abstracts, and one term in ten is a phrase of two such
words that occurs there. A Boolean profile is an AND of OR-groups, and one in four excludes a group; a
weighted one sums evidence for and against. Longer profiles ask for more, so that an abstract meets some
tens. The test abstracts are matched on one core, from strings to lists of names, in batches of 1,024.
Compiling and loading run in processes of their own, whose peak resident memory is reported.

The percolator gets the Boolean profiles with sub-topics written out, on one shard merged to one segment,
scores off. It is slow, so it is timed on a few abstracts, after a pass over more that checks the matches.
Its analyser splits words as ours does on ASCII text.

On 20news the rules are five words a class, in newsgroup_rules.yaml. Training sees the training posts without
their labels. Accuracy is over all test posts; one with no class, or `other`, is wrong.
"""

import random
import re
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from opensearchpy import OpenSearch, helpers

import classmark
from benchmarks.harness import Bench, Record, best_seconds, columns
from classmark.files.rules import read_rules
from classmark.mappings.cluster.connection import connect

BATCH = 1024
_MEASURED = """
import re, sys, time, classmark
from pathlib import Path
started = time.perf_counter()
{}
seconds = time.perf_counter() - started
print(seconds, int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 2**20)
"""


@dataclass(frozen=True)
class Profile:
    groups: list[list[str]]  # each must have a term present
    shared: int | None  # a sub-topic that must hold too
    excluded: list[str]


class Workload:
    def __init__(self, abstracts: Sequence[Record], count: int) -> None:
        self._random = random.Random(0)
        texts = [re.findall("[a-z0-9]+", record["text"].lower()) for record in abstracts]
        spread = Counter(word for words in texts for word in set(words))
        usable = {word for word, seen in spread.items() if 0.0003 <= seen / len(texts) <= 0.03}
        pairs = {pair for words in texts for pair in pairwise(words) if usable.issuperset(pair)}
        self._words, self._phrases = sorted(usable), sorted(f'"{first} {second}"' for first, second in pairs)
        self.shared = [self._terms(self._random.randint(3, 30)) for _ in range(count // 50)]
        self.profiles = [self._profile() for _ in range(count)]

    def _terms(self, count: int) -> list[str]:
        draw = self._random
        drawn = (draw.choice(self._phrases if draw.random() < 0.1 else self._words) for _ in range(count))
        return list(dict.fromkeys(drawn))

    def _profile(self) -> Profile:
        draw = self._random
        size, shared = draw.randint(5, 150), None
        if draw.random() < 0.5 and len(self.shared[pick := draw.randrange(len(self.shared))]) < size // 2:
            size, shared = size - len(self.shared[pick]), pick
        terms = self._terms(size)
        cut = len(terms) // 10 if draw.random() < 0.25 else 0
        count = 2 + (size > 20) + (size > 80) - (shared is not None)
        return Profile([terms[cut + group :: count] for group in range(count)], shared, terms[:cut])

    def rule_file(self, weighted: bool) -> Iterator[str]:
        yield "topics:\n"
        for number, terms in enumerate(self.shared):
            yield f"  s{number}: {{hidden: true, when: '{' OR '.join(terms)}'}}\n"
        for number, profile in enumerate(self.profiles):
            yield f"  p{number}: {self._weighted(profile) if weighted else self._boolean(profile)}\n"

    def _boolean(self, profile: Profile) -> str:
        parts = [f"({' OR '.join(group)})" for group in profile.groups]
        parts += [] if profile.shared is None else [f"topic:s{profile.shared}"]
        parts += [f"NOT ({' OR '.join(profile.excluded)})"] if profile.excluded else []
        return f"'{' AND '.join(parts)}'"

    def _weighted(self, profile: Profile) -> str:
        terms = [term for group in profile.groups for term in group]
        terms += [] if profile.shared is None else [f"topic:s{profile.shared}"]
        weights = {term: self._random.randint(1, 9) for term in terms} | dict.fromkeys(profile.excluded, -5)
        evidence = ", ".join(f"'{term}': {weight}" for term, weight in weights.items())
        return f"{{threshold: {13 + len(terms) // 7}, evidence: {{{evidence}}}}}"

    def query(self, profile: Profile) -> dict[str, Any]:
        def either(terms: list[str]) -> dict[str, Any]:
            clauses = [
                {"match_phrase" if " " in term else "term": {"text": term.strip('"')}} for term in terms
            ]
            return {"bool": {"should": clauses}}

        groups = profile.groups + ([] if profile.shared is None else [self.shared[profile.shared]])
        excluded = [either(profile.excluded)] if profile.excluded else []
        return {"bool": {"must": list(map(either, groups)), "must_not": excluded}}


def run(bench: Bench) -> None:
    abstracts = bench.records("arxiv", "train", 5000 if bench.quick else 30_000)
    tests = bench.records("arxiv", "test", 2048 if bench.quick else 8192)
    classmark.Model(None, classmark.Rules.parse("topics: {a: {evidence: [a]}}")).match(["a"])  # compiles once
    _scale(bench, Workload(abstracts, 5000 if bench.quick else 100_000), tests)
    _percolator(bench, Workload(abstracts, 1000 if bench.quick else 10_000), tests)
    _newsgroups(bench)


def _in_new_process(statement: str) -> tuple[float, float]:
    """Seconds, and peak GiB."""
    output = subprocess.run(
        [sys.executable, "-c", _MEASURED.format(statement)], check=True, stdout=subprocess.PIPE
    ).stdout
    seconds, memory = map(float, output.split())
    return seconds, memory


def _match_all(model: "classmark.Model", records: Sequence[Record]) -> list[list[str]]:
    batches = (columns(records[first : first + BATCH]) for first in range(0, len(records), BATCH))
    return [topics for texts, _, titles in batches for topics in model.match(texts, titles)]


def _scale_figures(workload: Workload, weighted: bool, tests: list[Record]) -> list[str]:
    with tempfile.TemporaryDirectory() as directory:
        rules, path = Path(directory, "rules.yaml"), Path(directory, "rules.model")
        rules.write_text("".join(workload.rule_file(weighted)))
        compiling = _in_new_process(f"classmark.train(rules={str(rules)!r}).save({str(path)!r})")
        loading = _in_new_process(f"classmark.Model.load({str(path)!r}).match(['a first text'])")
        model = classmark.Model.load(path)
        met = sum(map(len, _match_all(model, tests))) / len(tests)
        singles = [([record["text"]], [record["title"]]) for record in tests[:500]]
        batched, single = best_seconds(
            lambda: _match_all(model, tests), lambda: [model.match(*one) for one in singles], rounds=3
        )
        return [
            f"{met:.0f}",
            f"{len(tests) / batched:,.0f}",
            f"{len(singles) / single:,.0f}",
            f"{compiling[0]:.1f}",
            f"{loading[0]:.1f}",
            f"{compiling[1]:.2f} / {loading[1]:.2f}",
            f"{path.stat().st_size / 1e6:.0f}",
        ]


def _scale(bench: Bench, workload: Workload, tests: list[Record]) -> None:
    measures = [
        "Profiles met by an abstract",
        "Abstracts/s",
        "Abstracts/s, one a call",
        "Compile and save, s",
        "Start, load and first match, s",
        "Peak GiB, compiling / matching",
        "Model file, MB",
    ]
    figures = [_scale_figures(workload, weighted, tests) for weighted in (False, True)]
    rows = zip(measures, *figures, strict=True)
    bench.table(f"{len(workload.profiles):,} profiles", ["", "Boolean", "Weighted"], rows)


def _percolate(client: OpenSearch, index: str, texts: list[str], batch: int) -> list[set[str]]:
    met: list[set[str]] = [set() for _ in texts]
    for first in range(0, len(texts), batch):
        documents = [{"text": text} for text in texts[first : first + batch]]
        query = {"constant_score": {"filter": {"percolate": {"field": "query", "documents": documents}}}}
        reply = client.search(index=index, body={"query": query, "size": 10_000, "_source": False})
        for hit in reply["hits"]["hits"]:
            for slot in hit["fields"]["_percolator_document_slot"]:
                met[first + slot].add(hit["_id"])
    return met


def _percolator(bench: Bench, workload: Workload, tests: list[Record]) -> None:
    texts = [
        record["text"] for record in tests if record["text"].isascii() and not {*"<&"} & {*record["text"]}
    ]
    model = classmark.Model(None, classmark.Rules.parse("".join(workload.rule_file(weighted=False))))
    sample, index = texts[: 32 if bench.quick else 64], f"classmark-bench-{uuid.uuid4().hex[:8]}"
    analysis = {"analyzer": {"default": {"type": "pattern", "pattern": "[^A-Za-z0-9]+"}}}
    body = {
        "settings": {"number_of_shards": 1, "number_of_replicas": 0, "analysis": analysis},
        "mappings": {"properties": {"query": {"type": "percolator"}, "text": {"type": "text"}}},
    }
    with connect(bench.url, timeout=300) as client:
        client.indices.create(index=index, body=body)
        try:
            queries = enumerate(map(workload.query, workload.profiles))
            helpers.bulk(
                client, ({"_index": index, "_id": f"p{n}", "_source": {"query": q}} for n, q in queries)
            )
            client.indices.forcemerge(index=index, max_num_segments=1)
            client.indices.refresh(index=index)
            theirs = _percolate(client, index, sample, len(sample))
            ours_batched, ours_single, single, batched = best_seconds(
                lambda: model.match(texts),
                lambda: [model.match([text]) for text in sample],
                lambda: _percolate(client, index, sample[:8], 1),
                lambda: _percolate(client, index, sample[:16], 16),
                rounds=2,
            )
        finally:
            client.indices.delete(index=index)
    same = sum(set(ours) == met for ours, met in zip(model.match(sample), theirs, strict=True))
    rates = {
        "One a call": (len(sample) / ours_single, 8 / single),
        "In batches": (len(texts) / ours_batched, 16 / batched),
    }
    rows = [
        [name, f"{ours:,.0f}", f"{peer:,.1f}", f"{ours / peer:,.0f}x"] for name, (ours, peer) in rates.items()
    ]
    rows.append(
        ["Same matches", f"{same} abstracts", f"of {len(sample)}", f"{sum(map(len, theirs))} matches"]
    )
    title = f"Abstracts/s at {len(workload.profiles):,} Boolean profiles"
    bench.table(title, ["", "classmark", "Percolator", "Ratio"], rows)


def _newsgroups(bench: Bench) -> None:
    rules = read_rules(Path(__file__).with_name("newsgroup_rules.yaml"))
    unlabelled, _, titles = columns(bench.records("20news", "train", 2000 if bench.quick else None))
    started = time.perf_counter()
    grown = classmark.train(unlabelled, None, titles, rules=rules)
    seconds = time.perf_counter() - started
    texts, labels, titles = columns(bench.records("20news", "test", 2000 if bench.quick else None))
    alone = classmark.Model(None, rules)
    met = alone.match(texts, titles)
    missed = [row for row, topics in enumerate(met) if not topics]

    def accuracies(guesses: Sequence[str | None]) -> list[str]:
        right = [guess == label[0] for guess, label in zip(guesses, labels, strict=True)]
        return [f"{sum(right) / len(right):.1%}", f"{sum(right[row] for row in missed) / len(missed):.1%}"]

    luckiest = [label[0] if label[0] in topics else None for label, topics in zip(labels, met, strict=True)]
    rows = [
        ["Rules alone", *accuracies(alone.classify(texts, titles).primary)],
        ["Rules alone, right if any topic met is", *accuracies(luckiest)],
        [
            f"Rules and {len(unlabelled):,} unlabelled posts ({seconds:.0f} s)",
            *accuracies(grown.classify(texts, titles).primary),
        ],
    ]
    bench.table(
        "20news, five words a class", ["", "Accuracy", f"On the {len(missed):,} posts no rule meets"], rows
    )

"""What `boost` does for relevance beside RM3 feedback, and how well `route` tells a query's class.

- Ranking: nDCG@10 on the judged queries of cacm and classic4, each source of classic4 apart. `boost` and
  `filter` go through a gateway, and plain searches and RM3 straight to the cluster. Times are medians.
- `boost`'s settings were chosen on cran, cisi, and known items of a training split. The others are held out.
- RM3 takes the best hits' commonest words, less those in over a tenth of the documents, and searches again.
  Each row has the best of its settings for that row.
- Known items: an abstract is the one answer to five words of its title, which is not indexed.
- Classes: the rival is a vote of the plain top 50's primary classes. A test document's own class is its first
  label, or the class that the model gives it.
"""

import random
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean, median

import ir_measures
import msgspec
import numpy as np
from opensearchpy import OpenSearch
from scipy.stats import ttest_rel

import classmark
from benchmarks.gateway import LeanClient
from benchmarks.harness import Bench, Record
from benchmarks.search_sites import SEARCHES, STANDARD, WORDS, load, merge, queries_of, scratch_index
from classmark.retrieval.query.templates import filled
from tests.gateway_fixtures import RunningGateway

Row = Sequence[object]
Qrels = Mapping[str, Mapping[str, int]]

RANKING = [
    "Queries",
    "Analyzer",
    "Plain",
    "`filter`",
    "`boost`",
    "Gain",
    "p",
    "RM3's gain",
    "`boost` adds, ms",
    "RM3 adds, ms",
]
CLASSES = ["Query", "Own class", "`route` is right", "The vote is right", "ECE"]
TIMES = ["Query", "The vote, ms", "Python", "HTTP, one a call", "HTTP, 100 a call"]
_RM3_SETTINGS = ((10, 10, 0.5), (10, 30, 0.5), (5, 20, 0.7))  # hits, words, the query's own weight
_TUNED_ON = ("cran", "cisi")
_VOTE = {"size": 50, "_source": False, "docvalue_fields": ["classmark.primary"], "stored_fields": "_none_"}


def run(bench: Bench) -> None:
    with RunningGateway(bench.url) as gateway:
        bench.table("Ranking", RANKING, ranking_rows(bench, gateway.url))
        client = classmark.connect(bench.url)
        with scratch_index(client) as index:
            records = bench.records("arxiv", "train", 8_000 if bench.quick else None)
            load(client, gateway.url, index, STANDARD, bench.model("arxiv"), records)
            merge(client, index)
            classmark.calibrate(client, index)
            class_tables(bench, gateway.url, index, bench.model("arxiv"))


def ranking_rows(bench: Bench, gateway_url: str) -> Iterator[Row]:
    client, gains = classmark.connect(bench.url), defaultdict(list)
    for collection in ("cacm", "classic4", "arxiv-physics")[: 1 if bench.quick else 3]:
        documents, queries, qrels = _judged(bench, collection)
        for analyzer in "standard", "english":
            with scratch_index(client) as index:
                _fill(client, index, bench.model(collection, 5000), documents, analyzer)
                sources = defaultdict(dict)
                for key in queries.keys() & qrels.keys():
                    sources[key.partition("-")[0] if collection == "classic4" else ""][key] = queries[key]
                ways = _ways(bench, gateway_url, index, documents)
                for source, some in sorted(sources.items()):
                    name = (
                        "Known items" if collection == "arxiv-physics" else f"{collection} {source}".strip()
                    )
                    row, gain = _compared(ways, some, qrels)
                    yield f"{name} ({len(some)})", analyzer, *row
                    gains["Mean of the judged sets", analyzer] += [gain] * (collection != "arxiv-physics")
                    is_held_out = collection != "arxiv-physics" and source not in _TUNED_ON
                    gains["Mean of those held out", analyzer] += [gain] * is_held_out
    for names, some in sorted(gains.items()):
        own, rivals = (f"{mean:+.1%}" for mean in np.mean(some, axis=0))
        yield *names, "", "", "", own, "", rivals, "", ""


def _judged(bench: Bench, collection: str) -> tuple[list[Record], dict[str, str], Qrels]:
    if collection != "arxiv-physics":
        folder = bench.data / collection
        queries, qrels = (
            classmark.read_queries(folder / "queries.tsv"),
            classmark.read_qrels(folder / "qrels.txt"),
        )
        return bench.records(collection, "docs"), queries, qrels
    records, generator = bench.records(collection, "test"), random.Random(0)
    titles = {one["id"]: one["title"].split() for one in records[:300]}
    queries = {key: " ".join(generator.sample(words, min(len(words), 5))) for key, words in titles.items()}
    return [one | {"title": ""} for one in records], queries, {key: {key: 1} for key in queries}


def _fill(
    client: OpenSearch, index: str, model: "classmark.Model", documents: Sequence[Record], analyzer: str
) -> None:
    classmark.attach(client, index, model)
    text = {"type": "text", "analyzer": analyzer}
    client.indices.put_mapping(index=index, body={"properties": {"title": text, "text": text}})
    classmark.index_documents(
        client, index, [{key: one[key] for key in ("id", "title", "text")} for one in documents]
    )
    merge(client, index)
    classmark.calibrate(client, index)


def _ways(
    bench: Bench, gateway_url: str, index: str, documents: Sequence[Record]
) -> dict[object, Callable[[str], list[Record]]]:
    direct, through = LeanClient(bench.url), LeanClient(gateway_url)
    holders = Counter(word for one in documents for word in set(_words(one)))
    common = {word for word, count in holders.items() if count > len(documents) / 10}

    def search(
        caller: LeanClient, mode: str, text: str, size: int = 10, more: Sequence[Record] = (), own: float = 1
    ) -> list[Record]:
        query = filled(WORDS, text)
        if more:
            query = {"bool": {"should": [{"multi_match": query["multi_match"] | {"boost": own}}, *more]}}
        caller.seconds("POST", f"/{index}/_search{mode}", msgspec.json.encode({"query": query, "size": size}))
        return msgspec.json.decode(caller.content)["hits"]["hits"]

    def rm3(hits: int, words: int, own: float, text: str) -> list[Record]:
        weights = Counter()
        for hit in search(direct, "", text, hits):
            found = [word for word in _words(hit["_source"]) if word not in common]
            for word in found:
                weights[word] += hit["_score"] / len(found)
        best = dict(weights.most_common(words))
        scale = (1 - own) * len(text.split()) / (sum(best.values()) or 1)
        more = [
            {"multi_match": WORDS["multi_match"] | {"query": word, "boost": scale * it}}
            for word, it in best.items()
        ]
        return search(direct, "", text, 10, more, own)

    modes = {mode: partial(search, through, f"?classmark={mode}") for mode in ("filter", "boost")}
    return {
        "plain": partial(search, direct, ""),
        **modes,
        **{one: partial(rm3, *one) for one in _RM3_SETTINGS},
    }


def _words(document: Record) -> list[str]:
    return re.findall(r"[a-z]{2,}", f"{document['title']} {document['text']}".lower())


def _compared(
    ways: Mapping[object, Callable[[str], list[Record]]], queries: Mapping[str, str], qrels: Qrels
) -> tuple[Row, list[float]]:
    """A row's figures, and apart the gains of `boost` and RM3."""
    runs, seconds, generator = defaultdict(dict), defaultdict(list), random.Random(0)
    for is_timed in False, True:
        for key, text in sorted(queries.items()):
            for way in generator.sample(list(ways), len(ways)):
                started = time.perf_counter()
                hits = ways[way](text)
                seconds[way] += [time.perf_counter() - started] * is_timed
                runs[way][key] = {hit["_id"]: -float(place) for place, hit in enumerate(hits)}
    judged = {key: dict(qrels[key]) for key in queries}
    scores = {
        way: {it.query_id: it.value for it in ir_measures.iter_calc([ir_measures.nDCG @ 10], judged, run)}
        for way, run in runs.items()
    }
    means = {way: fmean(some.values()) for way, some in scores.items()}
    rival = max(_RM3_SETTINGS, key=means.__getitem__)
    paired = ([scores[way][key] for key in queries] for way in ("boost", "plain"))
    gains = [means[way] / means["plain"] - 1 for way in ("boost", rival)]
    added = (f"{1000 * median(np.subtract(seconds[way], seconds['plain'])):.1f}" for way in ("boost", rival))
    ndcgs = (f"{means[way]:.4f}" for way in ("plain", "filter", "boost"))
    return (*ndcgs, f"{gains[0]:+.1%}", f"{ttest_rel(*paired).pvalue:.3f}", f"{gains[1]:+.1%}", *added), gains


def class_tables(bench: Bench, gateway_url: str, index: str, model: "classmark.Model") -> None:
    records = bench.records("arxiv", "test", 200 if bench.quick else 3000)
    given = model.classify([one["text"] for one in records], [one["title"] for one in records]).primary
    own = {"Its label": [one["labels"][0] for one in records], "The model's": given}
    searcher, direct, through = (
        classmark.Searcher(classmark.connect(bench.url)),
        LeanClient(bench.url),
        LeanClient(gateway_url),
    )

    def over_http(**asked: object) -> float:
        return through.seconds("POST", "/_classmark/route", msgspec.json.encode({"index": index, **asked}))

    rows, times = [], []
    for length in "titles", "words":
        texts, firsts, votes, seconds = queries_of(records)[length], [], [], []
        for text in texts:
            voting = direct.seconds(
                "POST", f"/{index}/_search", msgspec.json.encode(filled(SEARCHES["plain"], text) | _VOTE)
            )
            hits = msgspec.json.decode(direct.content)["hits"]["hits"]
            ballot = Counter(
                code for hit in hits for code in hit.get("fields", {}).get("classmark.primary", ())
            )
            votes.append(max(ballot, key=ballot.__getitem__, default=None))
            seconds.append(voting)
        started = time.perf_counter()
        for text in texts:
            firsts.append((searcher.route(index, text)["classes"] or [{"code": None, "probability": 0}])[0])
        in_python = (time.perf_counter() - started) / len(texts)
        batches = [over_http(queries=texts[start : start + 100]) / 100 for start in range(0, len(texts), 100)]
        each = median(seconds), in_python, median(over_http(query=text) for text in texts), median(batches)
        times.append((length, *(f"{1000 * it:.2f}" for it in each)))
        for name, codes in own.items():
            is_right = np.array([first["code"] == code for first, code in zip(firsts, codes, strict=True)])
            told = np.array([first["probability"] for first in firsts])
            error = np.abs(np.bincount(np.minimum(10 * told, 9).astype(int), told - is_right)).sum() / len(
                told
            )
            voted = fmean(vote == code for vote, code in zip(votes, codes, strict=True))
            rows.append((length, name, f"{is_right.mean():.1%}", f"{voted:.1%}", f"{error:.3f}"))
    bench.table("A query's class", CLASSES, rows)
    bench.table("Milliseconds a query", TIMES, times)

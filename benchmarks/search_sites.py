"""The indices, searches and queries on which routing is measured: arXiv, as several kinds of site hold it."""

import random
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import msgspec
from opensearchpy import OpenSearch

import classmark
from benchmarks.gateway import LeanClient
from benchmarks.harness import Record

WORDS = {"multi_match": {"query": "{{query}}", "fields": ["title", "text"]}}
_PHRASE = {"multi_match": WORDS["multi_match"] | {"type": "phrase", "slop": 2, "boost": 2}}
_POPULARITY = {"field": "popularity", "modifier": "log2p"}
SEARCHES: dict[str, Record] = {
    "plain": {"query": WORDS},
    "phrase bonus": {"query": {"bool": {"must": WORDS, "should": _PHRASE}}},
    "popularity": {"query": {"function_score": {"query": WORDS, "field_value_factor": _POPULARITY}}},
    "`collapse`": {"query": WORDS, "collapse": {"field": "group"}},
    "facets": {"query": WORDS, "aggs": {"labels": {"terms": {"field": "labels"}}}},
    "fuzzy": {"query": {"multi_match": WORDS["multi_match"] | {"fuzziness": "AUTO"}}},
}

_KEYWORD = {"type": "keyword"}
_OTHERS = {"labels": _KEYWORD, "group": _KEYWORD, "popularity": {"type": "integer"}}
STANDARD: Record = {"properties": {"title": {"type": "text"}, "text": {"type": "text"}, **_OTHERS}}
_SYNONYMS = [
    *("galaxy, nebula", "network, graph", "method, algorithm, technique", "star, sun", "wave, oscillation"),
    *("model, theory", "particle, corpuscle", "estimate, bound", "field, domain", "dynamics, motion"),
]
_STEMS = ["lowercase", "stop", "porter_stem"]
_ANALYSIS = {
    "filter": {"same": {"type": "synonym_graph", "synonyms": _SYNONYMS}},
    "analyzer": {"asked": {"tokenizer": "standard", "filter": ["lowercase", "same", *_STEMS[1:]]}},
}
_ENGLISH = {"type": "text", "analyzer": "english", "search_analyzer": "asked"}
_NESTED = {"type": "nested", "properties": {"label": _KEYWORD}}
STEMMED: Record = {"properties": {"title": _ENGLISH, "text": _ENGLISH, "subjects": _NESTED, **_OTHERS}}
_FUNCTION_WORDS = frozenset(["and", "are", "for", "from", "its", "the", "their", "using", "via", "with"])
_BULK = 5000


def queries_of(records: Sequence[Record]) -> dict[str, list[str]]:
    generator = random.Random(0)

    def some_words(title: str) -> str:
        words = [it for it in re.findall(r"\w{3,}", title) if it.lower() not in _FUNCTION_WORDS] or [title]
        return " ".join(generator.sample(words, min(len(words), generator.choice((2, 3)))))

    titles = [one["title"] for one in records]
    return {
        "words": list(map(some_words, titles)),
        "titles": titles,
        "abstracts": [it["text"] for it in records],
    }


def documents(records: Iterable[Record]) -> Iterator[Record]:
    """Each with a popularity from a long tail, and in a group of three."""
    generator = random.Random(0)
    for number, one in enumerate(records):
        added = {"popularity": min(int(generator.paretovariate(1.2)), 10**9), "group": f"g{number // 3}"}
        yield one | added | {"subjects": [{"label": label} for label in one["labels"]]}


def recombined(records: Sequence[Record], times: int) -> Iterator[Record]:
    """The records, then new ones. Each has halves of two titles and sentences of three texts of a class."""
    yield from records
    generator, by_class = random.Random(0), defaultdict(list)
    for one in records:
        by_class[one["labels"][0]].append((one["title"].split(), one["text"].split(". ")))
    for one in (one for _ in range(times - 1) for one in records):
        (first, _), (second, _), *_ = drawn = generator.choices(by_class[one["labels"][0]], k=3)
        title = " ".join(first[: len(first) // 2] + second[len(second) // 2 :])
        text = ". ".join(sentence for turn, (_, some) in enumerate(drawn) for sentence in some[turn::3])
        yield {"title": title, "text": text, "labels": one["labels"][:1]}


@contextmanager
def scratch_index(client: OpenSearch) -> Iterator[str]:
    name = f"bench-routing-{uuid.uuid4().hex[:8]}"
    try:
        yield name
    finally:
        client.indices.delete(index=name, params={"ignore": 404})


def load(
    client: OpenSearch,
    url: str,
    index: str,
    mappings: Record,
    model: "classmark.Model | None",
    records: Iterable[Record],
) -> None:
    """With a model, `url` is a gateway's."""
    if model:
        classmark.attach(client, index, model)
    else:
        client.indices.create(index=index)
    settings = {"queries.cache.enabled": False, "number_of_replicas": 0}
    client.indices.close(index=index)
    client.indices.put_settings(
        index=index, body=settings | ({"analysis": _ANALYSIS} if mappings is STEMMED else {})
    )
    client.indices.open(index=index)
    client.indices.put_mapping(index=index, body={"dynamic": False, **mappings})
    sender, numbered = LeanClient(url), enumerate(documents(records))
    while batch := list(islice(numbered, _BULK)):
        lines = (
            b'{"create":{"_id":"%d"}}\n%s\n' % (number, msgspec.json.encode(one)) for number, one in batch
        )
        sender.seconds("POST", f"/{index}/_bulk", b"".join(lines))
    client.indices.refresh(index=index)
    while client.indices.stats(index=index)["_all"]["total"]["merges"]["current"]:
        time.sleep(1)


def merge(client: OpenSearch, index: str) -> None:
    client.indices.forcemerge(index=index, params={"max_num_segments": 1, "request_timeout": 3600})
    client.indices.refresh(index=index)

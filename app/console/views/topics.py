"""The Topics view: a draft rule file, tried on a sample of the index beside one of its classes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest, shuffled
from classmark.console.cards import Card, Hit, Range, card, title_and_text
from classmark.engine.text.markup import plain_text
from classmark.mappings.document.sources import SourceFields, field_columns
from classmark.mappings.document.stored import read_stored
from classmark.model.model import Model
from classmark.retrieval.query.templates import text_search
from classmark.topics.evidence import Evidence, Occurrence
from classmark.topics.rules import Rules

SAMPLE_CHARACTERS = 30_000_000
SHOWN = 8
_FIRST_PAGE = 20
_MARKED = 50_000  # characters of a document in which the words that fired are looked for


class Draft(ViewRequest):
    rules: Annotated[str, Meta(max_length=1_000_000)]
    topic: str | None = None
    code: str | None = None
    among: Annotated[str, Meta(max_length=10_000)] = ""
    size: Annotated[int, Meta(ge=_FIRST_PAGE, le=10_000)] = 2000


def try_rules(access: IndexAccess, asked: Draft) -> Reply:
    """By default the first topic, beside the class that agrees with it best."""
    rules = Rules.parse(asked.rules, "Rules")
    model, fields = Model(access.model.classifier, rules), access.binding.fields
    hits, total = _sample(access, asked, [*access.paths, *model.fields])
    sources = [hit.get("_source", {}) for hit in hits]
    met = model.match(fields.texts(sources), fields.titles(sources), field_columns(sources, model.fields))
    codes = [stored.codes if stored else () for stored in map(read_stored, sources)]
    topic = asked.topic if asked.topic and asked.topic in rules.topics else rules.topics[0]
    by_rule = [topic in topics for topics in met]
    code = asked.code or _closest(access.model.taxonomy.codes, codes, by_rule)
    groups: dict[str, list[Hit]] = {"rule": [], "both": [], "class": []}
    for hit, is_met, its_codes in zip(hits, by_rule, codes, strict=True):
        if is_met or code in its_codes:
            groups["class" if not is_met else "both" if code in its_codes else "rule"].append(hit)
    counts = Counter(name for topics in met for name in topics)
    return {
        "topics": [(name, counts[name]) for name in rules.topics],
        "topic": topic,
        "code": code,
        "sampled": len(hits),
        "total": total,
        "groups": {
            name: {"count": len(some), "cards": [_marked(model, topic, hit, fields) for hit in some[:SHOWN]]}
            for name, some in groups.items()
        },
    }


def _sample(access: IndexAccess, asked: Draft, paths: list[str]) -> tuple[list[Hit], int]:
    """The same documents for every draft, and how many there are to draw from. Long ones make it smaller."""
    query = shuffled(text_search(access.binding.fields, asked.among)["query"], seed=0)
    body = {"query": query, "_source": paths}
    first = access.search(body | {"size": _FIRST_PAGE, "track_total_hits": True})["hits"]
    affordable = SAMPLE_CHARACTERS * _FIRST_PAGE // len(str(first["hits"]))
    rest = min(asked.size, affordable, first["total"]["value"]) - _FIRST_PAGE
    more = access.search(body | {"from": _FIRST_PAGE, "size": rest})["hits"]["hits"] if rest > 0 else []
    return first["hits"] + more, first["total"]["value"]


def _closest(known: Sequence[str], codes: Sequence[Sequence[str]], by_rule: Sequence[bool]) -> str | None:
    """The code with the best F1 against the rule's matches, if any of them has one."""
    sizes = Counter(code for some in codes for code in some)
    shared = Counter(code for some, is_met in zip(codes, by_rule, strict=True) if is_met for code in some)
    matches = sum(by_rule)
    overlapping = filter(shared.__contains__, known)
    return max(overlapping, key=lambda code: shared[code] / (sizes[code] + matches), default=None)


def _marked(model: Model, topic: str, hit: Hit, fields: SourceFields) -> Card:
    title, text = title_and_text(hit, fields)
    columns = field_columns([hit.get("_source", {})], model.fields)
    others = {name: value[:_MARKED] for name, (value,) in columns.items()}
    (tree,) = model.evidence(text[:_MARKED], title[:_MARKED], others, [topic])
    places: dict[str, list[Range]] = {"title": [], "text": []}
    for word in _words(tree):
        places.setdefault(word.field, []).append((word.start, word.end))
    # The places are in text without markup, and a card's title keeps its markup.
    return card(hit, fields, places["title"] if plain_text(title) == title else (), places["text"])


def _words(evidence: Evidence) -> Iterator[Occurrence]:
    yield from evidence.words
    for part in evidence.parts:
        yield from _words(part)


CALLS: Calls = {"try": (Draft, try_rules)}

"""The Topics view: a draft rule file, tried on a sample of the index beside one of its classes."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest, check_length, shuffled
from classmark.console.cards import Card, Hit, Range, card, title_and_text
from classmark.engine.errors import ClassmarkError
from classmark.engine.text.markup import plain_text
from classmark.files.opening import unpacked
from classmark.files.rules import rule_text
from classmark.mappings.document.sources import SourceFields, field_columns
from classmark.mappings.document.stored import read_stored
from classmark.model.model import Model
from classmark.retrieval.query.templates import text_search
from classmark.topics.evidence import Evidence, Occurrence
from classmark.topics.rules import Rules

SAMPLE_CHARACTERS = 30_000_000
LONGEST_FILE = 1_000_000  # characters
SHOWN = 10
_FIRST_PAGE = 20
_MARKED = 50_000  # characters of a document in which the words that fired are looked for
_DROPPED_NAMED = 5


class Draft(ViewRequest):
    rules: str
    topic: str | None = None
    code: str | None = None
    among: Annotated[str, Meta(max_length=10_000)] = ""
    size: Annotated[int, Meta(ge=_FIRST_PAGE, le=10_000)] = 2000
    pages: dict[str, Annotated[int, Meta(ge=0)]] = {}  # noqa: RUF012 (by group; msgspec copies a default)


class Upload(ViewRequest):
    name: str
    content: bytes
    encoding: str | None = None


def attached_rules(access: IndexAccess, _: ViewRequest) -> Reply:
    """The model's own rules as a file, or why they are not given."""
    rules = access.model.rules
    if not rules:
        return {"state": "none"}
    if not access.may_see_keywords():
        return {"state": "withheld"}
    # Writing out many profiles takes seconds. As JSON they take at most three times the room.
    may_fit = sum(map(len, rules.definitions.values())) <= 3 * LONGEST_FILE
    if may_fit and len(text := rules.as_file()) <= LONGEST_FILE:
        return {"state": "shown", "text": text}
    return {"state": "long"}


def read_file(_: IndexAccess, asked: Upload) -> Reply:
    """As the commands read it. A browser would put U+FFFD for whatever it cannot decode."""
    stream = unpacked(io.BytesIO(asked.content), asked.name)
    try:
        return {"text": rule_text(stream, asked.name, asked.encoding, "choose its encoding")}
    except UnicodeError as error:
        raise ClassmarkError(f"{asked.name} cannot be decoded ({error}). Save it as UTF-8.") from None


def try_rules(access: IndexAccess, asked: Draft) -> Reply:
    """By default the first visible topic, beside the class that agrees with it best."""
    check_length(asked.rules, "The rule file", LONGEST_FILE, "Try it with `classmark match --rules`.")
    rules = Rules.parse(asked.rules, "Rules")
    model, visible = Model(access.model.classifier, rules), set(rules.topics)  # refused as `train` would
    if len(visible) < len(rules.definitions):  # a building block needs trying too
        rules = Rules.compile(asked.rules, "Rules", hide=False)
        model = Model(access.model.classifier, rules)
    hits, total = _sample(access, asked, [*access.paths, *model.fields])
    sources = [hit.get("_source", {}) for hit in hits]
    read = [title_and_text(hit, access.fields_of(hit)) for hit in hits]
    titles, texts = [title for title, _ in read], [text for _, text in read]
    met = model.match(texts, titles, field_columns(sources, model.fields))
    codes = [stored.codes if stored else () for stored in map(read_stored, sources)]
    topic = min(rules.topics, key=lambda name: (name != asked.topic, name not in visible))
    by_rule = [topic in topics for topics in met]
    code = asked.code or _closest(access.model.taxonomy.codes, codes, by_rule)
    groups: dict[str, list[Hit]] = {"rule": [], "both": [], "class": []}
    for hit, is_met, its_codes in zip(hits, by_rule, codes, strict=True):
        if is_met or code in its_codes:
            groups["class" if not is_met else "both" if code in its_codes else "rule"].append(hit)
    counts = Counter(name for topics in met for name in topics)

    def page_of(group: str) -> Reply:
        members = groups[group]
        page = min(asked.pages.get(group, 0), max(len(members) - 1, 0) // SHOWN)
        shown = members[page * SHOWN : (page + 1) * SHOWN]
        cards = [_marked(model, topic, hit, access.fields_of(hit)) for hit in shown]
        return {"count": len(members), "page": page, "start": page * SHOWN, "cards": cards}

    return {
        "topics": [(name, counts[name], name not in visible) for name in rules.topics],
        "topic": topic,
        "code": code,
        "sampled": len(hits),
        "total": total,
        "groups": {group: page_of(group) for group in groups},
        "dropped": _dropped(access, rules),
    }


def _dropped(access: IndexAccess, draft: Rules) -> Reply:
    """The attached model's topics that a model with these rules would not have."""
    attached = access.model.rules
    names = attached.missing_from(draft) if attached else []
    if attached and names and not access.may_see_keywords():
        visible = set(attached.topics)  # which are codes of documents
        names = [name for name in names if name in visible]
    return {"count": len(names), "names": names[:_DROPPED_NAMED]}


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


CALLS: Calls = {
    "rules": (ViewRequest, attached_rules),
    "rule-file": (Upload, read_file),
    "try": (Draft, try_rules),
}

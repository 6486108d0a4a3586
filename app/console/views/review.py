"""The Review view: queues of documents, and corrections that hold only if a document is as it was seen."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from msgspec import Meta

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest, shuffled
from classmark.console.cards import Hit, card, title_and_text
from classmark.engine.errors import ClassmarkError
from classmark.engine.taxonomy import NEGATION
from classmark.http.context import current
from classmark.http.messages import Refusal
from classmark.ingest.corrections import (
    Clash,
    Labelling,
    Relabelling,
    VersionMustRise,
    gentlest_method,
    text_digest,
)
from classmark.ingest.labelled import DEFAULT_LABEL_FIELDS
from classmark.mappings.binding.corrections import Correction, Drawn, find_corrections
from classmark.mappings.document.given import as_codes, classes_of, other_meaning
from classmark.mappings.document.layout import CODES, CONFIDENCE, ORDINAL, STATUS
from classmark.mappings.document.sources import field_columns
from classmark.mappings.document.stored import LABELLED, Annotator, Stored, read_stored
from classmark.model.teaching import BATCH, READ, Texts, most_instructive, pool_size
from classmark.retrieval.query.syntax import Query
from classmark.retrieval.query.templates import text_search

LIKELIEST = 9
MOST_STARTED = 1000
_STATUSES = {
    "predicted": ["low_confidence", "classified"],
    "unclassified": ["unclassified"],
    "labelled": [LABELLED],
}
_WAITING = [*_STATUSES["predicted"], *_STATUSES["unclassified"]]

Name = Annotated[str, Meta(max_length=256)]


class Queue(ViewRequest):
    queue: Literal["teaching", "random", "predicted", "unclassified", "labelled"] = "teaching"
    code: str | None = None
    # Ids by index. Not an offset, which each correction would shift.
    seen: dict[str, Annotated[tuple[str, ...], Meta(max_length=50_000)]] = {}  # noqa: RUF012


class Answer(ViewRequest):
    """No labels withdraws the correction. An undo names the labelling to `restore` instead."""

    id: str
    within: str | None = None  # one of an alias's indices, since several may have the id
    routing: str | None = None
    labels: Annotated[tuple[Name, ...], Meta(max_length=100)] = ()
    stamp: Name | None = None
    drawn: Drawn | None = None
    restore: Labelling | None = None
    seen: Labelling | None = None
    digest: str | None = None
    ahead: Annotated[tuple[str, ...], Meta(max_length=100)] = ()
    may_raise_version: bool = False


class TypedClass(ViewRequest):
    typed: Name


def next_batch(access: IndexAccess, asked: Queue) -> Reply:
    """The counts are of all documents with the code, seen or not."""
    coded = text_search(access.binding.fields, "", asked.code)["query"]
    sizes = {"filters": {"filters": {queue: {"terms": {STATUS: some}} for queue, some in _STATUSES.items()}}}
    found = access.search({"query": coded, "size": 0, "aggs": {"sizes": sizes}})
    seen = [
        {"bool": {"filter": [{"term": {"_index": index}}, {"ids": {"values": ids}}]}}
        for index, ids in asked.seen.items()
    ]
    wanted = [coded, {"terms": {STATUS: _STATUSES.get(asked.queue, _WAITING)}}]
    query = {"bool": {"filter": wanted, "must_not": seen}}
    if asked.queue == "teaching":
        hits = _most_instructive(access, query, seen)
    elif asked.queue == "predicted":
        order = [{CONFIDENCE: {"order": "asc", "unmapped_type": "float"}}]
        hits = _search(access, {"query": query, "size": BATCH, "sort": order})["hits"]
    else:
        hits = _draw(access, query, BATCH)["hits"]
    corrections = {
        index: _corrections(index, [hit["_id"] for hit in hits]) for index in {hit["_index"] for hit in hits}
    }
    return {
        "counts": {queue: it["doc_count"] for queue, it in found["aggregations"]["sizes"]["buckets"].items()},
        "items": [_item(access, hit, corrections[hit["_index"]].get(hit["_id"])) for hit in hits],
        "started": _started(access),
    }


def _unbound_fields(access: IndexAccess) -> Sequence[str]:
    """Where an index has no label field, retraining still reads labels from these."""
    return () if access.binding.fields.label else DEFAULT_LABEL_FIELDS


def _search(access: IndexAccess, body: Query) -> Reply:
    return dict(access.search({**body, "_source": [*access.paths, *_unbound_fields(access)]})["hits"])


def _draw(access: IndexAccess, query: Query, size: int) -> Reply:
    """A new sample each time, so that two reviewers seldom get the same document."""
    return _search(access, {"query": shuffled(query, secrets.randbits(31)), "size": size})


def _most_instructive(access: IndexAccess, query: Query, seen: list[Query]) -> list[Hit]:
    """Documents that retraining has labels for teach nothing, so they come last."""
    noted = [{"exists": {"field": name}} for name in _unbound_fields(access)]
    bare = {"bool": {"filter": query, "must_not": noted}}
    if not (few := _draw(access, bare, BATCH))["hits"]:
        bare, noted, few = query, [], _draw(access, query, BATCH)
    length = sum(len(part) for hit in few["hits"] for part in title_and_text(hit, access.fields_of(hit)))
    size = pool_size(few["total"]["value"], length / BATCH)
    pool = _draw(access, bare, size)["hits"]
    met = _draw(access, {"bool": {"should": [{"term": {STATUS: LABELLED}}, *seen, *noted]}}, size)["hits"]
    classes = [(read_stored(hit.get("_source", {})) or Stored()).primary for hit in met]
    places = most_instructive(access.model, _texts(access, pool), _texts(access, met), classes)
    return [pool[place] for place in places]


def _texts(access: IndexAccess, hits: Sequence[Hit]) -> Texts:
    pairs = [title_and_text(hit, access.fields_of(hit)) for hit in hits]
    further = field_columns([hit.get("_source", {}) for hit in hits], access.model.fields)
    return Texts([text for _, text in pairs], [title for title, _ in pairs], further)


def _corrections(index: str, ids: Sequence[str]) -> dict[str, Correction]:
    """Not the catalog's, which may be a second old. A set that has just begun is named for the uuid."""
    catalog = current()[0].catalog
    found = catalog.write_index(index)
    set_name = found and (found.correction_set or found.uuid)
    return find_corrections(catalog.client, set_name, ids) if set_name and ids else {}


def _started(access: IndexAccess, latest: Sequence[str] = ()) -> list[str]:
    """The classes that the model does not know yet, of documents that the caller may see.

    A document of such a class has no ordinal. Where the class is only a further one, corrections name it.
    """
    catalog, model = current()[0].catalog, access.model
    corrected = (catalog.corrections(index).values() for index in access.attached)
    further = {code for some in corrected for labels in some for code in labels[1:]} - model.taxonomy.known
    terms = {"field": CODES, "size": MOST_STARTED}
    unplaced = {"bool": {"must_not": {"exists": {"field": ORDINAL}}}}
    aggregations = {
        "further": {"terms": terms | {"include": [NEGATION, *sorted(further)[:MOST_STARTED]]}},  # never empty
        "unplaced": {"filter": unplaced, "aggs": {"codes": {"terms": terms}}},
    }
    found = access.search({"query": {"term": {STATUS: LABELLED}}, "size": 0, "aggs": aggregations})
    buckets = (
        found["aggregations"]["unplaced"]["codes"]["buckets"] + found["aggregations"]["further"]["buckets"]
    )
    codes = Annotator(model).meant([*latest, *(bucket["key"] for bucket in buckets)])
    return [code for code in codes if code not in model.taxonomy.known and not other_meaning(code, model)]


def _item(access: IndexAccess, hit: Hit, correction: Correction | None) -> Reply:
    model, fields, source = access.model, access.fields_of(hit), hit.get("_source", {})
    title, text = title_and_text(hit, fields)
    (ranked,) = model.classify([text], [title], field_columns([source], model.fields), top=LIKELIEST).ranked
    annotator = current()[0].catalog.annotator(hit["_index"]) or Annotator(model, fields)
    labelling = Labelling.of(annotator, source, correction)
    has_own = labelling.origin in ("correction", "field")
    noted = ((name, replace(fields, label=name).labels(source)) for name in _unbound_fields(access))
    return {
        "card": card(hit, fields, length=READ),
        "likeliest": [(it.code, it.probability) for it in ranked]
        or model.explain(text, title).posterior,  # an unclassified text may still lean somewhere
        "classes": annotator.meant(
            labelling.labels if has_own else classes_of(read_stored(source) or Stored(), model)
        ),
        "noted": [(name, annotator.meant(labels)) for name, labels in noted if labels],
        "labelling": labelling,
        "digest": text_digest(annotator.fields, source),
    }


def _codes(access: IndexAccess, labels: Sequence[str], held: Sequence[str] = ()) -> tuple[str, ...]:
    """The labels as they are to be stored. One that the document `held` before needs no check."""
    known = access.model.taxonomy.known.difference(access.model.topics)
    if known.issuperset(labels):
        return tuple(dict.fromkeys(labels))
    started = [*_started(access), *held]
    codes = as_codes(labels, access.model, started)
    for code in set(codes).difference(known, started):
        if meaning := other_meaning(code, access.model):
            raise ClassmarkError(f'A class cannot be called "{code}", which {meaning}.')
    return codes


def class_named(access: IndexAccess, asked: TypedClass) -> Reply:
    """The class that a typed name would be saved as, if it may be."""
    if not (codes := _codes(access, [asked.typed])):
        raise ClassmarkError("A class needs a name. Type one.")
    return {"code": codes[0]}


def _begin(access: IndexAccess, asked: Answer) -> Relabelling:
    catalog, index = current()[0].catalog, asked.within or access.index
    choose = partial(gentlest_method, access.client, catalog.client, asked.may_raise_version)
    try:
        return Relabelling.begin(access.client, catalog, index, asked.id, asked.routing, choose)
    except VersionMustRise as question:
        raise Refusal(409, "versions", str(question)) from None


def take_back(access: IndexAccess, asked: Answer) -> Reply:
    """For an answer that failed and is given up. It may have been saved in part."""
    change = _begin(access, asked)
    with suppress(Clash):
        change.take_back(asked.stamp, asked.seen or Labelling())
    return {"stored": change.conclude(wait=change.was_labelled)}


def record(access: IndexAccess, asked: Answer) -> Reply:
    """The document as it now is, and which of those `ahead` others have corrected meanwhile."""
    wanted = asked.restore or Labelling()
    if wanted.correction:
        as_codes(wanted.labels, access.model)  # refuses a denial
    if codes := _codes(access, asked.labels, asked.seen.labels if asked.seen else ()):
        wanted = Labelling(codes, "correction", asked.stamp, asked.drawn)
    change, clash = _begin(access, asked), False
    try:
        change.make(wanted, asked.seen, asked.digest)
        # Gateways keep the label that a document carries. So only an earlier one could come back.
        change.conclude(wait=change.was_labelled)
    except Clash:
        clash = True
    held, source = change.read()
    index = change.write_back.index
    hit = {"_index": index, "_id": asked.id, "_routing": change.hit.routing, "_source": source}
    return {
        "clash": clash,
        "item": _item(access, hit, held.correction),
        "given": wanted,
        "taken": list(_corrections(index, asked.ahead)),
        "started": _started(access, held.correction.labels if held.correction else ()),
    }


CALLS: Calls = {
    "queue": (Queue, next_batch),
    "correct": (Answer, record),
    "take-back": (Answer, take_back),
    "class-name": (TypedClass, class_named),
}

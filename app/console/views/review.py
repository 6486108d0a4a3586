"""The Review view: queues of documents, and corrections that hold only if a document is as it was seen."""

import secrets
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest, shuffled
from classmark.console.cards import Hit, card, title_and_text
from classmark.engine.errors import ClassmarkError
from classmark.http.context import current
from classmark.ingest.corrections import Clash, Labelling, Relabelling, text_digest
from classmark.mappings.binding.corrections import Correction, Drawn, find_corrections
from classmark.mappings.document.given import as_codes, classes_of, other_meaning
from classmark.mappings.document.layout import CODES, CONFIDENCE, ORDINAL, STATUS
from classmark.mappings.document.sources import field_columns
from classmark.mappings.document.stored import LABELLED, Annotator, Stored, read_stored
from classmark.model.teaching import BATCH, READ, Texts, most_instructive, pool_size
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
    # Not an offset, which each correction would shift.
    seen: Annotated[tuple[str, ...], Meta(max_length=50_000)] = ()


class Answer(ViewRequest):
    """No labels withdraws the correction. An undo names the labelling to `restore` instead."""

    id: str
    routing: str | None = None
    labels: Annotated[tuple[Name, ...], Meta(max_length=100)] = ()
    stamp: Name | None = None
    drawn: Drawn | None = None
    restore: Labelling | None = None
    seen: Labelling | None = None
    digest: str | None = None
    ahead: Annotated[tuple[str, ...], Meta(max_length=100)] = ()


class TypedClass(ViewRequest):
    typed: Name


def next_batch(access: IndexAccess, asked: Queue) -> Reply:
    """The counts are of all documents with the code, seen or not."""
    within = text_search(access.binding.fields, "", asked.code)["query"]
    sizes = {"filters": {"filters": {queue: {"terms": {STATUS: some}} for queue, some in _STATUSES.items()}}}
    found = access.search({"query": within, "size": 0, "aggs": {"sizes": sizes}})
    counts = {queue: it["doc_count"] for queue, it in found["aggregations"]["sizes"]["buckets"].items()}
    seen = {"ids": {"values": asked.seen}}
    wanted = [within, {"terms": {STATUS: _STATUSES.get(asked.queue, _WAITING)}}]
    query = {"bool": {"filter": wanted, "must_not": seen}}
    if asked.queue == "predicted":
        order = [{CONFIDENCE: {"order": "asc", "unmapped_type": "float"}}]
        hits = access.search({"query": query, "size": BATCH, "sort": order})["hits"]["hits"]
    else:
        hits = _draw(access, query, BATCH)
    if asked.queue == "teaching" and hits:
        length = sum(len(part) for hit in hits for part in title_and_text(hit, access.binding.fields))
        waiting = counts["predicted"] + counts["unclassified"]
        hits = _most_instructive(access, query, seen, pool_size(waiting, length / len(hits)))
    corrections = {
        index: _corrections(index, [hit["_id"] for hit in hits]) for index in {hit["_index"] for hit in hits}
    }
    return {
        "counts": counts,
        "items": [_item(access, hit, corrections[hit["_index"]].get(hit["_id"])) for hit in hits],
        "started": _started(access),
    }


def _draw(access: IndexAccess, query: dict[str, Any], size: int) -> list[Hit]:
    """A new sample each time, so that two reviewers seldom get the same document."""
    body = {"query": shuffled(query, secrets.randbits(31)), "size": size, "track_total_hits": False}
    return list(access.search(body)["hits"]["hits"])


def _most_instructive(
    access: IndexAccess, query: dict[str, Any], seen: dict[str, Any], size: int
) -> list[Hit]:
    fields = access.binding.fields
    pool = _draw(access, query, size)
    met = _draw(access, {"bool": {"should": [{"term": {STATUS: LABELLED}}, seen]}}, size)
    offered, known = ([hit.get("_source", {}) for hit in some] for some in (pool, met))
    places = most_instructive(
        access.model,
        Texts(fields.texts(offered), fields.titles(offered), field_columns(offered, access.model.fields)),
        Texts(fields.texts(known), fields.titles(known)),
        [(read_stored(source) or Stored()).primary for source in known],
    )
    return [pool[place] for place in places]


def _corrections(index: str, ids: Sequence[str]) -> dict[str, Correction]:
    """Not the catalog's, which may be a second old. A set that has just begun is named for the uuid."""
    catalog = current()[0].catalog
    found = catalog.write_index(index)
    set_name = found and (found.correction_set or found.uuid)
    return find_corrections(catalog.client, set_name, ids) if set_name and ids else {}


def _started(access: IndexAccess, latest: Sequence[str] = ()) -> list[str]:
    """The classes that people have given and the model does not know yet.

    A document of such a class has no ordinal. Where the class is only a further one, corrections tell.
    """
    catalog, model = current()[0].catalog, access.model
    query = {"bool": {"filter": {"term": {STATUS: LABELLED}}, "must_not": {"exists": {"field": ORDINAL}}}}
    aggregations = {"codes": {"terms": {"field": CODES, "size": MOST_STARTED}}}
    found = access.search({"query": query, "size": 0, "aggs": aggregations})
    codes = [*latest, *(bucket["key"] for bucket in found["aggregations"]["codes"]["buckets"])]
    for index in catalog.indices(access.index):
        codes += dict.fromkeys(code for labels in catalog.corrections(index).values() for code in labels)
    new = [code for code in Annotator(model).meant(dict.fromkeys(codes)) if code not in model.taxonomy.known]
    return [code for code in new[:MOST_STARTED] if not other_meaning(code, model)]


def _item(access: IndexAccess, hit: Hit, correction: Correction | None) -> Reply:
    model, fields, source = access.model, access.binding.fields, hit.get("_source", {})
    title, text = title_and_text(hit, fields)
    (ranked,) = model.classify([text], [title], field_columns([source], model.fields), top=LIKELIEST).ranked
    annotator = current()[0].catalog.annotator(hit["_index"]) or Annotator(model, fields)
    labelling = Labelling.of(annotator, source, correction)
    has_own = labelling.origin in ("correction", "field")
    return {
        "card": card(hit, fields, length=READ),
        "likeliest": [(it.code, it.probability) for it in ranked]
        or model.explain(text, title).posterior,  # an unclassified text may still lean somewhere
        "classes": annotator.meant(
            labelling.labels if has_own else classes_of(read_stored(source) or Stored(), model)
        ),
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
            raise ClassmarkError(f'"{code}" {meaning}. Choose a class, or give the new one another name.')
    return codes


def class_named(access: IndexAccess, asked: TypedClass) -> Reply:
    """The class that a typed name would be saved as, if it may be."""
    if not (codes := _codes(access, [asked.typed])):
        raise ClassmarkError("A class needs a name. Type one.")
    return {"code": codes[0]}


def record(access: IndexAccess, asked: Answer) -> Reply:
    """The document as it now is, and which of those `ahead` others have corrected meanwhile."""
    codes = _codes(access, asked.labels, asked.seen.labels if asked.seen else ())
    wanted = (
        Labelling(codes, "correction", asked.stamp, asked.drawn) if codes else asked.restore or Labelling()
    )
    catalog, clash = current()[0].catalog, False
    change = Relabelling.begin(
        access.client, catalog, access.index, asked.id, asked.routing, raise_versions=None
    )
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
    "class-name": (TypedClass, class_named),
}

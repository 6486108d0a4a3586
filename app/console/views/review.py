"""The Review view: a queue of documents, the least confident first or at random, and corrections to them."""

from typing import Annotated, Literal

from msgspec import Meta

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest
from classmark.console.cards import Hit, card, title_and_text
from classmark.http.context import current
from classmark.ingest.corrections import correct
from classmark.mappings.document.layout import CONFIDENCE, STATUS
from classmark.mappings.document.stored import LABELLED, Stored
from classmark.retrieval.query.templates import text_search

BATCH = 15
LIKELIEST = 9
SHOWN = 4000  # characters
_STATUSES = {
    "predicted": ["low_confidence", "classified"],
    "unclassified": ["unclassified"],
    "labelled": [LABELLED],
}


class Queue(ViewRequest):
    queue: Literal["predicted", "unclassified", "labelled"] = "predicted"
    code: str | None = None
    # Not an offset, which each correction would shift.
    seen: Annotated[tuple[str, ...], Meta(max_length=50_000)] = ()


class Correction(ViewRequest):
    id: str
    labels: Annotated[list[Annotated[str, Meta(max_length=256)]], Meta(max_length=100)]
    routing: str | None = None


def next_batch(access: IndexAccess, asked: Queue) -> Reply:
    """The counts are of all documents with the code, seen or not."""
    wanted = {
        "filter": {"terms": {STATUS: _STATUSES[asked.queue]}},
        "must_not": {"ids": {"values": asked.seen}},
    }
    sizes = {"filters": {"filters": {queue: {"terms": {STATUS: some}} for queue, some in _STATUSES.items()}}}
    body = text_search(access.binding.fields, "", asked.code, BATCH)
    if access.model.confidence_is_measured:
        body["sort"] = [{CONFIDENCE: {"order": "asc", "unmapped_type": "float"}}]
    else:  # labels measure it only if they are a fair sample
        shuffled = {"random_score": {"seed": 0, "field": "_seq_no"}, "boost_mode": "replace"}
        body |= {"query": {"function_score": {"query": body["query"], **shuffled}}, "sort": ["_score"]}
    found = access.search(body | {"post_filter": {"bool": wanted}, "aggs": {"sizes": sizes}})
    buckets = found["aggregations"]["sizes"]["buckets"]
    return {
        "counts": {queue: bucket["doc_count"] for queue, bucket in buckets.items()},
        "items": [_item(access, hit) for hit in found["hits"]["hits"]],
    }


def _item(access: IndexAccess, hit: Hit) -> Reply:
    title, text = title_and_text(hit, access.binding.fields)
    annotator = current()[0].catalog.annotator(hit["_index"])
    (ranked,) = access.model.classify([text], [title], top=LIKELIEST).ranked
    return {
        "card": card(hit, access.binding.fields, length=SHOWN),
        "likeliest": [(it.code, it.probability) for it in ranked]
        or access.model.explain(text, title).posterior,  # an unclassified text may still lean somewhere
        "labels": annotator.person_labels(hit.get("_source", {}), hit["_id"])[0] if annotator else (),
    }


def record(access: IndexAccess, asked: Correction) -> Stored:
    """No labels withdraws the correction. Other gateways learn of it within a second, so nothing waits."""
    catalog = current()[0].catalog
    return correct(
        access.client,
        access.index,
        asked.id,
        asked.labels,
        routing=asked.routing,
        wait=False,
        catalog=catalog,
    )


CALLS: Calls = {"queue": (Queue, next_batch), "correct": (Correction, record)}

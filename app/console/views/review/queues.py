"""Review's queues: which documents a reviewer is offered, and in what order."""

import secrets
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest, shuffled
from classmark.console.cards import Hit, title_and_text
from classmark.console.views.review.class_names import started_classes
from classmark.console.views.review.items import corrections_now, item, noted_labels, unbound_fields
from classmark.ingest.labelled import are_mostly_classes
from classmark.mappings.document.layout import CONFIDENCE, STATUS
from classmark.mappings.document.sources import field_columns
from classmark.mappings.document.stored import LABELLED, Stored, read_stored
from classmark.model.teaching import BATCH, Texts, most_instructive, pool_size
from classmark.retrieval.query.syntax import Query
from classmark.retrieval.query.templates import text_search
from classmark.retrieval.routing.pages import by_id

_NOTED_SAMPLE = 50
_STATUSES = {
    "predicted": ["low_confidence", "classified"],
    "unclassified": ["unclassified"],
    "labelled": [LABELLED],
}
_WAITING = [*_STATUSES["predicted"], *_STATUSES["unclassified"]]


class Queue(ViewRequest):
    queue: Literal["teaching", "random", "predicted", "unclassified", "labelled"] = "teaching"
    code: str | None = None
    # Ids by index. Not an offset, which each correction would shift.
    seen: dict[str, Annotated[tuple[str, ...], Meta(max_length=50_000)]] = {}  # noqa: RUF012


def next_batch(access: IndexAccess, asked: Queue) -> Reply:
    """The counts are of all documents with the code, seen or not."""
    coded = text_search(access.binding.fields, "", asked.code)["query"]
    sizes = {"filters": {"filters": {queue: {"terms": {STATUS: some}} for queue, some in _STATUSES.items()}}}
    found = access.search({"query": coded, "size": 0, "aggs": {"sizes": sizes}})
    seen = by_id([{"_index": index, "_id": it} for index, ids in asked.seen.items() for it in ids])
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
        index: corrections_now(index, [hit["_id"] for hit in hits if hit["_index"] == index])
        for index in {hit["_index"] for hit in hits}
    }
    return {
        "counts": {queue: it["doc_count"] for queue, it in found["aggregations"]["sizes"]["buckets"].items()},
        "items": [item(access, hit, corrections[hit["_index"]].get(hit["_id"])) for hit in hits],
        "started": started_classes(access),
        "model": access.model.id,
    }


def _search(access: IndexAccess, body: Query) -> Reply:
    return dict(access.search({**body, "_source": [*access.paths, *unbound_fields(access)]})["hits"])


def _draw(access: IndexAccess, query: Query, size: int) -> Reply:
    """A new sample each time, so that two reviewers seldom get the same document."""
    return _search(access, {"query": shuffled(query, secrets.randbits(31)), "size": size})


def _most_instructive(access: IndexAccess, query: Query, seen: list[Query]) -> list[Hit]:
    """Documents that retraining has labels for teach nothing, so they come last."""
    noted = _noted(access)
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


def _noted(access: IndexAccess) -> list[Query]:
    """Documents with labels in an unbound field. There are none if that field holds another scheme."""
    having: list[Query] = [{"exists": {"field": name}} for name in unbound_fields(access)]
    hits = _draw(access, {"bool": {"should": having}}, _NOTED_SAMPLE)["hits"] if having else []
    firsts = [labels[0] for hit in hits for _, labels in noted_labels(access, hit)]
    return having if are_mostly_classes(firsts, access.model) else []


def _texts(access: IndexAccess, hits: Sequence[Hit]) -> Texts:
    pairs = [title_and_text(hit, access.fields_of(hit)) for hit in hits]
    further = field_columns([hit.get("_source", {}) for hit in hits], access.model.fields)
    return Texts([text for _, text in pairs], [title for title, _ in pairs], further)


CALLS: Calls = {"queue": (Queue, next_batch)}

"""People's labels: recording a correction, and reading labelled documents back for training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec
from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.ingest.backfill.sweep import Hit, read_now
from classmark.ingest.backfill.write_back import (
    ATTEMPTS,
    WriteBack,
    choose_method,
    find_stale,
    require_whole_documents,
    source_of,
)
from classmark.ingest.bulk.outcomes import CONFLICT, Outcome
from classmark.ingest.bulk.splice import splice
from classmark.mappings.binding.binding import not_attached, wait_for_gateways
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.binding.corrections import put_correction
from classmark.mappings.binding.indices import (
    Index,
    describe_indices,
    find_indices,
    refresh,
    require_existing,
)
from classmark.mappings.cluster.connection import cluster_errors
from classmark.mappings.cluster.paging import all_hits, any_of_ids
from classmark.mappings.document.layout import STATUS
from classmark.mappings.document.sources import SourceFields
from classmark.mappings.document.stored import LABELLED, Annotator, Stored

DEFAULT_LABEL_FIELDS = ("labels", "label")


@dataclass(frozen=True)
class LabelledDocuments:
    """Columns, as `classmark.train` takes them."""

    texts: list[str]
    labels: list[list[str]]
    titles: list[str]


def correct(
    client: OpenSearch,
    index: str,
    document_id: str,
    labels: str | Sequence[str],
    *,
    routing: str | None = None,
    raise_versions: bool = False,
    wait: bool = True,
    catalog: Catalog | None = None,
) -> Stored:
    """Give a document a person's labels, primary first, and return its new object. No labels undoes that.

    No prediction replaces them, even if the document is sent again. With `wait`, every gateway knows them by
    the time this returns. A `catalog` lends its bindings and models; all writes are made with `client`.
    """
    chosen = list(
        dict.fromkeys(filter(None, map(str.strip, [labels] if isinstance(labels, str) else labels)))
    )
    with cluster_errors(client):
        name, hit = _locate(client, index, document_id, routing)
        description = describe_indices(client, name)[name]
        require_whole_documents(client, name, description)
        method = choose_method(name, description, raise_versions=raise_versions)
        annotator = (catalog or Catalog(client)).annotator(name)
        if annotator is None:
            raise not_attached(name)
        corrected = replace(annotator, corrections={document_id: chosen})
        rewrite = partial(_rewrite, WriteBack(client, name, method), hit=hit)
        rewrite(corrected)  # first, so that a caller who may not write the document records nothing
        try:
            put_correction(client, name, document_id, chosen)
        except Exception:
            rewrite(annotator)  # a label that is not recorded must not stay on the document
            raise
        if wait:
            wait_for_gateways()
        stored = rewrite(corrected)  # a gateway that did not know yet may have replaced the document
        refresh(client, name)
    return stored


def _locate(client: OpenSearch, index: str, document_id: str, routing: str | None) -> tuple[str, Hit]:
    refresh(client, index)
    body = {"query": {"ids": {"values": [document_id]}}, "_source": False}
    hits = client.search(index=index, body=body)["hits"]["hits"]
    hits = [hit for hit in hits if routing in (None, hit.get("_routing"))]
    if len(hits) != 1:
        problem, remedy = (
            ("several documents", "Name its index and routing") if hits else ("no document", "Check the id")
        )
        raise ClassmarkError(f'"{index}" has {problem} with the id "{document_id}". {remedy}.')
    return hits[0]["_index"], Hit(document_id, routing=hits[0].get("_routing"))


def _rewrite(write_back: WriteBack, annotator: Annotator, hit: Hit) -> Stored:
    reason = "it was deleted, or keeps changing"
    for _ in range(ATTEMPTS):
        (hit,) = read_now(write_back.client, write_back.index, [hit], sources=True)
        if hit.seq_no < 0:
            break
        held = source_of(hit)
        hit.source = msgspec.Raw(splice(held, b"null"))
        (stale,) = find_stale(annotator, [hit])  # with no object, as an earlier label must not outlive this
        (outcome,) = [Outcome(200)] if stale.source == held else write_back.write([stale])
        if outcome.status == CONFLICT:
            continue
        if not outcome.error:
            return msgspec.json.decode(stale.stored, type=Stored)
        reason = outcome.reason
        break
    raise ClassmarkError(f'"{hit.id}" could not be written: {reason}. Try again.')


def read_labelled(
    client: OpenSearch,
    index: str,
    *,
    title_field: str | None = None,
    text_field: str | Sequence[str] | None = None,
    label_field: str | None = None,
) -> LabelledDocuments:
    """The documents that a person labelled, in a field or by a correction. Predictions are never labels.

    Fields that are not named are the binding's, or else `title`, `text`, and `labels` or `label`.
    """
    found = find_labelled(
        client, index, title_field=title_field, text_field=text_field, label_field=label_field
    )
    if not found.texts:
        raise ClassmarkError(f'"{index}" has no labelled documents. Name their field with --label-field.')
    return found


def find_labelled(
    client: OpenSearch,
    index: str,
    *,
    title_field: str | None,
    text_field: str | Sequence[str] | None,
    label_field: str | None,
) -> LabelledDocuments:
    """The same, where there may be none."""
    found = []
    catalog = Catalog(client)
    with cluster_errors(client):
        require_existing(client, index)
        refresh(client, index)
        for concrete in find_indices(client, index):
            fields = (concrete.binding.fields if concrete.binding else SourceFields()).changed(
                title_field, text_field, label_field
            )
            mapped = _mapped(client, concrete, [fields.label] if fields.label else DEFAULT_LABEL_FIELDS)
            annotator = Annotator(
                None, replace(fields, label=fields.label or mapped), catalog.corrections(concrete)
            )
            wanted: list[Any] = [
                {"term": {STATUS: LABELLED}},
                any_of_ids(list(annotator.corrections)),
            ]
            if annotator.fields.label:
                wanted.append({"exists": {"field": mapped}} if mapped else {"match_all": {}})
            query = {
                "bool": {"filter": {"term": {"_index": concrete.name}}, "must": {"bool": {"should": wanted}}}
            }
            # Through the name as given, so that an alias's filter applies.
            for hit in all_hits(client, index, {"query": query, "_source": list(annotator.paths)}):
                source = hit.get("_source", {})
                if labels := annotator.person_labels(source, hit["_id"])[0]:
                    found.append(
                        (hit["_id"], fields.texts([source])[0], list(labels), fields.titles([source])[0])
                    )
    # The order of a scan varies, and the same documents must give the same model.
    found.sort()
    return LabelledDocuments([it[1] for it in found], [it[2] for it in found], [it[3] for it in found])


def _mapped(client: OpenSearch, index: Index, candidates: Sequence[str]) -> str | None:
    """The first of these fields that can be searched."""
    known = client.field_caps(index=index.name, params={"fields": ",".join(candidates)})["fields"]
    return next(
        (name for name in candidates if any(c["searchable"] for c in known.get(name, {}).values())), None
    )

"""How much of an index has current codes, and what stands in the way."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.binding.indices import Index, refresh
from classmark.mappings.binding.pause import original_of, record_name
from classmark.mappings.binding.shapes import ShapeStatus, read_shapes
from classmark.mappings.cluster.connection import ClusterError, cluster_errors
from classmark.mappings.cluster.store import has_blob
from classmark.mappings.document.layout import MODEL, STATUS
from classmark.mappings.document.sources import SourceFields
from classmark.mappings.document.stored import Annotator, is_current

SAMPLE = 2000


@dataclass(frozen=True)
class IndexStatus:
    """`documents` = `current` + `stale` + `missing`, and `coverage` is the share that is current.

    A document is stale if another model classified it (`other_model`), or its text or label has `changed`
    since. No query can see a change, so that is worked out from a random sample of `checked` documents.
    `problem` says in words what is wrong, if anything, and the remedy.
    """

    index: str
    model: str | None
    previous_model: str | None
    fields: SourceFields | None
    sorted: bool
    calibrated: bool
    documents: int
    coverage: float
    current: int
    stale: int
    missing: int
    other_model: int
    changed: int
    checked: int
    statuses: dict[str, int]
    write_blocks: tuple[str, ...]
    reorganizing: bool
    table_missing: bool
    problem: str | None
    mode: str | None
    shapes: list[ShapeStatus]


@dataclass(frozen=True)
class Status:
    """Totals over `indices`."""

    documents: int
    coverage: float
    current: int
    stale: int
    missing: int
    indices: list[IndexStatus]


def status(client: OpenSearch, index: str, *, catalog: Catalog | None = None) -> Status:
    """The state of each concrete index behind a name, alias, pattern or data stream.

    A `catalog` lends its bindings, models and reading of the store. Documents are still read with `client`.
    """
    catalog = catalog or Catalog(client)
    with cluster_errors(client):
        # Raises for a misspelt name, and takes no more than the right to search.
        client.count(index=index, body={"query": {"match_none": {}}})
        refresh(client, index)
        indices = [_status(client, catalog, concrete, index) for concrete in catalog.indices(index)]
    documents, current = sum(one.documents for one in indices), sum(one.current for one in indices)
    stale = sum(one.stale for one in indices)
    return Status(documents, _share(current, documents), current, stale, documents - current - stale, indices)


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 1.0


def _status(client: OpenSearch, catalog: Catalog, index: Index, asked: str) -> IndexStatus:
    binding = index.binding
    by_model: dict[str, Any] = {"term": {MODEL: binding.model}} if binding else {"match_none": {}}
    counts = {
        "coded": {"filter": {"exists": {"field": MODEL}}},
        "by_model": {"filter": by_model},
        "statuses": {"terms": {"field": STATUS}},
    }
    reply = client.search(index=index.name, body={"size": 0, "track_total_hits": True, "aggs": counts})
    documents, found = reply["hits"]["total"]["value"], reply["aggregations"]
    coded, ours = found["coded"]["doc_count"], found["by_model"]["doc_count"]
    checked, differing, problems = 0, 0, []
    try:
        if annotator := catalog.annotator(index.name):
            checked, differing = _check_sample(client, index.name, annotator, by_model)
    except ClusterError:
        raise
    except ClassmarkError as error:
        problems.append(str(error))
    table = binding.routing.get("table") if binding else None
    table_missing = bool(table and not has_blob(catalog.client, table))
    reorganizing = binding is not None and _is_reorganizing(catalog.client, index.name)
    problems += _obstacles(index, asked, reorganizing, table_missing)
    changed = round(differing * ours / checked) if checked else 0
    return IndexStatus(
        index=index.name,
        model=binding.model if binding else None,
        previous_model=binding.previous.model if binding and binding.previous else None,
        fields=binding.fields if binding else None,
        sorted=index.sorted,
        calibrated=bool(table) and not table_missing,
        documents=documents,
        coverage=_share(ours - changed, documents),
        current=ours - changed,
        stale=coded - ours + changed,
        missing=documents - coded,
        other_model=coded - ours,
        changed=changed,
        checked=checked,
        statuses={bucket["key"]: bucket["doc_count"] for bucket in found["statuses"]["buckets"]},
        write_blocks=index.write_blocks,
        reorganizing=reorganizing,
        table_missing=table_missing,
        problem=" ".join(problems) or None,
        mode=binding.routing.get("mode") if binding else None,
        shapes=read_shapes(catalog.client, index.name, table) if table else [],
    )


def _is_reorganizing(client: OpenSearch, index: str) -> bool:
    """A run is on record under the original's name, also once the copy has taken its place."""
    names = {index, original_of(index)}
    return any(has_blob(client, blob) for name in names for blob in (record_name(name), f"pause:{name}"))


def _obstacles(index: Index, asked: str, reorganizing: bool, table_missing: bool) -> Iterator[str]:
    if index.write_blocks:
        yield f"Writes are blocked by {' and '.join(index.write_blocks)}."
    if reorganizing:
        name = index.name if "*" in asked or "," in asked else asked
        name += " --swap" if name == index.name and not index.sorted else ""
        yield "A reorganize is under way or was interrupted."
        yield f"If none is running, run `classmark reorganize {name}` again."
    elif index.write_blocks:
        lifted = json.dumps(dict.fromkeys(index.write_blocks))
        yield f"If that is not meant, send `PUT /{index.name}/_settings {lifted}`."
    if table_missing:
        yield f"Its routing table is missing, so searches run whole. Run `classmark calibrate {index.name}`."


def _check_sample(
    client: OpenSearch, index: str, annotator: Annotator, query: dict[str, Any]
) -> tuple[int, int]:
    """How many documents were checked, and how many of them should have another object."""
    shuffled = {"function_score": {"query": query, "random_score": {}, "boost_mode": "replace"}}
    body = {"size": SAMPLE, "query": shuffled, "_source": list(annotator.paths)}
    hits = [hit for hit in client.search(index=index, body=body)["hits"]["hits"] if "_source" in hit]
    sources = [hit["_source"] for hit in hits]
    wanted = annotator.annotate(sources, [hit["_id"] for hit in hits])
    return len(hits), len(hits) - sum(map(is_current, sources, wanted))

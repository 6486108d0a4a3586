"""People's corrections, kept apart from the documents so that they outlive a document being sent again.

An index names its set of corrections in its `_meta`. The set thus follows the index through
`reorganize` and snapshots, and does not pass to another index that takes its name.
"""

import hashlib
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from opensearchpy import ConflictError, NotFoundError, OpenSearch

from classmark.mappings.binding.binding import read_metas, write_meta
from classmark.mappings.cluster.connection import cluster_errors
from classmark.mappings.cluster.paging import all_hits
from classmark.mappings.cluster.store import create_hidden_index

CORRECTIONS_INDEX = ".classmark-corrections"
META_KEY = "classmark_corrections"

Drawn = Literal["random", "chosen"]
"""How a document came before its reviewer. Only those drawn at random are a fair sample."""


class Correction(msgspec.Struct, frozen=True, omit_defaults=True):
    labels: tuple[str, ...]
    stamp: str | None = None  # tells one save from another of the same labels
    drawn: Drawn | None = None


class HeldCorrection(NamedTuple):
    """What is recorded for a document at one moment."""

    correction: Correction | None
    unchanged: dict[str, Any]
    """Parameters with which a write fails if someone else's came first."""


_NONE_HELD = HeldCorrection(None, {"op_type": "create"})


def open_set(client: OpenSearch, index: str) -> str:
    """The name of a concrete index's set of corrections, which is begun if there is none."""
    meta = read_metas(client, index)[index]
    with cluster_errors(client):
        create_hidden_index(client, CORRECTIONS_INDEX, {"set": {"type": "keyword"}})
        if META_KEY not in meta:
            # Named for the index's uuid, so that two first corrections at once agree on the name.
            settings = client.indices.get_settings(index=index, name="index.uuid")[index]["settings"]
            meta = {**meta, META_KEY: settings["index"]["uuid"]}
            write_meta(client, index, meta)
    return str(meta[META_KEY])


def hold_correction(client: OpenSearch, set_name: str, document_id: str) -> HeldCorrection:
    with cluster_errors(client):
        found = client.get(index=CORRECTIONS_INDEX, id=_key(set_name, document_id), params={"ignore": 404})
    return _held(msgspec.convert(found["_source"], Correction), found) if found.get("found") else _NONE_HELD


def replace_correction(
    client: OpenSearch, set_name: str, document_id: str, held: HeldCorrection, new: Correction | None
) -> HeldCorrection | None:
    """Record `new`, or withdraw the correction. None if the record is no longer as it was `held`."""
    key, params = _key(set_name, document_id), {**held.unchanged, "refresh": "true"}
    with cluster_errors(client):
        try:
            if new:
                body = {"set": set_name, "id": document_id, **msgspec.to_builtins(new)}
                return _held(new, client.index(index=CORRECTIONS_INDEX, id=key, body=body, params=params))
            if held.correction:
                client.delete(index=CORRECTIONS_INDEX, id=key, params=params)
        except ConflictError:
            return None
    return _NONE_HELD


def find_corrections(client: OpenSearch, set_name: str, ids: Sequence[str]) -> dict[str, Correction]:
    """Those of a few documents as they are now, by id."""
    body = {"query": {"ids": {"values": [_key(set_name, it) for it in ids]}}, "size": len(ids)}
    with cluster_errors(client):
        hits = client.search(index=CORRECTIONS_INDEX, body=body, params={"ignore": 404}).get("hits", {})
    return {it["_source"]["id"]: msgspec.convert(it["_source"], Correction) for it in hits.get("hits", ())}


def read_revision(client: OpenSearch, set_name: str) -> tuple[int, float]:
    """A value that changes with any change to a set, and is cheap enough to ask for every second."""
    body = {
        "size": 0,
        "track_total_hits": True,
        "query": {"term": {"set": set_name}},
        "aggs": {"writes": {"sum": {"field": "_seq_no"}}},
    }
    with cluster_errors(client):
        try:  # not ignore_unavailable, under which Elasticsearch answers a refusal with no hits
            reply = client.search(index=CORRECTIONS_INDEX, body=body)
        except NotFoundError:
            return 0, 0.0
    count = reply["hits"]["total"]["value"]
    return count, reply["aggregations"]["writes"]["value"] if count else 0.0


def read_corrections(client: OpenSearch, set_name: str) -> dict[str, list[str]]:
    """Labels, primary first, by document id."""
    return _column(client, set_name, "labels")


def read_draws(client: OpenSearch, set_name: str) -> dict[str, Drawn | None]:
    return _column(client, set_name, "drawn")


def _column(client: OpenSearch, set_name: str, name: str) -> dict[str, Any]:
    with cluster_errors(client):
        hits = all_hits(client, CORRECTIONS_INDEX, {"query": {"term": {"set": set_name}}})
        return {hit["_source"]["id"]: hit["_source"].get(name) for hit in hits}


def _key(set_name: str, document_id: str) -> str:
    return hashlib.sha256(f"{set_name}:{document_id}".encode()).hexdigest()


def _held(correction: Correction, reply: dict[str, Any]) -> HeldCorrection:
    unchanged = {"if_seq_no": reply["_seq_no"], "if_primary_term": reply["_primary_term"]}
    return HeldCorrection(correction, unchanged)

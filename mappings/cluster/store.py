"""Named blobs in a hidden index: models, routing tables and checkpoints. Small records lie beside them.

A blob's head document holds its digest and first chunk, and is written last, so a reader sees the old
blob or the new one and never a part of either.
"""

import base64
import hashlib
from contextlib import suppress
from typing import Any, NamedTuple

from opensearchpy import ConflictError, NotFoundError, OpenSearch, RequestError

from classmark.engine.errors import ClassmarkError
from classmark.mappings.cluster.connection import cluster_errors
from classmark.model.model import Model

STORE_INDEX = ".classmark"
FORMAT = 1
CHUNK_BYTES = 4 << 20  # well under the 10 MB that the smallest hosted clusters allow a request


class DamagedBlob(ClassmarkError):
    """A chunk is missing, or is not what was written."""


class Record(NamedTuple):
    """A small document that several processes may want to change at once."""

    values: dict[str, Any]
    unchanged: dict[str, Any]
    """Parameters with which a write fails if someone else's came first."""


def read_record(client: OpenSearch, key: str, with_values: bool = True) -> Record:
    """A missing record has no values."""
    held = client.get(index=STORE_INDEX, id=key, params={"ignore": 404, "_source": str(with_values).lower()})
    if not held.get("found"):
        return Record({}, {"op_type": "create"})
    return Record(
        held.get("_source", {}), {"if_seq_no": held["_seq_no"], "if_primary_term": held["_primary_term"]}
    )


def replace_record(client: OpenSearch, key: str, held: Record, values: dict[str, Any]) -> bool:
    """False if the record is no longer as it was `held`."""
    try:
        client.index(index=STORE_INDEX, id=key, body=values, params=held.unchanged)
    except ConflictError:
        return False
    return True


def create_hidden_index(client: OpenSearch, name: str, properties: dict[str, Any]) -> None:
    """Create one of our own small indices, unless it is there."""
    if client.indices.exists(index=name):
        return
    settings = {"hidden": True, "number_of_shards": 1, "auto_expand_replicas": "0-2"}
    mappings = {"dynamic": False, "properties": properties}
    try:
        client.indices.create(index=name, body={"settings": settings, "mappings": mappings})
    except RequestError as error:
        if error.error != "resource_already_exists_exception":
            raise


def put_blob(client: OpenSearch, name: str, data: bytes) -> None:
    digest = hashlib.sha256(data).hexdigest()
    starts = range(0, max(len(data), 1), CHUNK_BYTES)
    head = {"format": FORMAT, "sha256": digest, "chunks": len(starts)}
    with cluster_errors(client):
        create_hidden_index(client, STORE_INDEX, {})
        replaced = _read_head(client, name)
        for key, start in reversed(list(zip(_chunk_ids(name, head), starts, strict=True))):
            chunk = base64.b64encode(data[start : start + CHUNK_BYTES]).decode()
            client.index(index=STORE_INDEX, id=key, body={**head, "data": chunk})
        if replaced and replaced["sha256"] != digest:
            delete_documents(client, _chunk_ids(name, replaced)[1:])


def get_blob(client: OpenSearch, name: str) -> bytes | None:
    """The blob, or None if there is none of that name."""
    with cluster_errors(client):
        head = _read(client, name)
        if head is None:
            return None
        try:
            rest: list[Any] = [_read(client, key) for key in _chunk_ids(name, head)[1:]]
            data = b"".join(base64.b64decode(chunk["data"]) for chunk in [head, *rest])
            if hashlib.sha256(data).hexdigest() == head["sha256"]:
                return data
        except (KeyError, TypeError, ValueError):
            pass
    raise DamagedBlob(f'"{name}" in the index {STORE_INDEX} is damaged. Attach or calibrate again.')


def has_blob(client: OpenSearch, name: str) -> bool:
    with cluster_errors(client):
        return _read_head(client, name) is not None


def delete_blob(client: OpenSearch, name: str) -> None:
    with cluster_errors(client):
        if head := _read_head(client, name):
            delete_documents(client, _chunk_ids(name, head))


def delete_documents(client: OpenSearch, keys: list[str]) -> None:
    for key in keys:
        client.delete(index=STORE_INDEX, id=key, params={"ignore": 404})


def put_model(client: OpenSearch, model: Model) -> None:
    """Store a model unless it is there and sound, which is much cheaper to read than to write again."""
    name, data = f"model:{model.id}", model.to_bytes()
    with suppress(DamagedBlob):
        if get_blob(client, name) == data:
            return
    put_blob(client, name, data)


def get_model(client: OpenSearch, model_id: str) -> Model:
    data = get_blob(client, f"model:{model_id}")
    if data is None:
        raise ClassmarkError(f"Model {model_id} is missing from the index {STORE_INDEX}. Attach it again.")
    return Model.from_bytes(data)


def _chunk_ids(name: str, head: dict[str, Any]) -> list[str]:
    return [name, *(f"{name}:{head['sha256']}:{number}" for number in range(1, head["chunks"]))]


def _read(client: OpenSearch, key: str, **params: str) -> dict[str, Any] | None:
    try:
        return dict(client.get(index=STORE_INDEX, id=key, params=params)["_source"])
    except NotFoundError:
        return None


def _read_head(client: OpenSearch, name: str) -> dict[str, Any] | None:
    """What a blob's head says of its chunks, unless it is too damaged to say."""
    head = _read(client, name, _source_excludes="data")
    return head if head and "sha256" in head and isinstance(head.get("chunks"), int) else None

"""Clears the store of the routing tables, leases, checkpoints and candidates that no index needs any more.

Models and corrections stay: they are people's work, and a restored snapshot may need them.
"""

import re
import time
from collections.abc import Iterator
from typing import Any

import msgspec
from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.mappings.binding.binding import META_KEY, Binding, decode_bindings
from classmark.mappings.cluster.connection import PATIENT, cluster_errors
from classmark.mappings.cluster.paging import all_hits
from classmark.mappings.cluster.store import STORE_INDEX, delete_documents, get_blob, put_blob

LEDGER = "leftovers"
"""The blob that says of each table from when it may go, if no binding names it then."""
UNPUBLISHED_SECONDS = 24 * 3600
_OF_TABLE = re.compile(r"(routing:[0-9a-f]+)(?::|$)")
_OF_INDEX = re.compile(r"(?:routing-lease|backfill|retraining|candidate):([\w-]{22})(?::|$)")
_WANTED = f"metadata.indices.*.settings.index.uuid,metadata.**._meta.{META_KEY}"


def clear_leftovers(client: OpenSearch) -> list[str]:
    """Return the ids of what was deleted. Never raises: what cannot be shown to be left over is kept."""
    try:
        with cluster_errors(client):
            return _clear(client)
    except (ClassmarkError, msgspec.DecodeError):
        return []


def _clear(client: OpenSearch) -> list[str]:
    # The store is read first, so that the cluster's state is newer than all that is judged by it.
    ledger = msgspec.json.decode(get_blob(client, LEDGER) or b"{}", type=dict[str, float])
    keys = [hit["_id"] for hit in all_hits(client, STORE_INDEX, {"_source": False})]
    table_of, uuid_of = _owners(_OF_TABLE, keys), _owners(_OF_INDEX, keys)
    if not table_of and not uuid_of:
        return []
    # Unlike a wildcard, the state has every index and template, whichever ones the role may see.
    state = client.cluster.state(metric="metadata", params={"filter_path": _WANTED, **PATIENT})
    indices = state.get("metadata", {}).get("indices", {})
    if STORE_INDEX not in indices:
        return []
    uuids = {index["settings"]["index"]["uuid"] for index in indices.values()}
    named = {binding.routing.get("table") for binding in _bindings(state)}
    # A table that was never seen in a binding may belong to a calibration under way.
    now = time.time()
    due = {
        table: 0.0 if table in named else ledger.get(table, now + UNPUBLISHED_SECONDS)
        for table in table_of.values()
    }
    left = [key for key, table in table_of.items() if table not in named and due[table] <= now]
    left += [key for key, uuid in uuid_of.items() if uuid not in uuids]
    delete_documents(client, left)
    if due != ledger:
        put_blob(client, LEDGER, msgspec.json.encode(due))
    return left


def _owners(pattern: re.Pattern[str], keys: list[str]) -> dict[str, str]:
    return {key: found[1] for key in keys if (found := pattern.match(key))}


def _bindings(value: Any) -> Iterator[Binding]:
    """Those of indices and of every kind of template, with the ones that a rollback would restore."""
    if not isinstance(value, dict):
        return
    if META_KEY in value.get("_meta", ()):
        for binding in decode_bindings(value["_meta"], "an index").values():
            yield from filter(None, (binding, binding.previous))
    for member in value.values():
        yield from _bindings(member)

"""Where the evidence on a routing table's shapes is kept: one record in the hidden index, for all to agree.

Those who may not write there keep their own, in a file that a gateway's workers share.
"""

import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock
from opensearchpy import OpenSearch

from classmark.engine.modelfile import write_whole
from classmark.mappings.binding.binding import CACHE_SECONDS
from classmark.mappings.binding.shapes import shapes_name
from classmark.mappings.cluster.cache import ExpiringCache
from classmark.mappings.cluster.connection import ClusterError, cluster_errors
from classmark.mappings.cluster.store import has_blob, read_record, replace_record
from classmark.retrieval.verdicts.evidence import Evidence

MOST_SHAPES = 200  # of one index, each length counted, beside those that `calibrate` judged
_NEWEST = 50
_MOST_TABLES = 256
_ATTEMPTS = 5

Shapes = dict[str, Evidence]
Change = Callable[[Shapes], Shapes]
"""Gives the shapes that it changes."""


class VerdictStore:
    """Safe for threads."""

    def __init__(self, client: OpenSearch, directory: Path | None = None) -> None:
        self._client, self._directory = client, directory
        self._cached = ExpiringCache(
            self._read, seconds=CACHE_SECONDS, failure_seconds=CACHE_SECONDS, capacity=_MOST_TABLES
        )
        self._decoded: dict[str, tuple[Any, Shapes]] = {}

    def shapes(self, table: str) -> Shapes:
        return self._cached(table)

    def update(self, table: str, change: Change) -> None:
        try:
            with cluster_errors(self._client):
                self._update_shared(table, change)
        except ClusterError as error:
            if error.status != 403:
                raise
            self._update_own(table, change)
        self._cached.forget(table)

    def _read(self, table: str) -> Shapes:
        with cluster_errors(self._client):
            return _merged(self._shared(table), self._own(table))

    def _shared(self, table: str) -> Shapes:
        """Fetched and decoded only when it has changed."""
        version = read_record(self._client, shapes_name(table), with_values=False).unchanged
        known = self._decoded.get(table)
        if known is None or known[0] != version:
            if len(self._decoded) > _MOST_TABLES:
                self._decoded.clear()
            held = read_record(self._client, shapes_name(table))
            known = self._decoded[table] = held.unchanged, msgspec.convert(held.values, Shapes)
        return known[1]

    def _update_shared(self, table: str, change: Change) -> None:
        for _ in range(_ATTEMPTS):
            held = read_record(self._client, shapes_name(table))
            if not held.values and not has_blob(self._client, table):  # it has been replaced meanwhile
                return
            shared = msgspec.convert(held.values, Shapes)
            changed = _bounded(shared | change(_merged(shared, self._own(table))))
            if replace_record(self._client, shapes_name(table), held, msgspec.to_builtins(changed)):
                return

    def _own(self, table: str) -> Shapes:
        if self._directory is None or not (path := self._path(table)).exists():
            return {}
        return msgspec.json.decode(path.read_bytes(), type=Shapes)

    def _update_own(self, table: str, change: Change) -> None:
        self._directory = self._directory or Path(self._temporary.name)
        with cluster_errors(self._client):
            shared = self._shared(table)
        path = self._path(table)
        with FileLock(f"{path}.lock"):
            own = self._own(table)
            write_whole(path, msgspec.json.encode(_bounded(own | change(_merged(shared, own)))))

    def _path(self, table: str) -> Path:
        assert self._directory
        return self._directory / f"shapes-{table.encode().hex()}.json"

    @cached_property
    def _temporary(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="classmark-")


def _merged(shared: Shapes, own: Shapes) -> Shapes:
    """Whichever was compared last."""
    newer = {
        key: one
        for key, one in own.items()
        if key not in shared or one.compared_at >= shared[key].compared_at
    }
    return shared | newer


def _bounded(shapes: Shapes) -> Shapes:
    """Invented shapes make room for each other, and there is always some for a new one."""
    by_age = sorted(
        (key for key in shapes if not shapes[key].is_calibrated), key=lambda key: shapes[key].compared_at
    )
    older = sorted(by_age[:-_NEWEST], key=lambda key: shapes[key].status.state == "routed")
    dropped = set(older[: max(len(by_age) - MOST_SHAPES, 0)])
    return {key: one for key, one in shapes.items() if key not in dropped}

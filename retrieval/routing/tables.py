"""What a process keeps of each attached index in order to route its searches."""

import math
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import msgspec
from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.mappings.binding.binding import CACHE_SECONDS, Binding
from classmark.mappings.binding.definition import Definition, read_definition
from classmark.mappings.binding.indices import Index
from classmark.mappings.binding.shapes import ShapeStatus, shape_statuses
from classmark.mappings.cluster.cache import ExpiringCache
from classmark.mappings.cluster.store import get_blob
from classmark.retrieval.cells.router import Router
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.inquiry import Target
from classmark.retrieval.routing.state import RoutingState
from classmark.retrieval.verdicts.store import VerdictStore

MOST_TABLES = 64
_MOST_TARGETS = 10_000


class TableCatalog:
    """Routing states, tables, verdicts and definitions. Safe for threads.

    Processes with the same `directory` share the verdicts that they may not store in the cluster.
    """

    def __init__(self, client: OpenSearch, directory: Path | None = None) -> None:
        self._client = client
        self.verdicts = VerdictStore(client, directory)
        self._targets: dict[str, Target] = {}
        self._definitions: ExpiringCache[tuple[str, str | None], Definition] = ExpiringCache(
            lambda key: read_definition(client, key[0]),
            seconds=CACHE_SECONDS,
            failure_seconds=CACHE_SECONDS,
            capacity=MOST_TABLES,
        )
        # Each index has room for one router, so that a new calibration lets the old table go.
        lasting = partial(ExpiringCache, seconds=math.inf, failure_seconds=CACHE_SECONDS)
        self._routers: ExpiringCache[str, ExpiringCache[str, Router]] = lasting(
            lambda _: lasting(self._load, capacity=1), capacity=MOST_TABLES
        )

    def targets(self, indices: Iterable[Index]) -> list[Target]:
        """Those that are attached."""
        return [self.target(index, index.binding) for index in indices if index.binding]

    def target(self, index: Index, binding: Binding) -> Target:
        """Decoded once for each look-up of the binding, since its pins may be thousands."""
        known = self._targets.get(index.name)
        if known is None or known.index is not index:
            if len(self._targets) > _MOST_TARGETS:
                self._targets.clear()
            state = RoutingState.of(binding)
            known = Target(index, binding, state, partial(self.router, index.name, state.table))
            self._targets[index.name] = known
        return known

    def router(self, index: str, table: str | None) -> Router:
        if table is None:
            raise RunsWhole("the index is not calibrated")
        return self._routers(index)(table)

    def definition(self, index: Index) -> Definition:
        return self._definitions((index.name, index.uuid))

    def statuses(self, index: Index) -> list[ShapeStatus]:
        """Of its shapes, with those whose verdicts could not be stored in the cluster."""
        table = index.binding and self.target(index, index.binding).state.table
        if not table:
            return []
        return shape_statuses(msgspec.to_builtins(self.verdicts.shapes(table)), self.definition(index))

    def _load(self, table: str) -> Router:
        encoded = get_blob(self._client, table)
        if encoded is None:
            raise ClassmarkError(f'The routing table "{table}" is missing. Run `classmark calibrate` again.')
        return Router.from_bytes(encoded)

"""Routing's part of a binding, and the routing table that it names in the store."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, get_args

import msgspec
from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.mappings.binding.binding import Binding, update_bindings
from classmark.mappings.binding.shapes import shapes_name
from classmark.mappings.cluster.connection import cluster_errors
from classmark.mappings.cluster.store import delete_blob, delete_documents, get_blob

Mode = Literal["auto", "filter", "boost", "shadow", "off"]
MODES: tuple[Mode, ...] = get_args(Mode)


@dataclass(frozen=True)
class Measured:
    """How held-out queries of one length fared. Where routing does not pay, they run whole."""

    name: str
    queries: int
    kept: float
    share: float
    pays: bool
    speedup: float | None = None


@dataclass(frozen=True)
class Census:
    """The index as it was counted. Sequence numbers mean something only under the same uuid."""

    documents: int = 0
    classified: int = 0
    sequence_number: int = 0
    uuid: str | None = None


@dataclass(frozen=True)
class RoutingState:
    mode: Mode = "auto"
    keep: float = 0.95
    route_facets: bool = False
    table: str | None = None
    """The blob that holds the router, or None before calibration."""
    census: Census = Census()
    lengths: tuple[Measured, ...] = ()
    calibrated_at: float = 0.0
    seconds: float = 0.0
    """How long calibration took."""
    proves_shapes: bool = False
    """Whether calibration judged the plain shapes. In a table of format 1 they count as proven."""
    pins: dict[str, list[str]] = field(default_factory=dict)

    @property
    def pays(self) -> bool:
        return any(length.pays for length in self.lengths)

    @property
    def documents(self) -> int:
        return self.census.documents

    @classmethod
    def of(cls, binding: Binding) -> Self:
        try:
            return msgspec.convert(binding.routing, cls)
        except msgspec.ValidationError as error:
            raise ClassmarkError(
                f"The index's routing state is damaged ({error}). Detach and attach."
            ) from None


def check_mode(mode: str) -> Mode:
    for known in MODES:
        if mode == known:
            return known
    raise ClassmarkError(f'There is no mode "{mode}". Use one of: {", ".join(MODES)}.')


def update_state(
    client: OpenSearch, index: str, change: Callable[[RoutingState, Binding], RoutingState], wait: bool = True
) -> None:
    def changed(binding: Binding) -> Binding:
        routing: dict[str, Any] = msgspec.to_builtins(change(RoutingState.of(binding), binding))
        return replace(binding, routing=routing)

    update_bindings(client, index, changed, wait=wait)


def log_name(table: str) -> str:
    """The blob that holds the query log a table was calibrated with, for calibrating again."""
    return f"{table}:log"


def searches_name(table: str) -> str:
    """The blob that holds the search bodies that it was calibrated with."""
    return f"{table}:searches"


def get_searches(client: OpenSearch, table: str) -> list[dict[str, Any]]:
    return msgspec.json.decode(get_blob(client, searches_name(table)) or b"[]", type=list[dict[str, Any]])


def get_log(client: OpenSearch, table: str) -> list[str]:
    return msgspec.json.decode(get_blob(client, log_name(table)) or b"[]", type=list[str])


def delete_table(client: OpenSearch, table: str | None) -> None:
    if table:
        for name in table, log_name(table), searches_name(table):
            delete_blob(client, name)
        with cluster_errors(client):
            delete_documents(client, [shapes_name(table)])

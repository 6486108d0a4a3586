"""What is on record of an index's search shapes, as `status`, the metrics and the console show it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
from opensearchpy import OpenSearch

from classmark.mappings.binding.definition import Definition, read_definition
from classmark.mappings.cluster.store import read_record

State = Literal["learning", "routed", "whole"]


@dataclass(frozen=True)
class ShapeStatus:
    """One shape, at one `length` of query, under its index's mode. It holds figures, and none of a query.

    `kept`, `share` and `speed` are those of its `plan`, or else of its route by classes. In the
    modes that narrow nothing, it says what `auto` would do.
    """

    id: str
    outline: str
    length: str
    state: State
    plan: str | None = None
    compared: int = 0
    """Searches that were run both ways."""
    kept: float | None = None
    share: float | None = None
    speed: float | None = None


def shapes_name(table: str) -> str:
    """The record of the shapes that were judged with a routing table."""
    return f"{table}:shapes"


def read_shapes(client: OpenSearch, index: str, table: str) -> list[ShapeStatus]:
    return shape_statuses(read_record(client, shapes_name(table)).values, read_definition(client, index))


def shape_statuses(record: Mapping[str, Any], definition: Definition) -> list[ShapeStatus]:
    """Routed ones first. A shape that was judged under another definition starts again."""
    statuses = []
    for held in record.values():
        status = msgspec.convert(held["status"], ShapeStatus)
        if held["definition"] != definition.digest(tuple(held["fields"])):
            status = ShapeStatus(status.id, status.outline, status.length, "learning")
        statuses.append(status)
    order = ("short", "medium", "long")
    return sorted(statuses, key=lambda one: (one.state != "routed", one.outline, order.index(one.length)))

"""What the views under `/_classmark/` have in common."""

from typing import TypeVar

import flask
import msgspec

from classmark.engine.errors import ClassmarkError
from classmark.http import surrogates
from classmark.http.context import current
from classmark.http.messages import Refusal, Reply
from classmark.mappings.binding.binding import Binding, not_attached
from classmark.mappings.binding.catalog import outside_role
from classmark.mappings.cluster.connection import ClusterError
from classmark.model.model import Model

Shape = TypeVar("Shape")


def respond(reply: Reply) -> flask.Response:
    return flask.Response(reply.body, reply.status, reply.headers)


def read_json(shape: type[Shape]) -> Shape:
    """The request's body, checked against a type."""
    try:
        return msgspec.json.decode(surrogates.replaced(current()[1].body), type=shape)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, "request", f"The body is not the JSON expected here: {error}") from None


def attached_model(index: str) -> tuple[Binding, Model]:
    """The binding and model of an index, for a caller whom the cluster lets read that index."""
    gateway, call = current()
    gateway.require_read(call, index)
    try:
        found = gateway.catalog.write_index(index)
    except ClusterError as error:  # the gateway's own trouble, which must not look like the caller's
        raise Refusal(503, "binding", str(error)) from None
    if found is None or found.binding is None:
        is_unseen = gateway.catalog.is_outside_role(index)
        raise ClassmarkError(outside_role(index)) if is_unseen else not_attached(index)
    try:
        return found.binding, gateway.catalog.model(found.binding.model)
    except ClassmarkError as error:
        raise Refusal(503, "model", str(error)) from None

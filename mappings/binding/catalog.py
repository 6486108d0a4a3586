"""A cached view of the cluster's indices, bindings and models, cheap enough to ask on every request.

For a gateway, indices outside its role belong to someone else, and count as not attached.
"""

import logging
import math
from functools import partial
from pathlib import Path

from opensearchpy import OpenSearch

from classmark.engine.modelfile import map_file
from classmark.mappings.binding import binding
from classmark.mappings.binding.binding import CACHE_SECONDS
from classmark.mappings.binding.corrections import read_corrections, read_revision
from classmark.mappings.binding.indices import Index, find_indices, find_templated, find_write_index
from classmark.mappings.cluster.cache import ExpiringCache
from classmark.mappings.cluster.connection import ClusterError
from classmark.mappings.cluster.store import get_model, has_blob
from classmark.mappings.document.stored import Annotator, Corrections
from classmark.model.model import Model

MOST_ATTACHED = 10_000
MOST_REFUSED = 1000  # callers choose the names, and must not fill the log
_ROLE = "the role in docs/security.md"

MAX_EXPRESSIONS = 10_000
MAX_MODELS = 64
_NO_CORRECTIONS: Corrections = {}


def outside_role(name: str) -> str:
    return (
        f"The gateway's role may not look up {name[:200]!r}, so it counts as not attached. "
        f"If it is attached, give the gateway {_ROLE} for it, and run `classmark backfill`."
    )


class OwnRole:
    """Looks indices up. A refusal is logged once, and is raised only where it must be a fault."""

    def __init__(self, client: OpenSearch, log: logging.Logger) -> None:
        self._client, self._log = client, log
        self._attached: set[str] = set()
        self.refused: set[str] = set()
        self._in_store = ExpiringCache(
            partial(has_blob, client), seconds=CACHE_SECONDS, failure_seconds=CACHE_SECONDS, capacity=1
        )

    def indices(self, expression: str) -> tuple[Index, ...]:
        try:
            found = find_indices(self._client, expression)
        except ClusterError as error:
            self._excuse(expression, error)
            return ()
        for index in found:
            self._note(index.name, index)
        return found

    def write_index(self, name: str) -> Index | None:
        try:
            found = find_write_index(self._client, name, partial(self._templated, name))
        except ClusterError as error:
            self._excuse(name, error)
            return None
        self._note(name, found)
        return found

    def _templated(self, name: str, created: str) -> Index:
        self._attached.discard(name)  # whatever had this name is gone
        return find_templated(self._client, created)

    def _note(self, name: str, index: Index | None) -> None:
        self.refused.discard(name)
        if len(self._attached) >= MOST_ATTACHED:
            self._attached.clear()
        if index and index.binding:
            self._attached.add(name)
        else:
            self._attached.discard(name)

    def _excuse(self, name: str, error: ClusterError) -> None:
        if error.status != 403:
            raise error
        if name in self._attached:
            message = f"{name!r} is attached, and the gateway may no longer look it up. Give it {_ROLE}."
            raise ClusterError(f"{message} {error}", error.status)
        self._in_store("any")  # a role that is refused even this was not made for a gateway
        if name not in self.refused and len(self.refused) < MOST_REFUSED:
            self.refused.add(name)
            self._log.warning("%s %r", outside_role(name or "_all"), str(error)[:500])


class Catalog:
    """Safe for threads. Every look-up raises ClassmarkError when the cluster or a model fails it.

    With a `model_directory`, models are mapped from files there, so that processes share their memory.
    With a `log`, an index outside the client's role is noted there and counts as not attached.
    """

    def __init__(
        self, client: OpenSearch, model_directory: Path | None = None, *, log: logging.Logger | None = None
    ) -> None:
        self.client = client
        self.model_directory = model_directory
        self._role = role = OwnRole(client, log) if log else None
        seconds = binding.CACHE_SECONDS
        brief = partial(ExpiringCache, seconds=seconds, failure_seconds=seconds, capacity=MAX_EXPRESSIONS)
        lasting = partial(ExpiringCache, seconds=math.inf, failure_seconds=seconds, capacity=MAX_MODELS)
        self._indices: ExpiringCache[str, tuple[Index, ...]] = brief(
            role.indices if role else partial(find_indices, client)
        )
        self._write_index: ExpiringCache[str, Index | None] = brief(
            role.write_index if role else partial(find_write_index, client)
        )
        self._corrections: ExpiringCache[str, Corrections] = brief(self._refresh_corrections)
        self._models: ExpiringCache[str, Model] = lasting(self._load_model)
        self._known_corrections: dict[str, tuple[object, Corrections]] = {}
        self._annotators: dict[str, Annotator] = {}

    def indices(self, expression: str) -> tuple[Index, ...]:
        """The concrete indices that a search of `expression` reads, with or without bindings."""
        return self._indices(expression)

    def write_index(self, name: str) -> Index | None:
        """The index that a write to `name` lands in, even if that write will create it."""
        return self._write_index(name)

    def is_outside_role(self, name: str) -> bool:
        """Whether a name counts as not attached only because its look-up was refused."""
        return self._role is not None and name in self._role.refused

    def model(self, model_id: str) -> Model:
        return self._models(model_id)

    def annotator(self, name: str) -> Annotator | None:
        """What classifies documents written to `name`, or None if no model is attached there."""
        index = self.write_index(name)
        if index is None or index.binding is None:
            return None
        model, corrections = self.model(index.binding.model), self.corrections(index)
        known, fields = self._annotators.get(name), index.binding.fields
        if known and known.model is model and known.corrections is corrections and known.fields == fields:
            return known  # with its tables of the model's classes, which can take longer than a write
        if len(self._annotators) >= MAX_MODELS:
            self._annotators.clear()
        made = self._annotators[name] = Annotator(model, fields, corrections)
        return made

    def corrections(self, index: Index) -> Corrections:
        return self._corrections(index.correction_set) if index.correction_set else _NO_CORRECTIONS

    def forget(self) -> None:
        """Look indices up afresh, as after one is created or deleted."""
        self._indices.clear()
        self._write_index.clear()

    def _load_model(self, model_id: str) -> Model:
        if self.model_directory is None or not model_id.isalnum():
            return get_model(self.client, model_id)
        path = self.model_directory / model_id
        if not path.exists():
            get_model(self.client, model_id).save(path)
        return Model.from_bytes(map_file(path), f"The model {model_id}")

    def _refresh_corrections(self, set_name: str) -> Corrections:
        revision = read_revision(self.client, set_name)
        known = self._known_corrections.get(set_name)
        if known is None or known[0] != revision:
            corrections = read_corrections(self.client, set_name) if revision[0] else {}
            known = self._known_corrections[set_name] = revision, corrections
        return known[1]

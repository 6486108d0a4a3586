"""One caller's access to one index, which every view starts from. It does only what the caller may."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import flask
import msgspec
from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.http.context import current
from classmark.http.messages import Relayed
from classmark.http.views import attached_model
from classmark.mappings.binding.binding import Binding
from classmark.mappings.binding.indices import Index
from classmark.mappings.cluster.relayed import client_through
from classmark.mappings.cluster.store import STORE_INDEX
from classmark.mappings.document.sources import SourceFields
from classmark.mappings.document.stored import Annotator
from classmark.model.model import Model

Reply = dict[str, Any]


def caller_client() -> OpenSearch:
    """For use inside a view. Error messages give the address by which the caller knows the cluster."""
    gateway, call = current()
    caller = gateway.caller(call, relayed=[401])  # its challenge makes the browser ask for a password
    return client_through(caller.send, flask.request.host_url.rstrip("/"))


class ViewRequest(msgspec.Struct, forbid_unknown_fields=True):
    """The body of a view's request."""

    index: str


@dataclass(frozen=True)
class IndexAccess:
    index: str
    binding: Binding
    model: Model
    client: OpenSearch

    @staticmethod
    def begin(index: str) -> "IndexAccess":
        """Relays the cluster's refusal if the caller may not read the index."""
        return IndexAccess(index, *attached_model(index), caller_client())

    @cached_property
    def attached(self) -> list[Index]:
        """The attached indices behind the name. `binding` and `model` are those of the one written to."""
        return [index for index in current()[0].catalog.indices(self.index) if index.binding]

    @cached_property
    def _fields(self) -> dict[str, SourceFields]:
        return {index.name: index.binding.fields for index in self.attached if index.binding}

    def fields_of(self, hit: Mapping[str, Any]) -> SourceFields:
        """An alias's indices may keep their text in different fields."""
        return self._fields.get(hit["_index"], self.binding.fields)

    @property
    def paths(self) -> list[str]:
        """The fields of a document that the console shows or classifies."""
        each = dict.fromkeys([self.binding.fields, *self._fields.values()])
        return list(dict.fromkeys(path for fields in each for path in Annotator(self.model, fields).paths))

    def search(self, body: dict[str, Any]) -> Reply:
        """Never routed, and never the part of an answer that some shards gave."""
        params = {"allow_partial_search_results": "false"}
        return dict(self.client.search(index=self.index, body={"_source": self.paths, **body}, params=params))

    def may_see_keywords(self) -> bool:
        """A model's keywords come from documents that this caller may not be allowed to read."""
        return may_read(STORE_INDEX)


# A view's calls by name: the shape of the request, and what answers it.
Calls = dict[str, tuple[type[ViewRequest], Callable[[IndexAccess, Any], object]]]


def may_read(index: str) -> bool:
    gateway, call = current()
    try:
        gateway.require_read(call, index)
    except Relayed as refused:
        if refused.reply.status == 401:
            raise
        return False
    return True


def check_length(text: str, what: str, most: int, remedy: str) -> None:
    """For what people type or paste. A schema's limit would be reported in a programmer's words."""
    if len(text) > most:
        raise ClassmarkError(f"{what} has {len(text):,} characters, and the console takes {most:,}. {remedy}")


def code_counts(response: Reply) -> list[tuple[str, int]]:
    """The facets that `text_search` asked for, the largest first."""
    return [(bucket["key"], bucket["doc_count"]) for bucket in response["aggregations"]["codes"]["buckets"]]


def shuffled(query: dict[str, Any], seed: int) -> dict[str, Any]:
    """The query's documents in a random order, which the seed fixes while they do not change."""
    order = {"seed": seed, "field": "_seq_no"}
    return {"function_score": {"query": query, "random_score": order, "boost_mode": "replace"}}

"""One caller's access to one index, which every view starts from. It does only what the caller may."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import flask
import msgspec
from opensearchpy import Connection, OpenSearch

from classmark.http.context import current
from classmark.http.messages import Relayed
from classmark.http.views import attached_model
from classmark.mappings.binding.binding import Binding
from classmark.mappings.cluster.store import STORE_INDEX
from classmark.mappings.document.stored import Annotator
from classmark.model.model import Model

Reply = dict[str, Any]


class _AsCaller(Connection):
    """Holds no socket and no credentials. Requests leave as the gateway sends the caller's own."""

    def perform_request(
        self,
        method: str,
        url: str,
        params: Mapping[str, Any] | None = None,
        body: bytes | None = None,
        timeout: float | None = None,
        ignore: Collection[int] = (),
        headers: Mapping[str, str] | None = None,
    ) -> tuple[int, dict[str, str], str]:
        gateway, call = current()
        caller = gateway.caller(call, relayed=[401])  # its challenge makes the browser ask for a password
        status, content = caller.send(method, url, dict(params or {}), body or b"")
        text = content if isinstance(content, str) else content.decode(errors="replace")
        if status >= 300 and status not in ignore:
            self._raise_error(status, text, "application/json")
        return status, {"content-type": "application/json"}, text


def caller_client() -> OpenSearch:
    """For use inside a view. Error messages give the address by which the caller knows the cluster."""
    client = OpenSearch(connection_class=_AsCaller, max_retries=0)
    client.transport.get_connection().host = flask.request.host_url.rstrip("/")
    return client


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

    @property
    def paths(self) -> list[str]:
        """The fields of a document that the console shows or classifies."""
        return list(Annotator(self.model, self.binding.fields).paths)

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


def code_counts(response: Reply) -> list[tuple[str, int]]:
    """The facets that `text_search` asked for, the largest first."""
    return [(bucket["key"], bucket["doc_count"]) for bucket in response["aggregations"]["codes"]["buckets"]]


def shuffled(query: dict[str, Any], seed: int) -> dict[str, Any]:
    """The query's documents in a random order, which the seed fixes while they do not change."""
    order = {"seed": seed, "field": "_seq_no"}
    return {"function_score": {"query": query, "random_score": order, "boost_mode": "replace"}}

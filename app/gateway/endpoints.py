"""The gateway's own endpoints under `/_classmark/`."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST

from classmark.engine.errors import ClassmarkError
from classmark.engine.result import MOST_RANKED
from classmark.http import surrogates
from classmark.http.context import NOT_OK, current
from classmark.http.messages import Refusal, Reply, json_reply
from classmark.http.views import attached_model, read_json
from classmark.mappings.binding.shapes import ShapeStatus
from classmark.mappings.document.sources import Source, field_columns
from classmark.mappings.document.stored import Annotator
from classmark.model.model import Model
from classmark.retrieval.query_classes import TOP_CLASSES, QueryClasses, View, calibrated_targets
from classmark.retrieval.routing.tables import MOST_TABLES

MAX_DOCUMENTS = 100_000
MAX_QUERIES, MAX_QUERY_CLASSES = 10_000, 200_000

MAX_MATCHES = 10_000_000
_BATCH = 512


class _DocumentsBody(msgspec.Struct, forbid_unknown_fields=True):
    index: str
    documents: Annotated[list[msgspec.Raw], msgspec.Meta(max_length=MAX_DOCUMENTS)]
    ids: list[str | None] | None = None


class _ClassifyBody(_DocumentsBody):
    top: Annotated[int, msgspec.Meta(ge=1, le=MOST_RANKED)] | None = None


class _NamesBody(msgspec.Struct, forbid_unknown_fields=True):
    index: str
    codes: list[str] | None = None


class _RouteBody(msgspec.Struct, forbid_unknown_fields=True):
    index: str
    query: str | None = None
    queries: Annotated[list[str], msgspec.Meta(max_length=MAX_QUERIES)] | None = None
    top: int = TOP_CLASSES


@dataclass(frozen=True)
class PostedDocuments:
    model: Model
    annotator: Annotator
    sources: list[Source]
    ids: list[str | None] | None


def read_documents(asked: _DocumentsBody) -> PostedDocuments:
    if asked.ids is not None and len(asked.ids) != len(asked.documents):
        raise Refusal(400, "request", 'Give one of "ids" for each of "documents", or leave "ids" out.')
    binding, model = attached_model(asked.index)
    annotator = current()[0].catalog.annotator(asked.index) or Annotator(model, binding.fields)
    parse, text_field = annotator.parser(), binding.fields.text[0]
    documents, body = list(map(bytes, asked.documents)), current()[1].body
    if surrogates.replaced(body) != body:  # a write keeps half an emoji, and so its fingerprint has it too
        with suppress(ValueError, RecursionError):
            documents = [json.dumps(document).encode() for document in json.loads(body)["documents"]]
    sources = [_source(document, parse, text_field) for document in documents]
    return PostedDocuments(model, annotator, sources, asked.ids)


def _source(document: bytes, parse: Callable[[bytes], dict[str, Any]], text_field: str) -> Source:
    """A string stands for a document of that text. Anything else but an object has no text."""
    try:
        return {text_field: json.loads(document)} if document.startswith(b'"') else parse(document)
    except ValueError:
        return {}


def classify() -> Reply:
    """The object that each document would gain if it were written to the index, with names and a ranking."""
    asked = read_json(_ClassifyBody)
    documents = read_documents(asked)
    results = documents.annotator.annotate(documents.sources, documents.ids, asked.top)
    # Beside the results, since pipelines store those as they are.
    names = documents.model.taxonomy.names_of(code for it in results for code in it.codes)
    return json_reply({"results": results} | ({"names": names} if names else {}))


def route() -> Reply:
    """What a query is about. Whether the caller sees any document is asked every two seconds at most."""
    asked = read_json(_RouteBody)
    if (asked.query is None) == (asked.queries is None) or not asked.index:
        raise Refusal(400, "request", 'Give an "index", and either a "query" or a list of "queries".')
    queries = asked.queries or () if asked.query is None else [asked.query]
    if len(queries) * asked.top > MAX_QUERY_CLASSES:
        reason = f"A reply holds at most {MAX_QUERY_CLASSES:,} classes. Send fewer queries, or lower top."
        raise Refusal(413, "request", reason)
    classes = QueryClasses(current()[0].planner, _views(asked.index), asked.top)
    results = list(map(classes.of, queries))
    return json_reply({"results": results} if asked.query is None else results[0])


def _views(index: str) -> Iterator[View]:
    """The calibrated indices in which the caller sees documents. With none, they are refused."""
    gateway, call = current()
    planner, asker = gateway.planner, gateway.executor(call, relayed=NOT_OK).asker
    is_shown = False
    if in_all := planner.counts.documents(asker, index):
        indices = planner.catalog.indices(index)
        is_alone = len(indices) == 1  # perhaps behind an alias that alone is theirs
        for target in calibrated_targets(index, planner.tables.targets(indices)):
            if seen := in_all if is_alone else planner.counts.documents(asker, target.index.name):
                is_shown = True
                yield target, seen
    if not is_shown:
        gateway.require_read(call, index)  # for the cluster's own refusal, if it has one
        raise Refusal(403, "request", f'"{index}" holds no calibrated document that you may read.')


def class_names() -> Reply:
    """For the codes in hits, facets and routes. With no `codes`, all that the index's model has."""
    asked = read_json(_NamesBody)
    taxonomy = attached_model(asked.index)[1].taxonomy
    codes = taxonomy.codes if asked.codes is None else asked.codes
    return json_reply({"names": taxonomy.names_of(codes)})


def health() -> Reply:
    """Any answer of the cluster's will do, a 401 too: a probe has no credentials."""
    gateway, call = current()
    try:
        is_up = gateway.caller(call).send("HEAD", "/", {}, b"")[0] < 500
    except Refusal:
        is_up = False
    own = "starting" if gateway.is_starting else "degraded" if gateway.is_degraded else "ok"
    status = own if is_up else "unavailable"
    return json_reply({"status": status}, 200 if is_up else 503)


def metrics() -> Reply:
    gateway, shapes = current()[0], dict[tuple[str, str], ShapeStatus]()
    with suppress(ClassmarkError):  # the counters are wanted most while the cluster is down
        attached = [index for index in gateway.catalog.indices("") if index.binding]
        for index in sorted(attached, key=lambda index: -index.created)[:MOST_TABLES]:
            shapes |= {(str(index.uuid), shape.id): shape for shape in gateway.planner.tables.statuses(index)}
    return Reply(200, [("content-type", CONTENT_TYPE_LATEST)], gateway.metrics.report(shapes))


def match() -> Reply:
    """The standing profiles that each document meets.

    Nothing is written, so an index that exists only to hold the profiles will do.
    """
    documents = read_documents(read_json(_DocumentsBody))
    model, fields = documents.model, documents.annotator.fields
    met: list[list[str]] = []
    total = 0
    for first in range(0, len(documents.sources), _BATCH):
        sources = documents.sources[first : first + _BATCH]
        met += model.match(
            fields.texts(sources), fields.titles(sources), field_columns(sources, model.fields)
        )
        if (total := total + sum(map(len, met[first:]))) > MAX_MATCHES:
            raise Refusal(
                413, "request", f"A reply holds at most {MAX_MATCHES:,} matches. Send fewer documents."
            )
    return json_reply({"results": [{"topics": topics} for topics in met]})


class Endpoint(NamedTuple):
    method: str
    answer: Callable[[], Reply]


ENDPOINTS = {
    "/classify": Endpoint("POST", classify),
    "/match": Endpoint("POST", match),
    "/route": Endpoint("POST", route),
    "/names": Endpoint("POST", class_names),
    "/health": Endpoint("GET", health),
    "/metrics": Endpoint("GET", metrics),
}

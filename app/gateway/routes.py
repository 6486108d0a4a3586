"""Which handler answers a request that is meant for the cluster."""

from functools import lru_cache, partial

from classmark.gateway import fieldless, searches
from classmark.gateway.bulks import write_bulk
from classmark.gateway.writes import update_by_query, write_document
from classmark.http.context import Gateway, Handler
from classmark.http.messages import Call, Reply, segments_of

_SEARCHES = ("_search", "_msearch")
_ABOUT_INDICES = {
    *("_alias", "_aliases", "_rollover", "_data_stream", "_mapping", "_mappings", "_restore"),
    *("_template", "_index_template", "_component_template"),
}
_SIGNED = (
    "Writes signed with AWS SigV4 pass unclassified, since a changed body would void the signature. "
    "Run `classmark backfill --watch` on their indices, or sign behind the gateway."
)


def route(call: Call) -> tuple[str, Handler]:
    """The request's kind, as the metrics name it, and its handler."""
    kind, handle = _by_path(call.method, call.path)
    if not call.is_signed:
        return kind, handle
    return "signed", partial(_write_signed, handle) if handle in (write_bulk, write_document) else pass_on


@lru_cache(maxsize=256)
def _by_path(method: str, path: str) -> tuple[str, Handler]:
    if not (segments := segments_of(path)):
        return "other", pass_on
    if len(segments) <= 2 and segments[-1] in _SEARCHES and method in ("GET", "POST"):
        return "search", searches.handle
    if method in ("GET", "POST") and _holds_query(segments):
        return "other", fieldless.handle
    if method in ("POST", "PUT"):
        match segments:
            case ["_bulk"] | [_, "_bulk"] if not segments[0].startswith("_") or len(segments) == 1:
                return "bulk", write_bulk
            case [_, "_doc"] | [_, "_doc" | "_create", _]:
                return "write", write_document
            case [_, "_update", _] if method == "POST":
                return "write", write_document
            case [_, "_update_by_query"]:
                return "write", _update_by_query
    if method == "DELETE" and len(segments) == 3 and segments[1] == "_doc":
        return "write", write_document
    if method in ("PUT", "POST", "DELETE") and (
        not _ABOUT_INDICES.isdisjoint(segments) or (len(segments) == 1 and method != "POST")
    ):
        return "other", change_indices
    return "other", pass_on


def _holds_query(segments: list[str]) -> bool:
    match segments:
        case ["_count" | "_async_search" | "_reindex"] | [_, "_count" | "_async_search" | "_delete_by_query"]:
            return True
        case ["_validate", "query"] | [_, "_validate", "query"] | [_, "_explain", _]:
            return True
    return segments in (["_plugins", "_asynchronous_search"], ["_opendistro", "_asynchronous_search"])


def _update_by_query(gateway: Gateway, call: Call) -> Reply:
    return fieldless.handle(gateway, call, partial(update_by_query, gateway))


def _write_signed(handle: Handler, gateway: Gateway, call: Call) -> Reply:
    """The handler leaves it as it is, and still sees it past the block of `reorganize`."""
    reply = handle(gateway, call)
    return gateway.say_once(reply, _SIGNED) if call.method != "DELETE" and reply.status < 300 else reply


def pass_on(gateway: Gateway, call: Call) -> Reply:
    gateway.content(call)  # refuses a body that inflates past the limit
    return gateway.send(call)


def change_indices(gateway: Gateway, call: Call) -> Reply:
    """The next write may rely on this change, so it cannot wait for cached bindings to expire."""
    try:
        return pass_on(gateway, call)
    finally:
        gateway.note_indices_changed()

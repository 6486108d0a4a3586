"""Sends a request that holds queries, with those that name no field kept off ours."""

import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlencode

import msgspec
from msgspec.structs import replace

from classmark.gateway import msearch
from classmark.http.context import Gateway
from classmark.http.messages import Call, Refusal, Reply
from classmark.retrieval.executor import Executor
from classmark.retrieval.query.fieldless import SIGNS, encode_exactly, read_exactly
from classmark.retrieval.query.requests import raw_members

WRITES = ("_delete_by_query", "_update_by_query", "_reindex")
_BODY_OUTRANKS_URL = ("_count", "_explain", "_validate")
_SIGN = re.compile("|".join(SIGNS).encode())
_UNREAD = re.compile(rb'"type" ?: ?"(parsing|x_content_parse|named_object_not_found)_exception"')
_FAULT = "A query that names no field may have matched class codes, as the index's fields could not be read."


def handle(
    gateway: Gateway,
    call: Call,
    send: Callable[[Call], Reply] | None = None,
    executor: Executor | None = None,
) -> Reply:
    send = send or gateway.send
    content = gateway.content(call)  # refuses a body that inflates past the limit
    if content is None or (content and not call.is_json) or not (call.query or _SIGN.search(content)):
        return send(call)
    request = _Request(executor or gateway.executor(call), call, content)
    try:
        sent = request.of_many() if request.endpoint == "_msearch" else request.of_one()
    except Refusal:
        raise
    except Exception as fault:
        # The cause is for the log alone: it may name what this caller may not see.
        gateway.warn("fields", f"{_FAULT} {fault}")
        if request.endpoint in WRITES:  # it could delete or change documents that only a code matches
            raise Refusal(503, "fields", "The index's fields cannot be read just now. Try again.") from None
        return gateway.admit(send(call), "fields", _FAULT)
    if sent is None:
        return send(call)
    reply = send(sent)
    # An error should be about the caller's own bytes. But a write goes again only if it cannot have begun.
    if reply.status == 400 and (request.endpoint not in WRITES or _UNREAD.search(reply.content())):
        plain = send(call)
        return reply if plain.status == 400 and b"[classmark." in plain.content() else plain
    if request.endpoint == "_msearch" and reply.status == 200 and b'"error"' in reply.content():
        with suppress(ValueError, LookupError):  # another format, or a filter_path
            kept = [None if _is_refused(one) else bytes(one) for one in msearch.responses_of(reply)]
            return msearch.completed(send, call, msearch.pairs_of(content), reply, kept)
    return reply


def with_json(call: Call, body: bytes, params: dict[str, str]) -> Call:
    """The same request with another body, though it had none, and perhaps with other parameters."""
    sent = call.with_body(body)
    if not call.body:
        accepted = call.headers.get("accept", "")
        # Elasticsearch wants its vendor type in both headers or in neither.
        kind = accepted if "compatible-with" in accepted else "application/json"
        sent = replace(sent, headers=sent.headers | {"content-type": kind})
    return sent if params == call.params else replace(sent, query=urlencode(params))


class _Request:
    def __init__(self, executor: Executor, call: Call, content: bytes) -> None:
        self._executor, self._call, self._content, self._params = executor, call, content, call.params
        first, *rest = call.segments
        is_named = bool(rest) and (first == "_all" or not first.startswith("_"))
        self.endpoint = rest[0] if is_named else first
        self._expression = first if is_named else self._params.get("index", "")

    def of_one(self) -> Call | None:
        content, params = self._content, dict(self._params)
        if not content and "source" in params and params.pop("source_content_type", "").endswith("json"):
            content = params.pop("source").encode()
        if "source" in params or ("q" in params and content and self.endpoint in _BODY_OUTRANKS_URL):
            return None
        changed = self._rewritten(content, params, self._expression)
        return changed and with_json(self._call, *changed)

    def of_many(self) -> Call | None:
        pairs = msearch.pairs_of(self._content)
        sent = [(head, self._item(head, body)) for head, body in pairs]
        return None if sent == pairs else self._call.with_body(msearch.joined(sent))

    def _item(self, head: bytes, body: bytes) -> bytes:
        if (options := msearch.options_of(head)) is None:
            return body
        expression = options.get("index", options.get("indices", self._expression))
        changed = self._rewritten(body, self._params | options, expression)
        return changed[0] if changed else body

    def _rewritten(
        self, content: bytes, params: dict[str, str], expression: str
    ) -> tuple[bytes, dict[str, str]] | None:
        if "q" not in params and not _SIGN.search(content):
            return None
        try:
            body = read_exactly(content or b"{}")
            if self.endpoint == "_reindex":
                if "remote" in body["source"]:
                    return None
                index = body["source"]["index"]
                expression = index if isinstance(index, str) else ",".join(index)
        except (ValueError, RecursionError, LookupError, TypeError):  # the cluster will say what is wrong
            return None
        changed = self._executor.off_our_fields(expression, body, params, afresh=self.endpoint in WRITES)
        return changed and (encode_exactly(changed[0]), changed[1])


def _is_refused(response: msgspec.Raw) -> bool:
    return bytes(raw_members(response).get("status", b"")) == b"400"

"""A request and a reply as plain values, and which of their headers go on to the next hop."""

import hashlib
import re
import zlib
from collections.abc import Callable, Iterable
from io import BytesIO
from typing import IO, Any
from urllib.parse import unquote, unquote_plus

import msgspec

from classmark.ingest.bulk.outcomes import own_error

# A cluster reads two lines otherwise than one with a comma, so they are joined by what no value can hold.
REPEAT = "\n"
HOP_BY_HOP = frozenset({
    "connection", "keep-alive", "proxy-connection", "proxy-authorization", "te", "trailer",
    "transfer-encoding", "upgrade", "http2-settings",
})  # fmt: skip

PIECE = 1 << 18  # bytes. The time limit on a stalled peer applies to each
COMPRESSED = ("gzip", "x-gzip", "deflate", "x-deflate")
# What describes one request's body or asks for a special reply, as opposed to saying who is calling.
_OF_ONE_REQUEST = ("content-type", "content-encoding", "accept", "accept-encoding", "origin")
_TRACING = frozenset({
    "x-opaque-id", "x-request-id", "x-correlation-id", "traceparent", "tracestate", "baggage", "sentry-trace",
    "x-amzn-trace-id", "x-cloud-trace-context", "b3", "x-b3-traceid", "x-b3-spanid", "x-b3-parentspanid",
})  # fmt: skip
_OTHER_FORMAT = re.compile("yaml|cbor|smile")
_PRETTY_KEY = re.compile(rb'(?m)^( *"(?:[^"\\]|\\.)*"):')  # the cluster puts a space before the colon
GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def connection_options(value: str) -> set[str]:
    """What `Connection` lists: `close`, and the names of headers that are meant for this hop alone."""
    return {option.strip() for option in value.lower().replace(REPEAT, ",").split(",")}


def as_lines(headers: Iterable[tuple[str, str]]) -> str:
    return "".join([f"{name}: {each}\r\n" for name, value in headers for each in value.split(REPEAT)])


def write_message(send: Callable[[bytes], object], head: bytes, body: bytes | IO[bytes]) -> None:
    """The head leaves with the start of the body, which wakes the other side once and not twice."""
    stream = BytesIO(body) if isinstance(body, bytes) else body
    stream.seek(0)
    send(head + stream.read(PIECE))
    while piece := stream.read(PIECE):
        send(piece)


class Refusal(Exception):
    """Ends a request with an error in the cluster's own format."""

    def __init__(self, status: int, kind: str, reason: str) -> None:
        super().__init__(reason)
        self.error = own_error(kind, reason)
        self.status = status

    def reply(self) -> "Reply":
        return json_reply({"error": self.error, "status": self.status}, self.status)


class Call(msgspec.Struct, frozen=True):
    """A request to the cluster. `path` and `query` stay percent-encoded, exactly as they were sent."""

    method: str
    path: str
    query: str
    headers: dict[str, str]  # names in lower case
    body: bytes = b""

    @property
    def segments(self) -> list[str]:
        return segments_of(self.path)

    @property
    def params(self) -> dict[str, str]:
        pairs = (pair.partition("=") for pair in self.query.split("&") if pair)
        return {unquote_plus(name): unquote_plus(value) for name, _, value in pairs}

    @property
    def is_json(self) -> bool:
        """Whether the body is JSON or JSON lines, under the plain or a vendor media type."""
        return self.headers.get("content-type", "").partition(";")[0].strip().lower().endswith("json")

    @property
    def wants_json(self) -> bool:
        """Whether the reply will be JSON, as far as the request asks for a format."""
        return _OTHER_FORMAT.search(self.params.get("format", self.headers.get("accept", ""))) is None

    @property
    def is_signed(self) -> bool:
        return is_signed(self.headers)

    @property
    def caller_headers(self) -> dict[str, str]:
        """Those for another request, in JSON, by the same caller."""
        headers = {name: value for name, value in self.headers.items() if name not in _OF_ONE_REQUEST}
        headers["accept"] = headers["content-type"] = "application/json"
        return headers

    def with_body(self, body: Any) -> "Call":
        """The same request with another, uncompressed, body."""
        headers = {name: value for name, value in self.headers.items() if name != "content-encoding"}
        return Call(self.method, self.path, self.query, headers, body)

    def without_param(self, name: str) -> "Call":
        kept = (pair for pair in self.query.split("&") if unquote_plus(pair.partition("=")[0]) != name)
        return Call(self.method, self.path, "&".join(kept), self.headers, self.body)


class Reply(msgspec.Struct, frozen=True):
    status: int
    headers: list[tuple[str, str]]
    body: bytes

    def header(self, name: str) -> str:
        for key, value in self.headers:
            if key.lower() == name:
                return value
        return ""

    def content(self) -> bytes:
        """The body, decompressed."""
        compressed = self.body and self.header("content-encoding") in COMPRESSED
        return zlib.decompress(self.body, GZIP_OR_ZLIB) if compressed else self.body

    def json(self) -> Any:
        return msgspec.json.decode(self.content())

    def with_body(self, body: bytes) -> "Reply":
        """The same reply with another, uncompressed, body."""
        stale = ("content-encoding", "content-length")
        headers = [(name, value) for name, value in self.headers if name.lower() not in stale]
        return Reply(self.status, headers, body)

    def with_json(self, content: bytes, asked: Call) -> "Reply":
        """The same reply with JSON that we put together, laid out as the request asked."""
        if asked.params.get("pretty", "false") != "false":
            content = _PRETTY_KEY.sub(rb"\1 :", msgspec.json.format(content)) + b"\n"
        return self.with_body(content)

    def with_header(self, name: str, value: str) -> "Reply":
        return Reply(self.status, [*self.headers, (name, value)], self.body)


class Relayed(Exception):
    """Ends a request with a reply of the cluster's, such as its 401 or 403."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply.status)
        self.reply = reply


def segments_of(path: str) -> list[str]:
    """Split before they are decoded, because ids and date math hold `%2F`."""
    return [unquote(segment) for segment in path.rstrip("/").split("/")[1:]]


def identity(headers: dict[str, str]) -> bytes:
    """Any header may be what identifies the caller, as cookies and an authenticating proxy's do."""
    lines = [f"{name}: {value}" for name, value in headers.items() if name not in _TRACING]
    return hashlib.blake2b("\n".join(lines).encode(), digest_size=16).digest()


def is_signed(headers: dict[str, str]) -> bool:
    """Whether AWS's signature covers the request, which then must not change at all."""
    return headers.get("authorization", "").startswith("AWS4-")


def json_reply(value: Any, status: int = 200) -> Reply:
    return Reply(status, [("content-type", "application/json")], msgspec.json.encode(value))

"""Reads the requests that arrive on one connection. llhttp checks each head, and decodes chunked bodies."""

import re
from collections.abc import Callable, Iterator

import httptools

from classmark.http.messages import REPEAT, Refusal, connection_options

LONGEST_TARGET = 8190  # bytes
LARGEST_HEAD = 1 << 18  # tokens and Kerberos tickets are long
_FIRST_READ, _LATER_READ = 1 << 16, 1 << 20
_HEAD_END = re.compile(rb"\n\r?\n")
# llhttp is shown neither the target, as curl sends and the cluster takes bytes past ASCII there, nor an
# offer to upgrade, which Java's client makes and after which llhttp would read no body.
_REQUEST_LINE = re.compile(rb"([A-Z]+) ((?:/|https?://)[^\x00-\x20\x7f]*) HTTP/1\.([01])(?=\r\n)")
_UPGRADE = re.compile(rb"\r\nupgrade:[^\r\n]*", re.IGNORECASE)
_CONSENT = "100-continue"
_LINE_END = re.compile(rb"\A\n|\r\n")


class Requests:
    """The attributes describe the request whose head was read last."""

    method: str
    target: str
    headers: dict[str, str]
    """Under their names in lower case, with `REPEAT` between the values of a repeated one."""
    is_old: bool
    """HTTP/1.0, whose connections close unless both sides say otherwise."""
    is_last: bool
    length: int
    """Of the body, if that is announced."""

    def __init__(self, receive: Callable[[int], bytes], send: Callable[[bytes], None]) -> None:
        self._receive, self._send = receive, send
        self._unread = b""
        self._left = 0  # of a body with a length
        self._chunks: tuple[httptools.HttpRequestParser, _Parsed] | None = None  # until a chunked body ends
        self._awaits_consent = False

    def has_begun(self) -> bool:
        """Whether bytes of the next request have been read already."""
        self._unread = self._unread.lstrip(b"\r\n")  # some clients end a body with an extra line
        return bool(self._unread)

    def read_head(self) -> None:
        """Raises `EOFError` if the client has gone. After a `Refusal`, no request can follow."""
        self.method, self.is_old, self.is_last = "", False, True
        head = self._head()
        if not (line := _REQUEST_LINE.match(head)):
            raise _malformed("its first line is not a method, a path that begins with /, and HTTP/1.1")
        method, target, version = line.groups()
        if len(target) > LONGEST_TARGET:
            raise Refusal(414, "request", f"The URL is over {LONGEST_TARGET:,} bytes. Send a body instead.")
        parser = httptools.HttpRequestParser(parsed := _Parsed())
        try:
            parser.feed_data(b"%b / HTTP/1.%b%b" % (method, version, _UPGRADE.sub(b"", head[line.end() :])))
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            raise _malformed(str(error)) from None  # which quotes nothing: a broken line may be a credential
        self.headers = headers = parsed.headers
        parsed.headers = {}  # a trailer must not pass for a header
        if REPEAT in headers.get("host", ""):
            raise _malformed("it names two hosts")
        if headers.get("expect", _CONSENT).lower() != _CONSENT:
            raise Refusal(417, "request", f"Only the expectation {_CONSENT} is understood.")
        if coding := headers.get("transfer-encoding"):
            if coding.lower() != "chunked" or version == b"0":
                raise Refusal(501, "request", "The only transfer coding understood is chunked, in HTTP/1.1.")
            self._chunks = parser, parsed
        self.method, self.target, self.is_old = method.decode(), target.decode("latin-1"), version == b"0"
        self.length = self._left = int(headers.get("content-length", "").lstrip("0") or 0)
        options = connection_options(headers["connection"]) if "connection" in headers else ()
        self.is_last = "close" in options or (self.is_old and "keep-alive" not in options)
        self._awaits_consent = "expect" in headers and not self.is_old

    def body(self) -> Iterator[bytes]:
        """What is left of it, piece by piece. Raises `EOFError` if it is cut off or badly chunked."""
        was_last, self.is_last = self.is_last, True  # if this fails, nobody knows where the next one starts
        if self._awaits_consent:
            self._awaits_consent = False
            self._send(b"HTTP/1.1 100 Continue\r\n\r\n")
        while self._left:
            received = self._unread or self._more(min(self._left, _LATER_READ))
            piece, self._unread = received[: self._left], received[self._left :]
            self._left -= len(piece)
            yield piece
        while self._chunks:
            yield self._dechunked(*self._chunks, self._unread or self._more(_LATER_READ))
        self.is_last = was_last

    def finish(self) -> None:
        """Skip the rest of a refused body. A client that is still sending would not hear the refusal."""
        if self._left or self._chunks:
            self._awaits_consent = False  # one that waits for it hangs up instead
            for _ in self.body():
                pass

    @property
    def may_go_on(self) -> bool:
        return not (self.is_last or self._left or self._chunks)

    def _head(self) -> bytes:
        searched = 0
        while not (self.has_begun() and (end := _HEAD_END.search(self._unread, searched, LARGEST_HEAD))):
            if len(self._unread) >= LARGEST_HEAD:
                raise Refusal(431, "request", f"The URL and headers are over {LARGEST_HEAD:,} bytes.")
            searched = max(len(self._unread) - 2, 0)
            self._unread += self._more(_FIRST_READ)
        head, self._unread = self._unread[: end.end()], self._unread[end.end() :]
        return head

    def _dechunked(self, parser: httptools.HttpRequestParser, parsed: "_Parsed", received: bytes) -> bytes:
        """Line by line, so that llhttp does not run on into the next request."""
        start, self._chunks = 0, None
        try:
            while start < len(received) and not parsed.is_complete:
                end = found.end() if (found := _LINE_END.search(received, start)) else len(received)
                parser.feed_data(received[start:end])
                start = end
        except httptools.HttpParserError:
            raise EOFError from None
        piece = parsed.take_body()
        parsed.framing = 0 if piece else parsed.framing + start
        if parsed.framing > LARGEST_HEAD:  # trailers without end
            raise EOFError
        self._unread, self._chunks = received[start:], None if parsed.is_complete else (parser, parsed)
        return piece

    def _more(self, size: int) -> bytes:
        if received := self._receive(size):
            return received
        raise EOFError


class _Parsed:
    """Collects one request from llhttp's callbacks."""

    def __init__(self) -> None:
        self.headers: dict[str, str] = {}
        self.is_complete = False
        self.framing = 0  # bytes since the last of the body
        self._pieces: list[bytes] = []
        self.on_body = self._pieces.append

    def take_body(self) -> bytes:
        body = b"".join(self._pieces)
        self._pieces.clear()
        return body

    def on_header(self, name: bytes, value: bytes) -> None:
        key, text, headers = name.lower().decode(), value.rstrip().decode("latin-1"), self.headers
        headers[key] = headers[key] + REPEAT + text if key in headers else text

    def on_message_complete(self) -> None:
        self.is_complete = True


def _malformed(cause: str) -> Refusal:
    return Refusal(400, "request", f"The request is malformed: {cause}.")

"""A client's connection, which knows whether a request has begun and whether the client is dawdling."""

import contextlib
import socket
import ssl
import time
from collections.abc import Iterator
from typing import Any

from gunicorn.http import RequestParser
from urllib3.util import wait_for_read

STALL_SECONDS = 60  # of silence in the middle of a request or a reply
# A client is slow once it is this far behind this pace. That matters only while others wait for its place.
_PATIENCE_SECONDS = 1.0
_BYTES_A_SECOND = 16_384


class Downstream:
    """gunicorn reads and writes through this, as if it were the socket."""

    def __init__(self, client: socket.socket, address: Any, config: Any) -> None:
        client.settimeout(STALL_SECONDS)
        self.socket = client
        self.address = address
        self.is_cut_off = False
        self._parser = RequestParser(config, self, address)
        self._head: bytes | None = None
        self._patience = _PATIENCE_SECONDS
        self._awaited: tuple[float, int] | None = None  # when the client will be slow, and the side to shut

    def shake_hands(self) -> None:
        """Begin TLS, if it is wanted and has not begun."""
        if isinstance(self.socket, ssl.SSLSocket) and self.socket.version() is None:
            with self._awaiting(_PATIENCE_SECONDS, socket.SHUT_RD):
                self.socket.do_handshake()

    def has_request(self, seconds: float) -> bool:
        """Whether the next request, or the end of the connection, comes within this time."""
        return self.has_read_ahead() or wait_for_read(self.socket, seconds)

    def has_read_ahead(self) -> bool:
        """Whether the parser or TLS holds bytes of the next request, which no selector would report."""
        unreader = self._parser.unreader
        if held := unreader.take_buffered().lstrip(b"\r\n"):  # some clients end a body with an extra line
            unreader.unread(held)
        return bool(held or (isinstance(self.socket, ssl.SSLSocket) and self.socket.pending()))

    def read_request(self) -> Any:
        self._patience = _PATIENCE_SECONDS
        return next(self._parser)

    def finish_request(self) -> bool:
        """Skip what is left of the body. False if no other request can follow."""
        return not self.is_cut_off and bool(self._parser.finish_body())

    def cut_off_if_slow(self) -> None:
        """For another thread to call. What has arrived is still read, and can still be answered."""
        if (awaited := self._awaited) and time.monotonic() > awaited[0]:
            self.is_cut_off = True
            with contextlib.suppress(OSError):
                socket.socket.shutdown(self.socket, awaited[1])  # beneath TLS, which the serving thread owns

    def close(self) -> None:
        del self._parser  # it refers back to this connection, and a cycle would keep its buffers in memory
        with contextlib.suppress(OSError):
            self.socket.close()

    def recv(self, size: int) -> bytes:
        with self._awaiting(self._patience, socket.SHUT_RD) as due:
            received = self.socket.recv(size)
        if self.is_cut_off and not received:
            raise TimeoutError  # a body that just ended would get a 400, and a shipper would drop it
        self._patience = min(_PATIENCE_SECONDS, due - time.monotonic() + len(received) / _BYTES_A_SECOND)
        return received

    @contextlib.contextmanager
    def replying(self) -> Iterator[None]:
        """The reply's head leaves with the start of its body, which wakes the client once and not twice."""
        self._head = b""
        try:
            yield
        finally:
            head, self._head = self._head, None
        if head:
            self.sendall(head)

    def sendall(self, data: bytes) -> None:
        if self._head == b"":
            self._head = data
            return
        if self._head:
            data, self._head = self._head + data, None
        with self._awaiting(_PATIENCE_SECONDS + len(data) / _BYTES_A_SECOND, socket.SHUT_RDWR):
            self.socket.sendall(data)

    send = sendall

    @contextlib.contextmanager
    def _awaiting(self, seconds: float, side: int) -> Iterator[float]:
        due = time.monotonic() + seconds
        self._awaited = due, side
        try:
            yield due
        finally:
            self._awaited = None

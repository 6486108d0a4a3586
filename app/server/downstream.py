"""A client's connection, which knows whether a request has begun and whether the client is dawdling."""

import contextlib
import select
import socket
import ssl
import time
from http.client import responses

from classmark.http.messages import Reply, as_lines, write_message
from classmark.server.requests import Requests

STALL_SECONDS = 60  # of silence in the middle of a request or a reply
# A client is slow once it is this far behind this pace. That matters only while others wait for its place.
_PATIENCE_SECONDS = 1.0
_BYTES_A_SECOND = 16_384
_BODILESS = (204, 304)


class Downstream:
    def __init__(self, client: socket.socket) -> None:
        client.settimeout(STALL_SECONDS)
        self.socket = client
        self.is_cut_off = False
        self.requests = Requests(self._receive, self._send)
        self._tls = client if isinstance(client, ssl.SSLSocket) else None
        self._watch = select.poll()
        self._watch.register(client, select.POLLIN)
        self._patience = _PATIENCE_SECONDS
        self._awaited: tuple[float, int] | None = None  # when the client will be slow, and the side to shut

    @property
    def is_encrypted(self) -> bool:
        return self._tls is not None

    def shake_hands(self) -> None:
        """Begin TLS, if it is wanted and has not begun."""
        if self._tls and self._tls.version() is None:
            self._awaited = time.monotonic() + _PATIENCE_SECONDS, socket.SHUT_RD
            try:
                self._tls.do_handshake()
            finally:
                self._awaited = None

    def has_request(self, seconds: float) -> bool:
        """Whether the next request, or the end of the connection, comes within this time."""
        self._patience = _PATIENCE_SECONDS
        return self.has_read_ahead() or bool(self._watch.poll(1000 * seconds))

    def has_read_ahead(self) -> bool:
        """Whether we or TLS hold bytes of the next request, which no selector would report."""
        return self.requests.has_begun() or bool(self._tls and self._tls.pending())

    def reply(self, reply: Reply, is_last: bool) -> None:
        status, lines, body = reply.status, as_lines(reply.headers), reply.body
        is_bodiless = self.requests.method == "HEAD" or status in _BODILESS
        if (body or not is_bodiless) and not reply.header("content-length"):  # ours, or it came in chunks
            lines += f"content-length: {len(body)}\r\n"
        if is_last or self.requests.is_old:
            lines += f"Connection: {'close' if is_last else 'keep-alive'}\r\n"
        head = f"HTTP/1.1 {status} {responses.get(status, 'Unknown')}\r\n{lines}\r\n"
        write_message(self._send, head.encode("latin-1"), b"" if is_bodiless else body)

    def cut_off_if_slow(self) -> None:
        """For another thread to call. What has arrived is still read, and can still be answered."""
        if (awaited := self._awaited) and time.monotonic() > awaited[0]:
            self.is_cut_off = True
            with contextlib.suppress(OSError):
                socket.socket.shutdown(self.socket, awaited[1])  # beneath TLS, which the serving thread owns

    def close(self) -> None:
        del self.requests  # it refers back to this connection, and a cycle would keep its buffer in memory
        with contextlib.suppress(OSError):
            self.socket.close()

    def _receive(self, size: int) -> bytes:
        due = time.monotonic() + self._patience
        self._awaited = due, socket.SHUT_RD
        try:
            received = self.socket.recv(size)
        finally:
            self._awaited = None
        if self.is_cut_off and not received:
            raise TimeoutError  # a body that just ended would get a 400, and a shipper would drop it
        self._patience = min(_PATIENCE_SECONDS, due - time.monotonic() + len(received) / _BYTES_A_SECOND)
        return received

    def _send(self, data: bytes) -> None:
        self._awaited = time.monotonic() + _PATIENCE_SECONDS + len(data) / _BYTES_A_SECOND, socket.SHUT_RDWR
        try:
            self.socket.sendall(data)
        finally:
            self._awaited = None

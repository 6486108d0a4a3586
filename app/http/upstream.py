"""Sends a caller's request to the cluster, once, with the caller's credentials and no others.

General HTTP clients normalise the URI, add headers or retry, and a proxy may do none of these.
So requests are written to pooled sockets as they came, and llhttp parses the replies.
"""

import os
import select
import socket
import ssl
import time
from io import BytesIO
from typing import IO
from urllib.parse import urlsplit

import httptools

from classmark.http.messages import (
    HOP_BY_HOP,
    Call,
    Refusal,
    Reply,
    as_lines,
    connection_options,
    write_message,
)

CONNECT_SECONDS = 5
REPLY_SECONDS = 3600  # a force merge or a reindex answers only when it is done
IDLE_CONNECTIONS = 64
IDLE_SECONDS = 30  # after that, a load balancer or firewall may drop a connection just as we use it


class Upstream:
    """`tls` verifies the cluster. It must hold no client certificate, which callers would borrow."""

    def __init__(self, url: str, tls: ssl.SSLContext | None) -> None:
        parts = urlsplit(url)
        self._address = (parts.hostname, parts.port or (443 if tls else 80))
        self._host = parts.netloc.rpartition("@")[2]
        self._prefix = parts.path.rstrip("/")
        self._tls = tls
        self._idle: list[tuple[socket.socket, select.poll, float]] = []

    def send(self, call: Call) -> Reply:
        """The cluster's reply, whatever its status. With no reply, refuses with 502, 503 or 504."""
        connection = self._reuse() or self._connect()
        try:
            sent = self._write(connection, call)
            # Whatever can be done now is done while the cluster works.
            reader, watch = _ReplyReader(has_body=call.method != "HEAD"), select.poll()
            watch.register(connection, select.POLLIN)
            reply = reader.read(connection)
        except TimeoutError:
            connection.close()
            raise Refusal(504, "timeout", f"The cluster did not answer in {REPLY_SECONDS} s.") from None
        except (OSError, httptools.HttpParserError) as error:
            connection.close()
            reason = f"The cluster's reply was cut off ({error}). The request may have been carried out."
            raise Refusal(502, "cluster_lost", reason) from None
        if sent and reader.reusable and len(self._idle) < IDLE_CONNECTIONS:
            self._idle.append((connection, watch, time.monotonic() + IDLE_SECONDS))
        else:
            connection.close()
        return reply

    def _reuse(self) -> socket.socket | None:
        while True:
            try:
                connection, watch, expiry = self._idle.pop()
            except IndexError:
                return None
            # An idle connection is readable only when the cluster has closed it.
            if time.monotonic() < expiry and not watch.poll(0):
                return connection
            connection.close()

    def _connect(self) -> socket.socket:
        try:
            connection = socket.create_connection(self._address, CONNECT_SECONDS)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_hostname=self._address[0])
        except OSError as error:
            raise Refusal(503, "cluster_unreachable", f"Cannot reach the cluster: {error}") from None
        connection.settimeout(REPLY_SECONDS)
        return connection

    def _write(self, connection: socket.socket, call: Call) -> bool:
        """False if the cluster hung up early. It may have said why, as with a 413 or a 401."""
        target = f"{self._prefix}{call.path}?{call.query}" if call.query else self._prefix + call.path
        headers = {"host": self._host, **call.headers}
        body: bytes | IO[bytes] = call.body
        size = len(body) if isinstance(body, bytes) else body.seek(0, os.SEEK_END)
        if size or call.method in ("POST", "PUT"):
            headers["content-length"] = str(size)
        head = f"{call.method} {target} HTTP/1.1\r\n{as_lines(headers.items())}\r\n".encode("latin-1")
        try:
            write_message(connection.sendall, head, body)
        except ConnectionError:
            return False
        return True


class _ReplyReader:
    """Collects one reply from llhttp's callbacks."""

    def __init__(self, has_body: bool) -> None:
        self.reusable = False
        self._has_body = has_body
        self._headers: list[tuple[str, str]] = []
        self._for_this_hop: set[str] = set()
        self._body = BytesIO()  # gives its bytes up without a copy, where joining pieces would make one
        self._complete = self._ends_at_close = self._is_past_head = False
        self.on_body = self._body.write
        self._parser = httptools.HttpResponseParser(self)

    def read(self, connection: socket.socket) -> Reply:
        try:
            while not self._complete and (received := connection.recv(65_536)):
                self._parser.feed_data(received)
            if not (self._complete or self._ends_at_close):
                raise ConnectionError("connection closed")
            headers = self._headers
            if self._for_this_hop:
                headers = [header for header in headers if header[0].lower() not in self._for_this_hop]
            return Reply(self._parser.get_status_code(), headers, self._body.getvalue())
        finally:
            del self._parser  # it refers back to this reader, and a cycle would keep the body in memory

    def on_header(self, name: bytes, value: bytes) -> None:
        if self._is_past_head:  # a trailer must not pass for a header
            return
        self._headers.append(header := (name.decode("latin-1"), value.decode("latin-1")))
        if (key := header[0].lower()) in HOP_BY_HOP:
            self._for_this_hop |= {key, *connection_options(header[1] if key == "connection" else "")}

    def on_headers_complete(self) -> None:
        self._is_past_head = True
        self.reusable = self._parser.should_keep_alive()
        self._complete = not self._has_body
        if not self.reusable:
            framing = ("content-length", "transfer-encoding")
            self._ends_at_close = not any(name.lower() in framing for name, _ in self._headers)

    def on_message_complete(self) -> None:
        self._complete = self._parser.get_status_code() >= 200
        if not self._complete:
            self._headers.clear()
            self._is_past_head = False

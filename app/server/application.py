"""Turns a request into a reply: the cluster's, an endpoint's under `/_classmark/`, or the console's.

Flask serves the console alone. It routes on the decoded path, which cannot tell an id holding `%2F` from two
segments, and WSGI would double the time that the gateway adds.
"""

import flask
from werkzeug.exceptions import HTTPException
from werkzeug.test import EnvironBuilder, run_wsgi_app

from classmark.console import routes
from classmark.engine.errors import ClassmarkError
from classmark.gateway.endpoints import ENDPOINTS
from classmark.gateway.routes import route
from classmark.http.context import ANSWERING, Gateway, log
from classmark.http.messages import (
    COMPRESSED,
    HOP_BY_HOP,
    REPEAT,
    Call,
    Refusal,
    Relayed,
    Reply,
    connection_options,
    is_signed,
)
from classmark.http.views import respond
from classmark.mappings.cluster.connection import ClusterError
from classmark.server.downstream import Downstream
from classmark.server.origins import OriginGuard
from classmark.server.requests import Requests

OWN_PREFIX = "/_classmark"
_OWN = ""  # the kind of a request that the metrics leave out
_WRITES = ("bulk", "write")
_HOLD_SECONDS = 0.5
_NOT_FORWARDED = HOP_BY_HOP | {"expect", "content-length"}  # the body goes on whole, and may have grown


class Application:
    def __init__(self, gateway: Gateway, guard: OriginGuard) -> None:
        self._gateway, self._guard = gateway, guard
        self._console = flask.Flask(__name__, static_folder=None)
        self._console.register_blueprint(routes.blueprint, url_prefix=OWN_PREFIX)
        for kind in (Refusal, Relayed, ClassmarkError, HTTPException):
            self._console.register_error_handler(kind, lambda error: respond(_as_reply(error)))

    def answer(self, connection: Downstream) -> tuple[str, Reply]:
        """The kind of the request whose head was just read, as the metrics name it, and its reply."""
        kind, request, tls = "refused", connection.requests, connection.is_encrypted
        try:
            self._guard.check(request.method, request.headers, tls=tls)
            call = self._read(request)
            if call.path == OWN_PREFIX or call.path.startswith(OWN_PREFIX + "/"):
                kind = _OWN
                return kind, self._own(call, request.headers.get("host", "localhost"), tls)
            kind, handle = route(call)
            if kind in _WRITES and not self._gateway.can_classify.is_set():
                self._hold_until_compiled(connection)
            return kind, handle(self._gateway, call)
        except (Refusal, Relayed) as error:
            return kind, _as_reply(error)
        except Exception:
            log.exception("A request failed in the gateway")
            return kind, Refusal(502, "gateway", "The gateway failed. Its log has the cause.").reply()
        finally:
            self._gateway.bodies.release()

    def count(self, kind: str, status: int, seconds: float) -> None:
        """Once the reply has left, so that the client does not wait for it."""
        if kind != _OWN:
            self._gateway.metrics.requests(kind, status).inc()
            self._gateway.metrics.seconds(kind).observe(seconds)

    def _hold_until_compiled(self, connection: Downstream) -> None:
        """No write goes without its class. One whose client gives up is dropped, as it may come again."""
        while not connection.has_request(0):
            if self._gateway.can_classify.wait(_HOLD_SECONDS) and not connection.has_request(0):
                return
        raise Refusal(503, "starting", "The gateway is still compiling. Nothing was written, so try again.")

    def _read(self, request: Requests) -> Call:
        sent, dropped = request.headers, _NOT_FORWARDED
        if "connection" in sent:
            dropped |= connection_options(sent["connection"])
        headers = {name: value for name, value in sent.items() if name not in dropped}
        if not is_signed(headers):
            headers.pop("host", None)
            if headers.get("accept-encoding", "identity") != "identity":
                headers["accept-encoding"] = _readable_encodings(headers["accept-encoding"])
        path, _, query = request.target.partition("?")
        if not path.startswith("/"):  # the absolute form. Only our own cluster is ever called
            path = "/" + path.partition("://")[2].partition("/")[2]
        return Call(
            request.method, path, query, headers, self._gateway.bodies.read(request.body(), request.length)
        )

    def _own(self, call: Call, host: str, tls: bool) -> Reply:
        if (content := self._gateway.content(call)) is None:
            raise Refusal(400, "request", "The body cannot be decompressed. Use gzip or deflate.")
        answering = ANSWERING.set((self._gateway, call.with_body(content)))
        try:
            if not (endpoint := ENDPOINTS.get(call.path.removeprefix(OWN_PREFIX))):
                return self._from_console(call, host, tls)
            if call.method.replace("HEAD", "GET") != endpoint.method:
                refusal = Refusal(405, "request", f"Call {call.path} with {endpoint.method}.")
                return refusal.reply().with_header("Allow", endpoint.method)
            return endpoint.answer()
        except ClassmarkError as error:
            return _as_reply(error)
        finally:
            ANSWERING.reset(answering)

    def _from_console(self, call: Call, host: str, tls: bool) -> Reply:
        """Its views read the body from the call. WSGI would take a header with `_` for one with `-`."""
        sent = call.headers | {"host": host}
        headers = [(name, value.replace(REPEAT, ",")) for name, value in sent.items() if "_" not in name]
        builder = EnvironBuilder(
            call.path, method=call.method, headers=headers,
            environ_overrides={"QUERY_STRING": call.query, "wsgi.url_scheme": "https" if tls else "http"},
        )  # fmt: skip
        body, status, answered = run_wsgi_app(self._console, builder.get_environ(), buffered=True)
        return Reply(int(status.split()[0]), list(answered), b"".join(body))


def _readable_encodings(accepted: str) -> str:
    """Those of the client's encodings in which we too can read a reply."""
    items = accepted.replace(REPEAT, ",").split(",")
    readable = [item for item in items if item.partition(";")[0].strip() in COMPRESSED]
    return ",".join(readable) or "identity"


def _as_reply(error: Exception) -> Reply:
    match error:
        case Relayed():
            return error.reply
        case Refusal():
            return error.reply()
        case ClusterError():
            return Refusal(503, "cluster", str(error)).reply()
        case HTTPException():
            return Refusal(error.code or 500, "request", error.description or error.name).reply()
    return Refusal(400, "request", str(error)).reply()

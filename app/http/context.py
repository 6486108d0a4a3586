"""What every handler and view works with: the cluster as the caller, the catalog as ourselves."""

import logging
import multiprocessing
import threading
import time
from collections.abc import Callable, Container
from contextvars import ContextVar
from urllib.parse import quote, urlencode

import msgspec

from classmark.http.bodies import Bodies
from classmark.http.messages import Call, Refusal, Relayed, Reply, identity
from classmark.http.metrics import Metrics
from classmark.http.unrouted import Unrouted
from classmark.http.upstream import Upstream
from classmark.ingest.annotate.annotation import Annotation, WriteMemory
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.cluster.connection import Caller, path_of
from classmark.retrieval.audit.auditor import Auditor
from classmark.retrieval.executor import Executor
from classmark.retrieval.routing.planner import Planner
from classmark.retrieval.routing.shadow import ShadowSampler

NOT_OK = range(201, 1000)

_WARN_EVERY_SECONDS = 60
log = logging.getLogger("gunicorn.error")


class Gateway:
    """Made once, before the workers are forked."""

    def __init__(self, upstream: Upstream, planner: Planner, metrics: Metrics, max_body: int) -> None:
        self.send = upstream.send
        self.metrics = metrics
        self.bodies = Bodies(max_body)
        self.unrouted = Unrouted()
        self.can_classify, self.can_route = threading.Event(), threading.Event()  # set by the warm-up
        self._auditor = Auditor(planner)
        self._sampler = ShadowSampler()
        self._planner = planner
        self._write_memory = WriteMemory()
        self._changes = multiprocessing.RawValue("q")  # shared by the workers
        self._changes_seen = 0
        self._degraded_until = multiprocessing.RawValue("d")
        self._has_said = multiprocessing.RawValue("b")
        self._warned: dict[str, float] = {}

    @property
    def catalog(self) -> Catalog:
        """Bindings and models, read with the gateway's own credentials."""
        return self.planner.catalog

    @property
    def planner(self) -> Planner:
        if (changes := self._changes.value) != self._changes_seen:
            self._planner.catalog.forget()
            self._changes_seen = changes
        return self._planner

    def note_indices_changed(self) -> None:
        """Make every worker look its bindings up afresh."""
        self._changes.value = time.monotonic_ns()

    def content(self, call: Call) -> bytes | None:
        """A request's body, decompressed, or None if only the cluster can say what is wrong with it."""
        encoding = call.headers.get("content-encoding", "identity").lower()
        return call.body if encoding == "identity" else self.bodies.inflate(call.body)

    def caller(self, call: Call, relayed: Container[int] = ()) -> Caller:
        """Whoever sent `call`. A reply with a status in `relayed` ends their request, as its answer."""
        headers = call.caller_headers

        def send(method: str, path: str, params: dict[str, str], body: bytes) -> tuple[int, bytes]:
            reply = self.send(Call(method, path, urlencode(params), headers, body))
            if reply.status in relayed:
                raise Relayed(reply)
            return reply.status, reply.content()

        return Caller(identity(headers), send)

    def executor(self, call: Call, relayed: Container[int] = ()) -> Executor:
        return Executor(self.planner, self.caller(call, relayed), self._auditor, self._sampler)

    def annotation(self, call: Call) -> Annotation:
        return Annotation(self.catalog, self._write_memory, self.caller(call))

    def account(self, annotation: Annotation, reply: Reply) -> Reply:
        """Count what was annotated, and own up to what was not."""
        for status, count in annotation.statuses.items():
            self.metrics.documents(status).inc(count)
        if annotation.crash:
            self.warn("annotating", "Annotating failed", trace=annotation.crash)
        for cause, message in annotation.faults.items():
            reply = self.admit(reply, cause, message)
        return reply

    def require_read(self, call: Call, index: str) -> None:
        """Go on only if the cluster lets this caller search `index`. Otherwise relay its refusal."""
        if not index:
            raise Refusal(400, "request", "Name an index.")
        probe = b'{"size":0,"query":{"match_none":{}}}'
        _, content = self.caller(call, relayed=NOT_OK).send("POST", path_of(index, "_search"), {}, probe)
        if not msgspec.json.decode(content)["_shards"]["total"]:  # a cluster may be set to refuse in this way
            raise Refusal(403, "request", f'"{index}" leads to no index that you may read.')

    def admit(self, reply: Reply, cause: str, message: str) -> Reply:
        """Say that a request went on without classmark: in its reply, the metrics and, at times, the log."""
        self.metrics.faults(cause).inc()
        self._degraded_until.value = time.monotonic() + _WARN_EVERY_SECONDS
        self.warn(cause, message)
        if reply.status >= 400:  # perhaps a caller whom the cluster tells nothing
            return reply
        return _with_warning(reply, message)

    def say_once(self, reply: Reply, message: str) -> Reply:
        """Tell of what is no fault of ours, in the log and in one reply, whichever worker meets it first."""
        if self._has_said.value:
            return reply
        self._has_said.value = True
        log.warning("%s", message)
        return _with_warning(reply, message)

    def warn(self, cause: str, message: str, *, trace: Exception | None = None) -> None:
        """Log each cause once a minute at most, however many requests meet it."""
        if time.monotonic() >= self._warned.get(cause, 0):
            self._warned[cause] = time.monotonic() + _WARN_EVERY_SECONDS
            log.warning("%s", _printable(message), exc_info=trace)

    @property
    def is_starting(self) -> bool:
        return not (self.can_classify.is_set() and self.can_route.is_set())

    @property
    def is_degraded(self) -> bool:
        """Whether any worker has had to admit a fault in the last minute."""
        return bool(time.monotonic() < self._degraded_until.value)


Handler = Callable[[Gateway, Call], Reply]
ANSWERING: ContextVar[tuple[Gateway, Call]] = ContextVar("answering")


def current() -> tuple[Gateway, Call]:
    """Under `/_classmark/`: the gateway, and the request as a Call that holds the caller's credentials."""
    return ANSWERING.get()


def _with_warning(reply: Reply, message: str) -> Reply:
    return reply.with_header("Warning", f'299 classmark "{_printable(message)}"')


def _printable(message: str) -> str:
    """Index names reach these messages, and must not break out of a header or a log line."""
    return quote(message[:500].replace('"', "'"), safe=" !#$%&'()*+,/:;<=>?@[]^`{|}")

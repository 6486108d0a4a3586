"""A gunicorn worker in which a request under way has a thread, and an idle connection has none.

With gunicorn's small pool, a few slow clients would hold every thread, and each request would pay for two
hand-overs between threads. Here a busy connection keeps its thread, and a slow client costs one that
sleeps. The kernels release the interpreter lock, so a large bulk does not hold up the other connections.

The main thread alone accepts, parks and closes connections, so nothing here needs a lock.
"""

import contextlib
import errno
import os
import selectors
import ssl
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from gunicorn.sock import ssl_context
from gunicorn.workers.base import Worker
from urllib3.util import wait_for_read

from classmark.http.messages import Refusal
from classmark.server.application import Application
from classmark.server.downstream import Downstream

Task = TypeVar("Task")
_SPARE = 16

IDLE_SECONDS = 900  # longer than load balancers keep a connection, so that they are the ones to close it
# A thread waits this long for the next request before it gives the connection back, or less if many are busy.
_LINGER_SECONDS, _BRIEF_LINGER_SECONDS = 0.5, 0.01
_FRESH_SECONDS = 0.25  # a connection idle for less is probably about to speak, and keeps its place
_LAST_CALL_SECONDS = 0.5
_RETRY_SECONDS = 0.05
_WARN_EVERY_SECONDS = 60
_EXHAUSTED = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class Threads(Generic[Task]):
    """Runs `work`, which must not raise, on each task in turn. One thread alone may call the methods."""

    def __init__(self, work: Callable[[Task], None], most: int) -> None:
        self.count = 0
        self._work = work
        self._most = most
        self._tasks: SimpleQueue[Task | None] = SimpleQueue()

    def put(self, task: Task) -> None:
        self._tasks.put(task)

    def resize(self, unfinished: int) -> None:
        """Have a thread for each unfinished task, if possible. The others wait in the queue."""
        while self.count > unfinished + _SPARE:
            self._tasks.put(None)
            self.count -= 1
        while self.count < min(unfinished, self._most):
            try:
                threading.Thread(target=self._run, daemon=True).start()
            except (RuntimeError, MemoryError):
                return
            self.count += 1

    def _run(self) -> None:
        while (task := self._tasks.get()) is not None:
            self._work(task)


class ConnectionWorker(Worker):  # type: ignore[misc]
    alive: bool

    def run(self) -> None:
        (self._listener,) = self.sockets
        self._listener.setblocking(False)
        self._application: Application = self.wsgi
        self._tls = ssl_context(self.cfg) if self.cfg.is_ssl else None
        self._threads = Threads(self._serve, self.cfg.threads)
        self._idle: OrderedDict[Downstream, float] = OrderedDict()  # since when, the longest first
        self._busy: set[Downstream] = set()  # with a thread, or waiting for one
        self._served: deque[tuple[Downstream, bool]] = deque()  # back from a thread, and whether to keep it
        self._is_full = False  # newcomers wait in the kernel's queue, or go to another worker
        self._next_warning = 0.0
        self._selector = selectors.DefaultSelector()
        self._selector.register(self.PIPE[0], selectors.EVENT_READ)
        self._selector.register(self._listener, selectors.EVENT_READ)
        while self.alive and self.ppid == os.getppid():
            self._turn(_RETRY_SECONDS if self._is_full or self._lacks_threads else 1.0)
            self._set_full(wait_for_read(self._listener, 0) and not self._accept())
            self._close_idle(IDLE_SECONDS)
        self._drain()

    def handle_quit(self, sig: int, frame: Any) -> None:
        """Ctrl-C too lets the requests under way finish."""
        self.alive = False

    @property
    def _lacks_threads(self) -> bool:
        return len(self._busy) > self._threads.count

    @property
    def _has_threads_to_spare(self) -> bool:
        return len(self._busy) <= min(_SPARE, self.cfg.threads // 2)

    def _turn(self, seconds: float) -> None:
        """Wait for something to happen, and move connections between the selector and the threads."""
        self.notify()
        for key, _ in self._selector.select(seconds):
            if key.data:
                self._unpark(key.data)
                self._dispatch(key.data)
            elif key.fd == self.PIPE[0]:
                os.read(key.fd, 4096)  # a signal or a thread woke us
        while self._served:
            self._take_back(*self._served.popleft())
        self._threads.resize(len(self._busy))
        if self._is_full or self._lacks_threads:
            self._warn()
            for connection in self._busy:
                connection.cut_off_if_slow()

    def _accept(self) -> bool:
        """False if there is no room for a newcomer."""
        is_at_limit = len(self._idle) + len(self._busy) >= self.cfg.worker_connections
        if is_at_limit and not self._make_room():
            return False
        try:
            client, _ = self._listener.accept()
            if self._tls:
                client = self._tls.wrap_socket(client, server_side=True, do_handshake_on_connect=False)
        except OSError as error:  # as a rule another worker was first, or the client has gone
            return error.errno not in _EXHAUSTED or self._make_room()
        self._park(Downstream(client))
        return True

    def _make_room(self) -> bool:
        self._warn()
        return self._close_longest_idle(_FRESH_SECONDS)

    def _set_full(self, is_full: bool) -> None:
        """A listener with newcomers that must wait would keep the selector spinning."""
        if is_full and not self._is_full:
            self._selector.unregister(self._listener)
        elif self._is_full and not is_full:
            self._selector.register(self._listener, selectors.EVENT_READ)
        self._is_full = is_full

    def _dispatch(self, connection: Downstream) -> None:
        self._busy.add(connection)
        self._threads.put(connection)

    def _take_back(self, connection: Downstream, keep: bool) -> None:
        self._busy.remove(connection)
        if not keep:
            connection.close()
        elif connection.has_read_ahead():
            self._dispatch(connection)
        else:
            self._park(connection)

    def _park(self, connection: Downstream) -> None:
        self._selector.register(connection.socket, selectors.EVENT_READ, connection)
        self._idle[connection] = time.monotonic()

    def _unpark(self, connection: Downstream) -> None:
        self._selector.unregister(connection.socket)
        del self._idle[connection]

    def _close_idle(self, seconds: float) -> None:
        while self._close_longest_idle(seconds):
            pass

    def _close_longest_idle(self, seconds: float) -> bool:
        """False if none has been idle for that long."""
        for connection, since in self._idle.items():
            if time.monotonic() - since < seconds:
                break
            if not connection.has_request(0):
                self._unpark(connection)
                connection.close()
                return True
        return False

    def _warn(self) -> None:
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _WARN_EVERY_SECONDS
            self.log.warning(
                "A worker is at its limit, with %d connections and %d threads. Idle and slow clients are "
                "dropped, and others wait. Add --workers, or raise the limits on open files and memory.",
                len(self._idle) + len(self._busy),
                self._threads.count,
            )

    def _drain(self) -> None:
        """Stop listening, and finish the requests under way. Their replies say `Connection: close`."""
        self.alive = False
        self._set_full(False)
        self._selector.unregister(self._listener)
        self._listener.close()
        started = time.monotonic()
        while (self._idle or self._busy) and time.monotonic() < started + self.cfg.graceful_timeout:
            self._turn(_RETRY_SECONDS)
            if time.monotonic() > started + _LAST_CALL_SECONDS:  # a busy client's next request was on its way
                self._close_idle(0)

    def _serve(self, connection: Downstream) -> None:
        """In a thread: answer requests until the client pauses, or another needs the thread."""
        keep = False
        try:
            keep = self._converse(connection)
        except (EOFError, ssl.SSLEOFError):
            pass  # the client has gone
        except ssl.SSLError as error:
            self.log.warning("TLS with a client failed: %s", error)
        except Exception as error:
            if not isinstance(error, OSError):
                self.log.exception("A connection failed in the gateway")
        finally:
            self._served.append((connection, keep))
            with contextlib.suppress(BlockingIOError):  # a full pipe wakes the main thread just as well
                os.write(self.PIPE[1], b".")

    def _converse(self, connection: Downstream) -> bool:
        """False if the connection is to be closed."""
        connection.shake_hands()
        while connection.has_request(
            _LINGER_SECONDS if self._has_threads_to_spare else _BRIEF_LINGER_SECONDS
        ):
            if not self._answer(connection):
                return False
            if self._lacks_threads:
                break
        return True

    def _answer(self, connection: Downstream) -> bool:
        """False if this reply was the connection's last."""
        requests = connection.requests
        try:
            requests.read_head()
        except Refusal as refusal:
            connection.reply(refusal.reply(), is_last=True)
            return False
        started = time.perf_counter()
        kind, reply = self._application.answer(connection)
        seconds = time.perf_counter() - started
        # When full, busy clients too must take turns with newcomers.
        is_last = not (self.alive and requests.may_go_on) or self._is_full or connection.is_cut_off
        try:
            connection.reply(reply, is_last)
        finally:
            self._application.count(kind, reply.status, seconds)
        if not connection.is_cut_off:
            requests.finish()
        return not is_last

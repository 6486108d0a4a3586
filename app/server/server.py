"""Runs the gateway under gunicorn. All that workers can share is made before they fork."""

import fcntl
import gc
import ipaddress
import logging
import os
import shutil
import socket
import ssl
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gunicorn.app.base import BaseApplication

from classmark.engine.errors import ClassmarkError
from classmark.http.context import Gateway, log
from classmark.http.metrics import Metrics
from classmark.http.upstream import Upstream
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.cluster.access import Access
from classmark.mappings.cluster.connection import cluster_tls, connect, tls_context
from classmark.retrieval.routing.planner import Planner
from classmark.server.application import Application
from classmark.server.limits import Limits, claim_limits
from classmark.server.origins import OriginGuard
from classmark.server.recalibration import Recalibration
from classmark.server.warming import compile_kernels, load_kernels
from classmark.server.worker import ConnectionWorker

_PREFIX = "classmark-gateway-"
_LOCK = "gateway.lock"

GRACE_SECONDS = 30
CATALOG_SECONDS = 10


@contextmanager
def scratch_directory() -> Iterator[Path]:
    """Workers inherit its lock, which thus lasts as long as any of the gateway's processes."""
    directory, master = Path(tempfile.mkdtemp(prefix=_PREFIX)), os.getpid()
    try:
        with (directory / "new.lock").open("w") as lock:
            with suppress(OSError):  # where there are no locks it gets no such name, and nobody removes it
                fcntl.flock(lock, fcntl.LOCK_EX)
                Path(lock.name).rename(directory / _LOCK)  # only now, or it could be taken for abandoned
            for other in set(directory.parent.glob(f"{_PREFIX}*")) - {directory}:
                _remove_if_abandoned(other)
            yield directory
    finally:
        if os.getpid() == master:  # workers too leave through here
            shutil.rmtree(directory, ignore_errors=True)


def _remove_if_abandoned(directory: Path) -> None:
    with suppress(OSError):  # it has no lock, or its lock is held
        if not directory.is_symlink() and directory.stat().st_uid == os.geteuid():
            with (directory / _LOCK).open("r+") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(directory)


@dataclass(frozen=True)
class Settings:
    host: str
    port: int
    workers: int
    max_body: int
    allowed_origins: tuple[str, ...] = ()
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None


def serve(access: Access, settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT. The cluster need not be up yet."""
    upstream = Upstream(access.url, cluster_tls(access, identified=False))
    options = _gunicorn_options(settings, claim_limits())
    listener = _bind(settings)
    guard = OriginGuard(
        settings.allowed_origins, loopback=ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    )
    _adjust_process()
    with scratch_directory() as directory:
        catalog = Catalog(connect(access, timeout=CATALOG_SECONDS), directory, log=log)
        planner = Planner(catalog, Recalibration(catalog.client, access, log).notice, directory)
        gateway = Gateway(upstream, planner, Metrics(directory), settings.max_body)
        with connect(access, timeout=CATALOG_SECONDS) as client:  # closed, or workers would share its sockets
            load_kernels(gateway, Catalog(client, directory, log=log))
        options["post_worker_init"] = lambda _worker: compile_kernels(gateway, directory)
        app = Application(gateway, guard)
        gc.freeze()  # the collector would touch, and so copy into each worker, every object made so far
        _Server(app, {**options, "bind": f"fd://{listener.detach()}"}).run()


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Application, options: dict[str, Any]) -> None:
        self._app = app
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Application:
        return self._app


def _gunicorn_options(settings: Settings, limits: Limits) -> dict[str, Any]:
    def announce(server: Any) -> None:
        log.info("%s", limits)
        log.info("The console is at %s/_classmark/", server.LISTENERS[0])

    options = {
        "workers": settings.workers,
        "worker_class": ConnectionWorker,
        "worker_connections": limits.connections,
        "threads": limits.threads,
        "graceful_timeout": GRACE_SECONDS,
        "timeout": 120,
        "control_socket_disable": True,
        "proc_name": "classmark",
        "when_ready": announce,
    }
    if tls := _own_tls(settings):
        options |= {"certfile": str(settings.tls_cert), "ssl_context": lambda _config, _default: tls}
    return options


def _bind(settings: Settings) -> socket.socket:
    """Takes the port at once, to fail early. gunicorn listens on it only once the kernels are loaded."""
    listener = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
    try:
        listener.bind((settings.host, settings.port))
        return listener
    except OSError as error:
        listener.close()
        cause = f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}."
        raise ClassmarkError(f"{cause} Choose another --port or --host.") from None


def _own_tls(settings: Settings) -> ssl.SSLContext | None:
    if settings.tls_cert is None:
        if settings.tls_key or settings.tls_client_ca:
            raise ClassmarkError(
                "--tls-key and --tls-client-ca need the gateway's certificate: add --tls-cert."
            )
        return None
    context = tls_context(
        ssl.Purpose.CLIENT_AUTH, settings.tls_client_ca, settings.tls_cert, settings.tls_key
    )
    context.verify_mode = ssl.CERT_REQUIRED if settings.tls_client_ca else ssl.CERT_NONE
    return context


def _adjust_process() -> None:
    sys.setswitchinterval(0.0005)  # or a search waits 5 ms for a bulk's thread after each system call
    logging.getLogger("opensearch").setLevel(logging.ERROR)  # it logs a traceback for each failed request

"""Gets a gateway's kernels ready: before it listens if they are cached, and otherwise while it serves."""

import fcntl
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
from numba.core.event import Event, Listener, install_listener

from classmark.engine.errors import ClassmarkError
from classmark.engine.fitted.classifier import Fitted
from classmark.engine.fitted.reading import Scales
from classmark.engine.fitted.vectors import Gathered
from classmark.engine.taxonomy import Taxonomy
from classmark.http.context import Gateway, log
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.document.stored import Annotator
from classmark.model.model import Model
from classmark.retrieval.routing.planner import warm_up_routing

_MOST_MODELS = 8


class _NotCached(BaseException):
    """No `Exception`, which numba would take for a fault in the kernel."""


class _RefuseToCompile(Listener):  # type: ignore[misc]
    def on_start(self, event: Event) -> None:
        raise _NotCached

    def on_end(self, event: Event) -> None: ...


def load_kernels(gateway: Gateway, catalog: Catalog) -> None:
    """Before the workers are forked, which then share them. It compiles nothing."""
    for is_ready, warm_up in _jobs(gateway, catalog):
        with suppress(_NotCached), install_listener("numba:compile", _RefuseToCompile()):
            warm_up()
            is_ready.set()


def compile_kernels(gateway: Gateway, directory: Path) -> None:
    """In each worker, on a thread. One compiles what was not cached, and the others then find it there."""

    def work() -> None:
        for number, (is_ready, warm_up) in enumerate(_jobs(gateway, gateway.catalog)):
            try:
                if not is_ready.is_set():
                    _in_turn(warm_up, directory / f"compiling-{number}")
            except Exception:  # requests will meet the same fault, and deal with it
                log.exception("Compiling failed")
            is_ready.set()

    if gateway.is_starting:
        log.info("Compiling. Until that is done, writes may wait and searches may run whole.")
        threading.Thread(target=work, name="classmark-compiling", daemon=True).start()


def warm_up_classifying(catalog: Catalog) -> None:
    """Run the default method, which a model attached later is likely to use, and each model attached now."""
    Annotator(_blank_model()).warm_up()
    try:
        attached = {index.binding.model for index in catalog.indices("") if index.binding}
        for model_id in islice(attached, _MOST_MODELS):
            Annotator(catalog.model(model_id)).warm_up()
    except ClassmarkError as error:  # the cluster may only be starting, like us
        log.warning("Starting all the same: %s", error)


def _in_turn(warm_up: Callable[[], None], path: Path) -> None:
    with path.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            with suppress(OSError):  # where there are no locks, each compiles for itself
                fcntl.flock(lock, fcntl.LOCK_SH)
        warm_up()


def _jobs(gateway: Gateway, catalog: Catalog) -> list[tuple[threading.Event, Callable[[], None]]]:
    return [
        (gateway.can_classify, lambda: warm_up_classifying(catalog)),
        (gateway.can_route, warm_up_routing),
    ]


def _blank_model() -> Model:
    """Made by hand, since training one would compile and import much that a gateway never uses."""
    vectors = Gathered(1, 2).vectors(np.ones(1, np.uint64), np.ones(1, np.float32), np.ones(1))
    zeros = np.zeros(2, np.float32)
    return Model(
        Fitted(Taxonomy(("a", "b"), {}, {}), vectors, zeros, zeros, Scales(1.0, 1.0, 0.0, 0.0, 1.0), [])
    )

"""Lanes share numba's cache, and would each compile the same kernels at the same time."""

import fcntl
from functools import cache
from types import SimpleNamespace

import pytest
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher

from classmark.retrieval.routing.planner import warm_up_routing
from classmark.server.warming import warm_up_classifying


@pytest.fixture(scope="session", autouse=True)
def _each_kernel_compiled_once(tmp_path_factory, worker_id):
    """A lane waits for a kernel that another is compiling, and then finds it in the cache."""
    own, unlocked = tmp_path_factory.getbasetemp(), Dispatcher.compile
    locks = (own if worker_id == "master" else own.parent) / "kernel-locks"
    locks.mkdir(exist_ok=True)

    def locked(dispatcher, signature):
        function = dispatcher.py_func
        if not dispatcher.stats.cache_path:
            return unlocked(dispatcher, signature)
        # Callers are locked before what they call, so no two lanes can wait for each other.
        path = locks / f"{function.__module__}.{function.__qualname__}"
        with global_compiler_lock, path.open("w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            return unlocked(dispatcher, signature)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Dispatcher, "compile", locked)
        yield


@cache
def compile_for_gateways():
    """Here, since a gateway's own process takes no locks."""
    warm_up_classifying(SimpleNamespace(indices=lambda _: []))
    warm_up_routing()

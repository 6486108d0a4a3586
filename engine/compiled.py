"""numba's decorators, set up once and with types kept."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from importlib import import_module
from inspect import unwrap
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import overload

from classmark.engine.compiler import KernelCache, KernelCompiler, StageCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# In a kernel, int() keeps a number's width and sign; this gives the int64 that indices are.
whole = cast(Callable[[Any], int], np.int64)

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Enough freedom to vectorise sums, while infinities and NaN keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,  # nothing calls a kernel through a C pointer
}


@cache
def _source_digest(folder: str) -> str:
    """Of all the code that a kernel in this folder of ours may have merged into it."""
    roots = {
        Path(root) for name in ("engine", folder) for root in import_module(f"classmark.{name}").__path__
    }
    sources = sorted(path for root in roots for path in root.rglob("*.py"))
    return f"{zlib.crc32(b''.join(map(Path.read_bytes, sources))):08x}"


@cache
def _compiled(function: Callable[..., Any], **options: bool) -> Any:
    # numba's cache watches only a kernel's own file. Its name is part of the key, and so covers the rest.
    function.__qualname__ = f"{function.__name__}_{_source_digest(function.__module__.split('.')[1])}"
    dispatcher = numba.njit(pipeline_class=KernelCompiler, **_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles for itself
        dispatcher._cache = KernelCache(function)
    return dispatcher


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    return cast(Function, _compiled(function))


def borrowing_kernel(function: Function) -> Function:
    """A kernel that makes no arrays and returns none. It is quicker to call, as it need not own any."""
    return cast(Function, _compiled(function, _nrt=False))


def _staged(function: Function, **options: bool) -> Function:
    @wraps(function)
    def stage(*arguments: Any) -> Any:
        return _compiled(function, **options)(*arguments)  # few stages are ever called from Python

    # Kernels get it as an overload, which needs no entry from Python, and is not compiled again for each
    # constant argument.
    merged = _OPTIONS | options | {"pipeline_class": StageCompiler}
    overload(stage, jit_options=merged, strict=False)(lambda *_, **__: function)
    return cast(Function, stage)


def inline(function: Function) -> Function:
    """A stage of a kernel: merged into its callers, and forbidden to allocate.

    Without allocation numba counts no references to the arrays, which would cost more than most stages do.
    """
    return _staged(function, forceinline=True, _nrt=False)


def outlined(function: Function) -> Function:
    """A large stage that LLVM may leave unmerged, so that its loops have the registers to themselves."""
    return _staged(function, forceinline=False, _nrt=False)


def allocating(function: Function) -> Function:
    """A stage that makes arrays, which only a kernel or another such stage may call."""
    return _staged(function)


def in_python(stage: Function) -> Function:
    """A stage as it was written, for numpy to run on whole arrays, or to save compiling it."""
    return cast(Function, unwrap(stage))


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """An operation written in LLVM's own terms, callable from kernels only."""
    return cast(Callable[..., Any], numba_intrinsic(definition))


def specialised(function: Function, *example: object) -> Function:
    """A kernel for arguments of just these types, which spares each call a microsecond of checking them."""
    return cast(Function, cast(Any, function).compile(tuple(map(numba.typeof, example))))

"""numba's decorators, set up once and with types kept.

The classes reach into numba's private parts, to compile a kernel sooner and to load it sooner.
"""

import gc
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding as llvm
from numba.core import config
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import overload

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
_ENTRIES = ("_ZN7cpython", "cfunc.")  # how numba names the functions that Python and C call
_FOR_KERNELS_ONLY = ("InlineClosureLikes", "NopythonRewrites")  # passes for closures and array expressions


@contextmanager
def collector_paused() -> Iterator[None]:
    """Compiling makes millions of objects that stay, which the collector would search in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """A function's code. If only other compiled code can call it, it is a part, and is finished with that.

    numba would optimise a part and make machine code of it, and do both again for each caller up the chain.
    """

    _is_part = False

    def finalize(self) -> None:
        self._is_part = not any(it.name.startswith(_ENTRIES) for it in self._final_module.functions)
        super().finalize()

    @property
    def codegen(self) -> Any:
        """A part has no memory yet in which to note its environment. `_KernelCompiler` does that later."""
        return SimpleNamespace(set_env=lambda *_: None) if self._is_part else self._codegen

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                self._run(llvm.PassBuilder.getFunctionPassManager, 1, function)

    def _optimize_final_module(self) -> None:
        if not self._is_part:
            self._run(llvm.PassBuilder.getModulePassManager, min(config.OPT, 2), self._final_module)

    def _run(self, passes_of: Any, level: int, code: Any) -> None:
        """Our loops are short. Unrolled, they take longer to compile and longer to run."""
        tuning = llvm.create_pipeline_tuning_options(level)
        tuning.loop_vectorization, tuning.loop_unrolling, tuning.loop_interleaving = True, False, False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes = passes_of(builder)
        passes.add_refprune_pass()
        passes.run(code, builder)

    def _finalize_final_module(self) -> None:
        if self._is_part:
            self._finalized = True
        else:
            super()._finalize_final_module()


class _KernelCompiler(Compiler):  # type: ignore[misc]
    """While it runs, which is under numba's lock, all that is compiled goes into a `_Library`."""

    @collector_paused()
    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        usual, codegen._library_class = codegen._library_class, _Library
        try:
            compiled = super().compile_extra(function)
        finally:
            codegen._library_class = usual
        for environment in compiled._find_referenced_environments():
            codegen.set_env(environment.env_name, environment)
        return compiled


class _StageCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [it for it in pipeline.passes if it[0].__name__ not in _FOR_KERNELS_ONLY]
        return [pipeline]


class _KernelCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Machine code needs numba's runtime, but not the many modules, and scipy, that compiling does."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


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
    function.__qualname__ += f"_{_source_digest(function.__module__.split('.')[1])}"
    dispatcher = numba.njit(pipeline_class=_KernelCompiler, **_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles for itself
        dispatcher._cache = _KernelCache(function)
    return dispatcher


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    return cast(Function, _compiled(function))


def _staged(function: Function, **options: bool) -> Function:
    @wraps(function)
    def stage(*arguments: Any) -> Any:
        return _compiled(function, **options)(*arguments)  # few stages are ever called from Python

    # Kernels get it as an overload, which needs no entry from Python, and is not compiled again for each
    # constant argument.
    merged = _OPTIONS | options | {"pipeline_class": _StageCompiler}
    overload(stage, jit_options=merged, strict=False)(lambda *_, **__: function)
    return cast(Function, stage)


def inline(function: Function) -> Function:
    """A stage of a kernel: merged into its callers, and forbidden to allocate.

    Without allocation numba counts no references to the arrays, which would cost more than most stages do.
    """
    return _staged(function, forceinline=True, _nrt=False)


def outlined(function: Function) -> Function:
    """A large stage that is called, not merged, so that its loops have the registers to themselves."""
    return _staged(function, forceinline=False, _nrt=False)


def allocating(function: Function) -> Function:
    """A stage that makes arrays, which only a kernel or another such stage may call."""
    return _staged(function)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """An operation written in LLVM's own terms, callable from kernels only."""
    return cast(Callable[..., Any], numba_intrinsic(definition))


def specialised(function: Function, *example: object) -> Function:
    """A kernel for arguments of just these types, which spares each call a microsecond of checking them."""
    return cast(Function, cast(Any, function).compile(tuple(map(numba.typeof, example))))

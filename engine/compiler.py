"""numba's compiler and cache, changed through their private parts to compile and load a kernel sooner."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba.core import config
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys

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
        """A part has no memory yet in which to note its environment. `KernelCompiler` does that later."""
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


class KernelCompiler(Compiler):  # type: ignore[misc]
    """While it runs, which is under numba's lock, all that is compiled goes into a `_Library`."""

    @collector_paused()
    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        usual, codegen._library_class = codegen._library_class, _Library
        try:
            compiled = super().compile_extra(function)
        finally:
            codegen._library_class = usual
        if compiled.library._is_part and not self.state.flags.no_cpython_wrapper:
            raise RuntimeError("this version of numba names a kernel's entry in an unknown way")
        for environment in compiled._find_referenced_environments():
            codegen.set_env(environment.env_name, environment)
        return compiled


class StageCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [it for it in pipeline.passes if it[0].__name__ not in _FOR_KERNELS_ONLY]
        return [pipeline]


class KernelCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Machine code needs numba's runtime, but not the many modules, and scipy, that compiling does."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

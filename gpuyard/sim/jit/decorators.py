"""The decorators that compile the engine. Under `NUMBA_DISABLE_JIT=1` they leave it as Python."""

import contextlib
import functools
import gc
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import numba
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from gpuyard.sim.jit.cache import MachineCodeCache
from gpuyard.sim.jit.interpreter import interpreted
from gpuyard.sim.jit.linker import EntryCompiler, KernelCompiler

F = TypeVar("F", bound=Callable[..., Any])

# Kernels never allocate, so they can do without reference counting. The last two are stated
# because a callee would otherwise inherit them from its caller.
OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
    "forceinline": False,
    "fastmath": False,
}


class _Entry(CPUDispatcher):
    compiler, options = EntryCompiler, OPTIONS

    @functools.cached_property
    def _as_kernel(self) -> Any:
        return kernel(self.py_func)

    @property
    def _numba_type_(self) -> Any:
        """Compiled code calls it as a kernel, so it gets machine code only if Python calls it."""
        return self._as_kernel._numba_type_

    def compile(self, signature: Any) -> Any:
        """At its usual rate, collecting garbage would take a tenth of the time."""
        with global_compiler_lock:
            thresholds = gc.get_threshold()
            gc.set_threshold(100_000, *thresholds[1:])
            try:
                return super().compile(signature)
            finally:
                gc.set_threshold(*thresholds)


class _Kernel(CPUDispatcher):
    compiler, options = KernelCompiler, OPTIONS | {"no_cpython_wrapper": True}

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        return super().get_call_template(tuple(map(_widest, arguments)), keywords)

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError(
            f"{self.py_func.__qualname__} is a kernel, which only compiled code can call. Call it "
            "from an @entry function, or set NUMBA_DISABLE_JIT=1 to run the engine as Python."
        )


def _widest(argument: Any) -> Any:
    """Numba would compile a callee anew for every constant and width of integer passed to it."""
    if isinstance(argument, types.BaseAnonymousTuple):
        return types.Tuple([_widest(member) for member in argument])
    return types.int64 if isinstance(argument, types.Integer) else types.unliteral(argument)


def _compile(kind: type[_Entry | _Kernel], function: F, **options: Any) -> F:
    if numba.config.DISABLE_JIT:
        return function if kind is _Kernel else interpreted(function)
    compiled: Any = kind(function, {}, kind.options | options, kind.compiler)
    with contextlib.suppress(RuntimeError):  # nowhere is writable: compile on every run
        compiled._cache = MachineCodeCache(compiled)
    return compiled


def kernel(function: F) -> F:
    """Compile a function that only other compiled functions call. Python's calls raise."""
    return _compile(_Kernel, function)


def inline(function: F) -> F:
    """Compile a kernel so small and so hot that a call would cost more than its work."""
    return _compile(_Kernel, function, forceinline=True)


def entry(function: F) -> F:
    """Compile a function that Python calls."""
    return _compile(_Entry, function)


def numeric(function: F) -> F:
    """Compile a kernel whose sums may be reordered, which lets them use vector instructions."""
    return _compile(_Kernel, function, fastmath=True)

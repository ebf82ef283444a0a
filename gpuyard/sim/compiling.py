"""The decorators that compile the engine, and keep its machine code on disk."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba import types
from numba.core.caching import FunctionCache

from gpuyard.sim.linking import PartCompiler

F = TypeVar("F", bound=Callable[..., Any])

ENGINE = Path(__file__).parent
# The folders with compiled code, each of which may call those before it.
LAYERS = ("sim", "baselines", "envs", "policies", "eval", "training", "export")
CONSTANTS = ("records", "feature_names", "options", "linking")  # shape kernels, and have none
PART = {"no_cpython_wrapper": True, "pipeline_class": PartCompiler}


@functools.cache
def _sources_hash(layer: str) -> str:
    """Numba notices a change to a function's own file only, not to those of what it calls."""
    below = _sources_hash(LAYERS[LAYERS.index(layer) - 1]) if layer != LAYERS[0] else ""
    digest = hashlib.sha256(f"{below}{numba.config.BOUNDSCHECK}".encode())
    for path in sorted((ENGINE.parent / layer).rglob("*.py")):
        source = path.read_bytes()
        if b"sim.compiling import" in source or b"import numba" in source or path.stem in CONSTANTS:
            digest.update(source)
    return digest.hexdigest()


class _Cache(FunctionCache):
    def _index_key(self, signature: Any, codegen: Any) -> Any:
        layer = self._py_func.__module__.split(".")[1]
        return (*super()._index_key(signature, codegen), _sources_hash(layer))


def _widest(argument: Any) -> Any:
    """Numba would compile a callee anew for every constant and width of integer passed to it."""
    if isinstance(argument, types.BaseAnonymousTuple):
        return types.Tuple([_widest(member) for member in argument])
    return types.int64 if isinstance(argument, types.Integer) else types.unliteral(argument)


def _compile(function: F, **options: Any) -> F:
    options = {"forceinline": False, "fastmath": False} | options  # or callees would inherit them
    # Kernels never allocate, so they can do without reference counting.
    compiled = numba.njit(
        function, _nrt=False, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template(tuple(map(_widest, args)), kws)
    with contextlib.suppress(RuntimeError):  # nowhere is writable: compile on every run
        compiled._cache = _Cache(function)
    return compiled


def kernel(function: F) -> F:
    """Compile a function that only other compiled functions call. Python must not call it."""
    return _compile(function, **PART)


def inline(function: F) -> F:
    """Compile a kernel so small and so hot that a call would cost more than its work."""
    return _compile(function, **PART, forceinline=True)


def entry(function: F) -> F:
    """Compile a function that Python calls."""
    return _compile(function)


def numeric(function: F) -> F:
    """Compile a kernel whose sums may be reordered, which lets them use vector instructions."""
    return _compile(function, **PART, fastmath=True)

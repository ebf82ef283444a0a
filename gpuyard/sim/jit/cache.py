"""Machine code on disk, in files that are named by a hash of all that went into them."""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba import types
from numba.core import serialize
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher

from gpuyard.sim.jit.fingerprint import fingerprint

# Kernels reach the state's tables through a pointer, so no signature shows their layout.
table_layouts: list[str] = []


class MachineCodeCache(FunctionCache):
    """Beside the sources, or in `NUMBA_CACHE_DIR`, which several checkouts can then share."""

    def __init__(self, function: Dispatcher) -> None:
        super().__init__(function.py_func)
        self._function = function
        shared = numba.config.CACHE_DIR
        folder = Path(shared, "gpuyard") if shared else Path(self.cache_path)
        self._cache_file = _Files(folder, function.py_func.__name__)

    def _index_key(self, signature: Any, codegen: Any) -> str:
        facts = [_toolchain(), codegen.magic_tuple(), table_layouts, fingerprint(self._function)]
        facts += [_describe_type(argument) for argument in signature]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


class _Files:
    """What Numba's cache asks of its storage. Only this process's own compiler writes here."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def load(self, key: str) -> Any:
        """None where the file is missing or damaged, so that it is compiled again."""
        with contextlib.suppress(OSError):
            content = self._path(key).read_bytes()
            if content[:32] == hashlib.sha256(content[32:]).digest():
                return pickle.loads(content[32:])
        return None

    def save(self, key: str, data: Any) -> None:
        content, draft = serialize.dumps(data), self._path(f"{key}.{os.getpid()}")
        with contextlib.suppress(OSError):  # a full disk costs only the next compile
            self._folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(self._path(key))

    def _path(self, key: str) -> Path:
        return self._folder / f"{self._name}-{key}.nbc"


def _describe_type(kind: Any) -> Any:
    """Numba's name for a named tuple has neither its fields' names nor its module."""
    if isinstance(kind, types.BaseNamedTuple):
        return kind.instance_class.__module__, kind.fields, [*map(_describe_type, kind)], str(kind)
    return str(kind)


@functools.cache
def _toolchain() -> list[Any]:
    """The compiler, with this package's additions to it."""
    additions = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    versions = [module.__version__ for module in (numba, llvmlite, np)]
    digest = hashlib.sha256(b"".join(additions)).hexdigest()
    return [sys.version_info[:2], versions, numba.config.BOUNDSCHECK, digest]

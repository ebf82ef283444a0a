"""A forked process has none of its parent's threads, and would wait for Polars' for ever."""

import contextlib
import os
import re
from pathlib import Path

from gpuyard.errors import InputError

THREADS = Path("/proc/self/task")  # only on Linux are workers forked by default
_forked_from: dict[int, bool] = {}  # a process that has forked, and whether Polars had threads


def _note_threads() -> None:
    with contextlib.suppress(OSError):
        names = [(thread / "comm").read_text() for thread in THREADS.iterdir()]
        _forked_from[os.getpid()] = any(
            re.match(r"polars-\d|async-executor", name) for name in names
        )


def would_hang() -> bool:
    return any(had for parent, had in _forked_from.items() if parent != os.getpid())


def refuse_to_hang() -> None:
    if would_hang():
        raise InputError(
            "this worker was forked from a process that had used Polars, and would hang. Start "
            'workers with spawn or forkserver, as in vector_kwargs={"context": "spawn"}, or leave '
            "out vectorization_mode for the native batch, which is faster"
        )


if THREADS.exists():
    os.register_at_fork(before=_note_threads)

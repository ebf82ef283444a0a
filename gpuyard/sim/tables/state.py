"""The state of one run: NumPy tables that kernels reach through a single pointer."""

import itertools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from gpuyard.sim.jit import state_type
from gpuyard.sim.tables.records import TABLES

CACHE_LINE = 64
LEAST_LOG_SLACK = 10_000
OFFSETS = {name: 2 * index for index, name in enumerate(TABLES)}  # in the directory
# No kernel writes to these, so forks share them. Any other table is copied.
CONSTANT = ("links", "changes", "outages", "resizes", "limit_links")
_numbers = itertools.count(1)  # that tell the states of one process apart


class State:
    """Owns the tables in `records.TABLES`, each an attribute. `world` is the row of `worlds`.

    `cache` is for what Python works out once about a run's jobs. Exact forks share it.
    """

    def __init__(self, tables: dict[str, np.ndarray]) -> None:
        self._directory = np.zeros(2 * len(TABLES), np.int64)
        self.address: int = self._directory.ctypes.data
        for name in TABLES:
            self.attach(name, tables[name])
        self.world: Any = self.worlds[0]
        self.cache: dict[str, Any] = {}
        self.number = next(_numbers)

    def fork(
        self, log_end: int | None = None, spare: Self | None = None, /, **tables: np.ndarray | int
    ) -> Self:
        """A copy that goes on by itself. Its log begins where the usage window does.

        `tables` replace some of its own: an array is copied, and a length is left to be filled.
        With `log_end`, the log's entries from that one on are left out. It takes over the memory
        of a `spare` fork, which must not be used again.
        """
        log = self.log[: self.world["log_count"]][self.world["log_expired"] : log_end]
        sources = {name: vars(self)[name] for name in TABLES if name not in CONSTANT}
        fork = self._with_copies(
            sources | {"log": 2 * len(log) + self._log_slack()} | tables, spare
        )
        _bytes(fork.log[: len(log)])[:] = _bytes(log)
        fork.world["log_expired"], fork.world["log_count"] = 0, len(log)
        fork.cache = {} if tables else self.cache
        return fork

    def _log_slack(self) -> int:
        return max(LEAST_LOG_SLACK, 2 * int(self.world["log_margin"]))

    def _with_copies(self, sources: Mapping[str, np.ndarray | int], spare: Self | None) -> Self:
        """In one block, which the allocator hands out again. Fresh pages cost more than a copy."""
        lengths = {name: n if isinstance(n, int) else len(n) for name, n in sources.items()}
        sizes = [length * TABLES[name].itemsize for name, length in lengths.items()]
        needed = sum(sizes) + CACHE_LINE * (len(sizes) + 1)
        if spare is None or len(block := spare._block) < needed:
            block = np.empty(needed + needed // 4 * (spare is not None), np.uint8)
        fork, start = object.__new__(type(self)), block.ctypes.data
        vars(fork).update(vars(self), _block=block, number=next(_numbers))
        directory, at = self._directory.tolist(), -start % CACHE_LINE
        for (name, length), size in zip(lengths.items(), sizes, strict=True):
            vars(fork)[name] = np.ndarray(length, TABLES[name], block, at)
            if size and not isinstance(source := sources[name], int):
                block[at : at + size] = _bytes(source)
            directory[OFFSETS[name] : OFFSETS[name] + 2] = start + at, length
            at += size + -size % CACHE_LINE
        fork._directory = np.array(directory, np.int64)
        fork.address, fork.world = fork._directory.ctypes.data, fork.worlds[0]
        return fork

    def __getattr__(self, name: str) -> Any:
        """Tells the type checker that the tables are attributes."""
        raise AttributeError(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return State, ({name: getattr(self, name) for name in TABLES},)

    def grow_log(self) -> None:
        """Kernels cannot allocate, so they stop when the log is nearly full, for this."""
        margins = 2 if self.world["guards"] else 1
        if self.world["log_count"] + margins * self.world["log_margin"] > len(self.log):
            self.attach("log", np.concatenate([self.log, np.zeros_like(self.log)]))

    def attach(self, name: str, table: np.ndarray) -> None:
        """Keep a copy that starts on a cache line, as the layout of the records assumes."""
        raw = np.empty(table.nbytes + CACHE_LINE, np.uint8)
        raw = raw[-raw.ctypes.data % CACHE_LINE :][: table.nbytes]
        raw[:] = _bytes(table)
        table = raw.view(TABLES[name])
        setattr(self, name, table)
        self._directory[OFFSETS[name] : OFFSETS[name] + 2] = table.ctypes.data, len(table)


def _bytes(table: np.ndarray) -> np.ndarray:
    """NumPy would copy records field by field."""
    return table.view(np.uint8)


state_type.register_state(State, TABLES)
state_at = state_type.state_at

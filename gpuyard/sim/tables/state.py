"""The state of one run: NumPy tables that kernels reach through a single pointer."""

from typing import Any

import numpy as np

from gpuyard.sim.jit import state_type
from gpuyard.sim.tables.records import TABLES

CACHE_LINE = 64
OFFSETS = {name: 2 * index for index, name in enumerate(TABLES)}  # in the directory


class State:
    """Owns the tables in `records.TABLES`, each an attribute. `world` is the row of `worlds`."""

    def __init__(self, tables: dict[str, np.ndarray]) -> None:
        self._directory = np.zeros(2 * len(TABLES), np.int64)
        self.address: int = self._directory.ctypes.data
        for name in TABLES:
            self.attach(name, tables[name])
        self.world: Any = self.worlds[0]

    def __getattr__(self, name: str) -> Any:
        """Tells the type checker that the tables are attributes."""
        raise AttributeError(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return State, ({name: getattr(self, name) for name in TABLES},)

    def grow_log(self) -> None:
        """Kernels cannot allocate, so they stop when the log is nearly full, for this."""
        if self.world["log_count"] + self.world["log_margin"] > len(self.log):
            self.attach("log", np.concatenate([self.log, np.zeros_like(self.log)]))

    def attach(self, name: str, table: np.ndarray) -> None:
        """Keep a copy that starts on a cache line, as the layout of the records assumes."""
        raw = np.empty(table.nbytes + CACHE_LINE, np.uint8)
        raw = raw[-raw.ctypes.data % CACHE_LINE :][: table.nbytes]
        raw[:] = table.view(np.uint8)
        table = raw.view(TABLES[name])
        setattr(self, name, table)
        self._directory[OFFSETS[name] : OFFSETS[name] + 2] = table.ctypes.data, len(table)


state_type.register_state(State, TABLES)
state_at = state_type.state_at

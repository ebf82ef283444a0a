"""A host's fragmentation: its free GPUs x the chance that a job like those so far does not fit."""

from typing import Any

from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.state import State


@kernel
def growth(s: State, host: Any, free: int, taken: int) -> float:
    """How much it grows, as a fraction of the host, if `taken` of its `free` GPUs go to a job."""
    return (_fragmentation(s, host, free - taken) - _fragmentation(s, host, free)) / host.gpus


@kernel
def _fragmentation(s: State, host: Any, free: int) -> float:
    """A gang needs the whole host."""
    if free == host.gpus:
        return 0.0
    fitting = 0
    for size in range(1, min(free // s.world.unit + 1, len(s.sizes))):
        fitting += s.sizes[size]
    return free * (1 - fitting / max(1, s.sizes[0]))

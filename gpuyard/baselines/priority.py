"""`priority`: the highest priority first, whatever the team, evicting the lowest."""

from gpuyard.scenarios.jobs import MAX_PRIORITY
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.records import NONE
from gpuyard.sim.tables.state import State


@kernel
def key(s: State, j: int) -> tuple[float, float]:
    return float(-s.jobs[j].priority), 0.0


@kernel
def eviction_order(s: State, j: int, victim: int) -> int:
    theirs = s.jobs[victim].priority
    return theirs + MAX_PRIORITY if theirs < s.jobs[j].priority else NONE

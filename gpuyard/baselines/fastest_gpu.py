"""`fastest-gpu`, after Gavel: the least served team first, on the GPUs that suit the job best."""

from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.hosts import need_of
from gpuyard.sim.tables.state import State


@kernel
def key(s: State, j: int) -> tuple[float, float]:
    job = s.jobs[j]
    return float(s.branches[job.team].rank), float(-job.priority)


@kernel
def aversion(s: State, j: int, p: int) -> float:
    """Speed comes before sparing unallocated jobs, and before a tight fit."""
    return -need_of(s, s.jobs[j].group, p).speed

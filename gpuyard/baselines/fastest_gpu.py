"""`fastest-gpu`, after Gavel: the least served team first, on the GPUs that suit the job best."""

from typing import Any

from gpuyard.baselines.core.declaration import (
    EVICTS_ALL,
    OrderedBaseline,
    OrderedSettings,
)
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.hosts import need_of
from gpuyard.sim.tables.state import State


class FastestSettings(OrderedSettings):
    hold: bool = True
    evicts = EVICTS_ALL
    by_age = True


@kernel
def sort_key(s: State, o: Any, j: int) -> tuple[float, float]:
    job = s.jobs[j]
    return float(s.branches[job.team].rank), float(-job.priority)


@kernel
def pool_key(s: State, o: Any, j: int, p: int) -> float:
    """Speed comes before sparing unallocated jobs, and before a tight fit."""
    return -need_of(s, s.jobs[j].group, p).speed


BASELINE = OrderedBaseline(
    name="fastest-gpu",
    description="by fair share's ranks, on the GPUs where the job runs fastest",
    settings=FastestSettings,
    sort_key=sort_key,
    pool_key=pool_key,
)

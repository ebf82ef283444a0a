"""`tiresias`: the least attained service, in GPUs x seconds, first."""

from typing import Any

from gpuyard.baselines.core.declaration import (
    EVICTS_LISTED,
    OrderedBaseline,
    OrderedSettings,
    Weight,
)
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.records import NEVER, NONE, WAITING
from gpuyard.sim.tables.state import State


class TiresiasSettings(OrderedSettings):
    first_threshold: Weight = 3250
    second_threshold: Weight = 7200
    discrete: bool = True
    evicts = EVICTS_LISTED


@kernel
def level(s: State, o: Any, j: int) -> int:
    """Its attained service, or in the discrete form the number of its queue."""
    job = s.jobs[j]
    running = 0 if job.status == WAITING else max(0, s.world.now - job.start)
    service = round(job.exact_gpus * (job.worked + running))
    if o.discrete:
        return int(service >= o.first_threshold) + int(service >= o.second_threshold)
    return service


@kernel
def sort_key(s: State, o: Any, j: int) -> tuple[float, float]:
    return float(level(s, o, j)), 0.0


@kernel
def least_key(s: State, o: Any, bundle: Any) -> tuple[float, float]:
    return 0.0, 0.0


@kernel
def first_in_group(s: State, o: Any, g: int) -> int:
    best = j = s.groups[g].head
    while j != NONE and level(s, o, best) > 0:
        best = j if level(s, o, j) < level(s, o, best) else best
        j = s.jobs[j].next
    return best


@kernel
def eviction_order(s: State, o: Any, j: int, victim: int) -> int:
    ours, theirs = level(s, o, j), level(s, o, victim)
    passes = ours < theirs or (ours == theirs and j < victim and not o.discrete)
    return NEVER - theirs if passes else NONE


BASELINE = OrderedBaseline(
    name="tiresias",
    description="the job that has had the least GPU time first",
    settings=TiresiasSettings,
    sort_key=sort_key,
    least_key=least_key,
    first_in_group=first_in_group,
    eviction_order=eviction_order,
)

"""`utilization-aware`: inference first, then whatever fills the most GPUs and memory and is soonest
out of the way, on the smallest GPUs that it fits."""

import math
from typing import Any

from gpuyard.baselines.core.declaration import OrderedBaseline, OrderedSettings, Weight
from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.hosts import need_of
from gpuyard.sim.tables.queues import shortest
from gpuyard.sim.tables.state import State

UNKNOWN_ESTIMATE = 2 * HOUR


class UtilizationSettings(OrderedSettings):
    size_weight: Weight = 1
    memory_weight: Weight = 0.5
    runtime_weight: Weight = 1


@kernel
def sort_key(s: State, o: Any, j: int) -> tuple[float, float]:
    job, group = s.jobs[j], s.groups[s.jobs[j].group]
    score = _score(o, group.size, group.gpu_memory, job.estimate or UNKNOWN_ESTIMATE)
    return 0.0 if len(s.terms) > 0 and s.terms[j].inference else 1.0, -score


@kernel
def least_key(s: State, o: Any, bundle: Any) -> tuple[float, float]:
    seconds = min(s.jobs[bundle.shortest].estimate or math.inf, UNKNOWN_ESTIMATE)
    score = _score(o, s.groups[bundle.first].size, bundle.most_gpu_memory, seconds)
    return 0.0 if bundle.has_inference else 1.0, -score


@kernel
def _score(o: Any, size: float, gpu_memory: float, seconds: float) -> float:
    return (
        o.size_weight * size
        + o.memory_weight * math.log2(1 + gpu_memory / 10)
        - o.runtime_weight * math.log2(seconds)
    )


@kernel
def pool_key(s: State, o: Any, j: int, p: int) -> float:
    group = s.jobs[j].group
    return need_of(s, group, p).gpu_memory * (s.groups[group].gpu_memory > 0)


@kernel
def first_in_group(s: State, o: Any, g: int) -> int:
    return shortest(s, g)


BASELINE = OrderedBaseline(
    name="utilization-aware",
    description="large, short and memory-hungry jobs first",
    settings=UtilizationSettings,
    sort_key=sort_key,
    least_key=least_key,
    first_in_group=first_in_group,
    pool_key=pool_key,
)

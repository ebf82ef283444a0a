"""`utilization-aware`: inference first, then whatever fills the most GPUs and memory and is soonest
out of the way, on the smallest GPUs that it fits."""

import math
from typing import Any

from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.hosts import need_of
from gpuyard.sim.tables.state import State

UNKNOWN_ESTIMATE = 2 * HOUR


@kernel
def key(s: State, o: Any, j: int) -> tuple[float, float]:
    job, group = s.jobs[j], s.groups[s.jobs[j].group]
    score = (
        o.size_weight * group.size
        + o.memory_weight * math.log2(1 + group.gpu_memory / 10)
        - o.runtime_weight * math.log2(job.estimate or UNKNOWN_ESTIMATE)
    )
    return 0.0 if len(s.terms) > 0 and s.terms[j].inference else 1.0, -score


@kernel
def aversion(s: State, j: int, p: int) -> float:
    group = s.jobs[j].group
    return need_of(s, group, p).gpu_memory * (s.groups[group].gpu_memory > 0)

"""`sjf`: the shortest estimate first. Jobs with none come last, by age."""

import math

from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.state import State


@kernel
def key(s: State, j: int) -> tuple[float, float]:
    return s.jobs[j].estimate or math.inf, 0.0

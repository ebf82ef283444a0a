"""`sjf`: the shortest estimate first. Jobs with none come last, by age."""

import math
from typing import Any

from gpuyard.baselines.core.declaration import (
    OrderedBaseline,
)
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.queues import shortest
from gpuyard.sim.tables.state import State


@kernel
def sort_key(s: State, o: Any, j: int) -> tuple[float, float]:
    return s.jobs[j].estimate or math.inf, 0.0


@kernel
def first_in_group(s: State, o: Any, g: int) -> int:
    return shortest(s, g)


@kernel
def least_key(s: State, o: Any, bundle: Any) -> tuple[float, float]:
    return sort_key(s, o, bundle.shortest)


BASELINE = OrderedBaseline(
    name="sjf",
    description="the shortest estimate first, passing over what does not fit",
    sort_key=sort_key,
    least_key=least_key,
    first_in_group=first_in_group,
)

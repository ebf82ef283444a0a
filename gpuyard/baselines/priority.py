"""`priority`: the highest priority first, whatever the team, evicting the lowest."""

from typing import Any

from gpuyard.baselines.core.declaration import (
    EVICTS_LISTED,
    OrderedBaseline,
    OrderedSettings,
)
from gpuyard.scenarios.jobs import MAX_PRIORITY
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.records import NONE
from gpuyard.sim.tables.state import State


class PrioritySettings(OrderedSettings):
    hold: bool = True
    evicts = EVICTS_LISTED
    prunes_backfill = by_age = victims_by_family = True


@kernel
def sort_key(s: State, o: Any, j: int) -> tuple[float, float]:
    return float(-s.jobs[j].priority), 0.0


@kernel
def eviction_order(s: State, o: Any, j: int, victim: int) -> int:
    theirs = s.jobs[victim].priority
    return theirs + MAX_PRIORITY if theirs < s.jobs[j].priority else NONE


BASELINE = OrderedBaseline(
    name="priority",
    description="the highest priority first, evicting lower ones",
    settings=PrioritySettings,
    sort_key=sort_key,
    eviction_order=eviction_order,
)

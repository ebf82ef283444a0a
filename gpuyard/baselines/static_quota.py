"""`static-quota`: a team has its share of the GPUs to itself, and never more, however idle the
rest. A job that is larger than the quota runs once its team has nothing else on the cluster."""

from typing import Any

from gpuyard.baselines.core.declaration import (
    OrderedBaseline,
    OrderedSettings,
)
from gpuyard.baselines.core.fair_share_order import can_start_anywhere
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.records import NONE, UNALLOCATED
from gpuyard.sim.tables.state import State


class QuotaSettings(OrderedSettings):
    hold: bool = True
    prunes_backfill = True


@kernel
def prepare(s: State, o: Any) -> None:
    """Note each team's first job. If that is too large for the quota, it goes before all others."""
    for team in range(len(s.notes)):
        s.notes[team].order = NONE
    for index in range(s.world.active_count):
        group = s.groups[s.groups[index].active]
        first = s.notes[group.team].order
        if group.job_class != UNALLOCATED and (
            first == NONE or sort_key(s, o, group.head) < sort_key(s, o, first)
        ):
            s.notes[group.team].order = group.head


@kernel
def sort_key(s: State, o: Any, j: int) -> tuple[float, float]:
    return float(-s.jobs[j].priority), float(j)


@kernel
def admits(s: State, o: Any, j: int) -> bool:
    job = s.jobs[j]
    team, first = s.branches[job.team], s.notes[job.team].order
    quota = team.share * s.world.gpus + 1e-9
    if job.job_class == UNALLOCATED:
        used = team.placed + team.placed_unallocated
    elif first != j and s.jobs[first].gpus > quota:
        return False
    else:
        used = team.placed
    return used == 0 or used + job.gpus <= quota


@kernel
def fill(s: State, o: Any) -> int:
    """The oldest unallocated job that can start within its team's quota."""
    first = NONE
    for index in range(s.world.active_count):
        group = s.groups[s.groups[index].active]
        j = group.head if group.job_class == UNALLOCATED and group.fits else NONE
        while j != NONE and (first == NONE or j < first):
            if admits(s, o, j) and can_start_anywhere(s, j):
                first = j
            j = s.jobs[j].next
    return first


BASELINE = OrderedBaseline(
    name="static-quota",
    description="team monopolies: nobody uses more than their share",
    settings=QuotaSettings,
    sort_key=sort_key,
    prepare=prepare,
    admits=admits,
    fill=fill,
)

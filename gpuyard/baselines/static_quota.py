"""`static-quota`: a team has its share of the GPUs to itself, and never more, however idle the
rest. A job that is larger than the quota runs once its team has nothing else on the cluster."""

from typing import Any

from gpuyard.baselines.core.declaration import (
    OrderedBaseline,
    OrderedSettings,
)
from gpuyard.baselines.core.fair_share_order import can_start_anywhere
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.bounds import may_fit
from gpuyard.sim.rules.feasibility import fitting_pools
from gpuyard.sim.tables.bundles import next_bundle, waiting_family
from gpuyard.sim.tables.records import NONE, UNALLOCATED
from gpuyard.sim.tables.state import State


class QuotaSettings(OrderedSettings):
    hold: bool = True
    prunes_backfill = by_age = True


@kernel
def prepare(s: State, o: Any) -> None:
    """Note each team's first job. If that is too large for the quota, it goes before all others."""
    for team in range(len(s.notes)):
        s.notes[team].order = NONE
    for index in range(s.world.family_count):
        j = s.bundles[waiting_family(s, index)].oldest
        note = s.notes[s.jobs[j].team]
        if s.jobs[j].job_class != UNALLOCATED and (
            note.order == NONE or sort_key(s, o, j) < sort_key(s, o, note.order)
        ):
            note.order = j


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
    for index in range(s.world.family_count):
        b = waiting_family(s, index)
        while b != NONE and s.groups[s.bundles[b].first].job_class == UNALLOCATED:
            j = s.bundles[b].oldest
            if (first == NONE or j < first) and may_fit(s, s.bundles[b]):
                g = s.jobs[j].group
                first, b = _first_to_fill(s, o, g, first), s.groups[g].bundle
            b = next_bundle(s, b)
    return first


@kernel
def _first_to_fill(s: State, o: Any, g: int, first: int) -> int:
    j = s.groups[g].head if fitting_pools(s, g) else NONE
    while j != NONE and (first == NONE or j < first):
        if admits(s, o, j) and can_start_anywhere(s, j):
            return j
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

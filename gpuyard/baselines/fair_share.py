"""`fair-share`, the reference: our reading of Ai2's scheduler.

Funded jobs go by their team's rank, then priority, then age. The next move is that of the first
job in this order that has one: it starts if it can, and otherwise takes a pool's hold unless a
job ahead of it has that. Unallocated jobs fill the rest, oldest first.
"""

from typing import Any

from gpuyard.baselines.core.declaration import (
    CustomBaseline,
)
from gpuyard.baselines.core.fair_share_order import ahead, first_in_family, or_fill, pool_by_pool
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.rules.bounds import may_fit
from gpuyard.sim.rules.feasibility import refresh
from gpuyard.sim.rules.moves import Move
from gpuyard.sim.tables.bundles import waiting_family
from gpuyard.sim.tables.records import NEVER, NONE, UNALLOCATED
from gpuyard.sim.tables.state import State


@kernel
def fair_share(s: State) -> Move:
    if s.world.per_pool:
        return pool_by_pool(s, False)
    # A job that fits nowhere can only claim a hold, and only from a team that ranks no better.
    last_holder = 0
    for p in range(len(s.pools)):
        holder = s.pools[p].holder
        rank = NEVER if holder == NONE else s.branches[s.jobs[holder].team].rank
        last_holder = max(last_holder, rank)
    first, index, count = NONE, 0, s.world.family_count
    while index < count and _group_of(s, index).job_class != UNALLOCATED:
        team, own = _group_of(s, index).team, NONE
        rank = s.branches[team].rank
        in_running = first == NONE or rank <= s.branches[s.jobs[first].team].rank
        while index < count:
            group, root = _group_of(s, index), waiting_family(s, index)
            if group.team != team or group.job_class == UNALLOCATED:
                break
            if in_running and (rank <= last_holder or may_fit(s, s.bundles[root])):
                own = first_in_family(s, root, own, False, NONE)
            index += 1
        if own != NONE and (first == NONE or ahead(s, own, first, False, NONE)):
            first = own
    return or_fill(s, first, False)


@inline
def _group_of(s: State, index: int) -> Any:
    """One that stands for a family with waiting jobs."""
    return s.groups[s.bundles[waiting_family(s, index)].first]


@kernel
def next_move(s: State, o: Any) -> Move:
    refresh(s)
    return fair_share(s)


BASELINE = CustomBaseline(
    name="fair-share",
    description="the reference: our reading of Ai2's scheduler",
    next_move=next_move,
)

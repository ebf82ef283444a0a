"""`fair-share`, the reference: our reading of Ai2's scheduler.

Funded jobs go by their team's rank, then priority, then age. The next move is that of the first
job in this order that has one: it starts if it can, and otherwise takes a pool's hold unless a
job ahead of it has that. Unallocated jobs fill the rest, oldest first.
"""

from typing import Any

from gpuyard.baselines.core.declaration import (
    CustomBaseline,
)
from gpuyard.baselines.core.fair_share_order import ahead, first_with_a_move, or_fill, pool_by_pool
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.feasibility import refresh
from gpuyard.sim.rules.moves import Move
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
    first = NONE
    index, count = 0, s.world.active_count
    while index < count and s.groups[s.groups[index].active].job_class != UNALLOCATED:
        team = s.groups[s.groups[index].active].team
        in_running = first == NONE or s.branches[team].rank <= s.branches[s.jobs[first].team].rank
        own = NONE
        while index < count:
            group = s.groups[s.groups[index].active]
            if group.team != team or group.job_class == UNALLOCATED:
                break
            hopeful = group.fits != 0 or s.branches[team].rank <= last_holder
            if in_running and hopeful and (own == NONE or ahead(s, group.head, own, False, NONE)):
                j = first_with_a_move(s, s.groups[index].active, False, NONE)
                if j != NONE and (own == NONE or ahead(s, j, own, False, NONE)):
                    own = j
            index += 1
        if own != NONE and (first == NONE or ahead(s, own, first, False, NONE)):
            first = own
    return or_fill(s, first, False)


@kernel
def next_move(s: State, o: Any) -> Move:
    refresh(s)
    return fair_share(s)


BASELINE = CustomBaseline(
    name="fair-share",
    description="the reference: our reading of Ai2's scheduler",
    next_move=next_move,
)

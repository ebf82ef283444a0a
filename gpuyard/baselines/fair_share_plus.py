"""`fair-share-plus`: debug jobs first, then small ones, and gangs gaining rank as they age.
A hold moves to other hosts whenever more of those are clear.
"""

from typing import Any

from gpuyard.baselines.core.declaration import (
    CustomBaseline,
)
from gpuyard.baselines.core.fair_share_order import first_in_order, or_fill, pool_by_pool
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.feasibility import fitting_pools, refresh
from gpuyard.sim.rules.moves import NO_MOVE, Move, renewal_gain
from gpuyard.sim.tables.records import BY_RANK, HOLD, NONE, WAIT
from gpuyard.sim.tables.state import State


@kernel
def next_move(s: State, o: Any) -> Move:
    refresh(s)
    renewal = _renewal(s)
    if renewal[0] != WAIT:
        return renewal
    if s.world.per_pool:
        return pool_by_pool(s, True)
    return or_fill(s, first_in_order(s, True, NONE), True)


@kernel
def _renewal(s: State) -> Move:
    """Better hosts for a holder that fits nowhere, in its own pool or in one with no hold."""
    move, most = NO_MOVE, 0.0
    for held in range(len(s.pools)):
        j = s.pools[held].holder
        if j == NONE or fitting_pools(s, s.jobs[j].group) != 0:
            continue
        for p in range(len(s.pools)):
            if s.pools[p].holder in (NONE, j) and renewal_gain(s, j, p) > most:
                move, most = (HOLD, j, p, BY_RANK), renewal_gain(s, j, p)
    return move


BASELINE = CustomBaseline(
    name="fair-share-plus",
    description="debug jobs first, then small ones; gangs gain rank as they age",
    next_move=next_move,
)

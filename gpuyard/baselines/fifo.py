"""`fifo`: strictly by arrival. The head blocks the queue, and nobody is evicted."""

from typing import Any

from gpuyard.baselines.core.best_fit import best_start
from gpuyard.baselines.core.declaration import (
    CustomBaseline,
)
from gpuyard.sim.accounting.limits import is_limited
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.moves import NO_MOVE, Move
from gpuyard.sim.rules.placement import EVICTING
from gpuyard.sim.tables.bundles import next_bundle, waiting_family
from gpuyard.sim.tables.records import NEVER, NONE
from gpuyard.sim.tables.state import State


@kernel
def fifo(s: State, refreshed: bool) -> Move:
    """On its own it needs no ranks, and no fits but the head's, so `refresh` may be left out."""
    head = NEVER
    for index in range(s.world.family_count):
        b = waiting_family(s, index)
        while b != NONE:
            j = s.bundles[b].oldest
            if j < head:
                g = s.jobs[j].group
                if is_limited(s, g, s.jobs[j].gpus):  # such a job is not yet in line
                    b = s.groups[g].bundle
                else:
                    head = j
            b = next_bundle(s, b)
    free = 0
    for p in range(len(s.pools)):
        free = max(free, s.pools[p].free)
    if head == NEVER or free < s.jobs[head].gpus:
        return NO_MOVE
    if not refreshed:
        s.groups[s.jobs[head].group].assessed_at = NONE
    move, price = best_start(s, head, NONE)
    return move if price < EVICTING else NO_MOVE


@kernel
def next_move(s: State, o: Any) -> Move:
    return fifo(s, False)


BASELINE = CustomBaseline(
    name="fifo",
    description="strictly by arrival; the head blocks the queue; no eviction",
    next_move=next_move,
)

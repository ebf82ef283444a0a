"""`fifo`: strictly by arrival. The head blocks the queue, and nobody is evicted."""

from gpuyard.baselines.best_fit import best_start
from gpuyard.sim.compiling import kernel
from gpuyard.sim.moves import NO_MOVE, Move
from gpuyard.sim.placement import EVICTING
from gpuyard.sim.records import NEVER, NONE
from gpuyard.sim.state import State


@kernel
def fifo(s: State) -> Move:
    head = NEVER
    for index in range(s.world.active_count):
        head = min(head, s.groups[s.groups[index].active].head)
    if head == NEVER or s.groups[s.jobs[head].group].fits == 0:
        return NO_MOVE
    free = 0
    for p in range(len(s.pools)):
        free = max(free, s.pools[p].free)
    if free < s.jobs[head].gpus:
        return NO_MOVE
    move, price = best_start(s, head, NONE)
    return move if price < EVICTING else NO_MOVE

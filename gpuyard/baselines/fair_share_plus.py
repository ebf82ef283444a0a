"""`fair-share-plus`: debug jobs first, then small ones, and gangs gaining rank as they age."""

from gpuyard.baselines.in_order import ahead, fill, first_with_a_move, move_of
from gpuyard.sim.compiling import kernel
from gpuyard.sim.moves import NO_MOVE, Move
from gpuyard.sim.records import NONE, UNALLOCATED
from gpuyard.sim.state import State


@kernel
def fair_share_plus(s: State) -> Move:
    first = NONE
    for index in range(s.world.active_count):
        g = s.groups[index].active
        if s.groups[g].job_class == UNALLOCATED:
            break
        if first == NONE or ahead(s, s.groups[g].head, first, True):
            j = first_with_a_move(s, g, True)
            if j != NONE and (first == NONE or ahead(s, j, first, True)):
                first = j
    if first == NONE:
        first = fill(s)
    return NO_MOVE if first == NONE else move_of(s, first, True)

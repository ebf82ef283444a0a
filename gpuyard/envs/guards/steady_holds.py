"""`steady-holds`: a hold is not replaced by another job's, unless that is fair share's move."""

from gpuyard.sim.jit.decorators import inline
from gpuyard.sim.rules.moves import Move
from gpuyard.sim.tables.records import HOLD, NONE
from gpuyard.sim.tables.state import State


@inline
def allows(s: State, move: Move) -> bool:
    verb, j, p, _ = move
    return verb != HOLD or s.pools[p].holder in (NONE, j)

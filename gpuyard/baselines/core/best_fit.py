"""The pool in which the baselines start a job."""

from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.feasibility import can_start
from gpuyard.sim.rules.moves import NO_MOVE, Move
from gpuyard.sim.rules.plans import plan_summary
from gpuyard.sim.tables.hosts import need_of
from gpuyard.sim.tables.records import BY_RANK, NEVER, NONE, START
from gpuyard.sim.tables.state import State


@kernel
def best_start(s: State, j: int, only: int) -> tuple[Move, int]:
    """The start with the lowest price, in one pool or with NONE in any, and that price. Ties go to
    the faster pool."""
    move, best = NO_MOVE, (NEVER, 0.0)
    for p in range(len(s.pools)):
        if only in (NONE, p) and can_start(s, j, p):
            terms = (
                plan_summary(s, START, j, p, BY_RANK).price,
                -need_of(s, s.jobs[j].group, p).speed,
            )
            if terms < best:
                move, best = (START, j, p, BY_RANK), terms
    return move, best[0]

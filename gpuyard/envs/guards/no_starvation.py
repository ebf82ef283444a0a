"""`no-starvation`: a funded job that has queued for two days is overdue. When it is next in fair
share's order, fair share's move for it is made, and no job behind it in that order ends its hold.

It gets no more than fair share would give it. A hold for a job that has no claim on those in its
way would keep a pool empty for days.
"""

from gpuyard.baselines.core.fair_share_order import ahead
from gpuyard.scenarios.durations import DAY
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.rules.feasibility import can_start
from gpuyard.sim.rules.moves import Move
from gpuyard.sim.tables.records import NONE, START, TAKE_OVER, UNALLOCATED
from gpuyard.sim.tables.state import State

OVERDUE_AFTER = 2 * DAY


@inline
def hands_over(s: State, fair_share: Move) -> bool:
    """Whether fair share's move is the only one allowed."""
    return _is_overdue(s, fair_share[1])


@kernel
def has_clear_hold(s: State) -> bool:
    """Whether an overdue job could start on the hosts that it holds. Then nobody may wait."""
    for p in range(len(s.pools)):
        if _is_overdue(s, s.pools[p].holder) and can_start(s, s.pools[p].holder, p):
            return True
    return False


@inline
def allows(s: State, move: Move) -> bool:
    verb, j, p, _ = move
    holder = s.pools[p].holder
    if s.world.handed_over:
        return False
    if verb == START or holder == j or not _is_overdue(s, holder):
        return True
    return verb == TAKE_OVER and ahead(s, j, holder, False, NONE)


@inline
def _is_overdue(s: State, j: int) -> bool:
    if j == NONE or s.jobs[j].job_class == UNALLOCATED:
        return False
    return s.world.now - s.jobs[j].queued_since >= OVERDUE_AFTER

"""What the two fair shares have in common: jobs in an order, each of which starts if it can, and
otherwise takes a pool's hold unless a job ahead of it has that. `plus` picks the order, and
`only` confines it to one pool and its ranks, or is NONE.
"""

from gpuyard.baselines.core.best_fit import best_start
from gpuyard.sim.accounting.usage import account
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.rules.feasibility import can_start, first_to_start
from gpuyard.sim.rules.holds import ready_time
from gpuyard.sim.rules.moves import NO_MOVE, Move, can_hold, can_take_over
from gpuyard.sim.rules.plans import plan_summary
from gpuyard.sim.tables.hosts import need_of
from gpuyard.sim.tables.records import BY_RANK, HOLD, NEVER, NONE, TAKE_OVER, UNALLOCATED, WAIT
from gpuyard.sim.tables.state import State

# Under `fair-share-plus`, the time in which a gang rises past every team. Faster ageing costs
# more: an old gang's hold then keeps out the teams that are owed their share.
AGEING_S = 30 * 86_400


@inline
def ahead(s: State, j: int, other: int, plus: bool, only: int) -> bool:
    """For two funded jobs."""
    ours, theirs = s.jobs[j], s.jobs[other]
    if plus and _plus_key(s, j, only) != _plus_key(s, other, only):
        return _plus_key(s, j, only) < _plus_key(s, other, only)
    if ours.team == theirs.team:
        return (-ours.priority, j) < (-theirs.priority, other)
    return (account(s, ours.team, only).rank, j) < (account(s, theirs.team, only).rank, other)


@kernel
def fill(s: State) -> int:
    """The oldest unallocated job that can start, or NONE."""
    first = NONE
    for index in range(s.world.active_count - 1, -1, -1):
        g = s.groups[index].active
        if s.groups[g].job_class != UNALLOCATED:
            break
        j = first_with_a_move(s, g, False, NONE) if s.groups[g].fits else NONE
        if j != NONE and (first == NONE or j < first):
            first = j
    return first


@kernel
def _plus_key(s: State, j: int, only: int) -> tuple[int, float]:
    job = s.jobs[j]
    gained = s.groups[job.group].gang * s.world.teams * (s.world.now - job.submit) / AGEING_S
    return job.job_class, account(s, job.team, only).rank - gained


@inline
def _may_claim(s: State, j: int, p: int, plus: bool, only: int) -> bool:
    """Whether a pool's hold is free, or belongs to a job behind this one."""
    holder = s.pools[p].holder
    return only in (NONE, p) and (holder == NONE or ahead(s, j, holder, plus, only))


@kernel
def first_with_a_move(s: State, g: int, plus: bool, only: int) -> int:
    """The oldest job of a group that can start or claim a hold, or NONE."""
    fits = s.groups[g].fits != 0
    claiming = s.groups[g].job_class != UNALLOCATED
    j = s.groups[g].head
    while j != NONE and claiming:
        job = s.jobs[j]
        for p in range(len(s.pools)):
            if fits and only in (NONE, p) and can_start(s, j, p):
                return j
            if _may_claim(s, j, p, plus, only):
                if job.hold_pool == NONE and can_hold(s, j, p):
                    return j
                if fits and can_take_over(s, j, p):
                    return j
        # If this job could claim nothing, neither can those behind it. They may still backfill.
        claiming &= job.hold_pool != NONE or job.held_at == s.world.now
        j = job.next
    first = NONE
    for p in range(len(s.pools) if fits else 0):
        own = first_to_start(s, j, p) if only in (NONE, p) else NONE
        if own != NONE and (first == NONE or own < first):
            first = own
    return first


@kernel
def move_of(s: State, j: int, plus: bool, only: int) -> Move:
    move, _ = best_start(s, j, only)
    if move[0] != WAIT:
        return move
    best = (NEVER, NEVER, NEVER, 0.0)
    for p in range(len(s.pools)):
        if not _may_claim(s, j, p, plus, only):
            continue
        if can_take_over(s, j, p):
            verb, terms = TAKE_OVER, (0, 0, plan_summary(s, TAKE_OVER, j, p, BY_RANK).price)
        elif s.jobs[j].hold_pool == NONE and can_hold(s, j, p):
            # It does not need another job's hold while a pool has none.
            verb, terms = HOLD, (1, int(s.pools[p].holder != NONE), ready_time(s, j, p))
        else:
            continue
        speed = need_of(s, s.jobs[j].group, p).speed
        if (terms[0], terms[1], terms[2], -speed) < best:
            move, best = (verb, j, p, BY_RANK), (terms[0], terms[1], terms[2], -speed)
    return move


@kernel
def can_start_anywhere(s: State, j: int) -> bool:
    startable = False
    for p in range(len(s.pools)):
        startable |= can_start(s, j, p)
    return startable


@kernel
def first_in_order(s: State, plus: bool, only: int) -> int:
    """The first funded job with a move, or NONE."""
    first = NONE
    for index in range(s.world.active_count):
        g = s.groups[index].active
        if s.groups[g].job_class == UNALLOCATED:
            break
        if first == NONE or ahead(s, s.groups[g].head, first, plus, only):
            j = first_with_a_move(s, g, plus, only)
            if j != NONE and (first == NONE or ahead(s, j, first, plus, only)):
                first = j
    return first


@kernel
def pool_by_pool(s: State, plus: bool) -> Move:
    """Where budgets are per pool, each pool has its own order. Starts come before holds."""
    move, best = NO_MOVE, (NEVER, NEVER, 0.0)
    for p in range(len(s.pools)):
        j = first_in_order(s, plus, p)
        if j != NONE:
            own = move_of(s, j, plus, p)
            price = 0 if own[0] == HOLD else plan_summary(s, own[0], j, p, BY_RANK).price
            if (own[0], price, -s.pools[p].speed) < best:
                move, best = own, (own[0], price, -s.pools[p].speed)
    return move if move[0] != WAIT else or_fill(s, NONE, plus)


@kernel
def or_fill(s: State, j: int, plus: bool) -> Move:
    """A funded job's move, or with NONE an unallocated job's."""
    j = fill(s) if j == NONE else j
    return NO_MOVE if j == NONE else move_of(s, j, plus, NONE)

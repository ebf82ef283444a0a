"""What the two fair shares have in common: jobs in an order, each of which starts if it can, and
otherwise takes a pool's hold unless a job ahead of it has that. `plus` picks the order, and
`only` confines it to one pool and its ranks, or is NONE.
"""

from typing import Any

from gpuyard.baselines.core.best_fit import best_start
from gpuyard.sim.accounting.usage import account
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.rules.bounds import may_fit, may_start, may_use
from gpuyard.sim.rules.feasibility import can_start, first_to_start, fitting_pools
from gpuyard.sim.rules.holds import ready_time
from gpuyard.sim.rules.moves import NO_MOVE, Move, can_hold, can_take_over
from gpuyard.sim.rules.plans import plan_summary
from gpuyard.sim.tables.bundles import next_bundle, waiting_family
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
    for index in range(s.world.family_count - 1, -1, -1):
        root = waiting_family(s, index)
        if s.groups[s.bundles[root].first].job_class != UNALLOCATED:
            break
        if s.bundles[root].size > 1 or may_fit(s, s.bundles[root]):
            first = first_in_family(s, root, first, False, NONE)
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


@inline
def _is_before(s: State, j: int, first: int, plus: bool, only: int) -> bool:
    if first == NONE:
        return True
    return j < first if s.jobs[j].job_class == UNALLOCATED else ahead(s, j, first, plus, only)


@kernel
def first_in_family(s: State, b: int, first: int, plus: bool, only: int) -> int:
    """The first job with a move in the family whose root is `b`, if it is before `first`, which
    may be NONE. Otherwise `first`."""
    while b != NONE:
        bundle = s.bundles[b]
        if _is_before(s, bundle.oldest, first, plus, only) and (
            bundle.size == 1 or _may_have_a_move(s, bundle, plus, only)
        ):
            g = s.jobs[bundle.oldest].group
            first, b = _first_in_group(s, g, first, plus, only), s.groups[g].bundle
        b = next_bundle(s, b)
    return first


@kernel
def _may_have_a_move(s: State, bundle: Any, plus: bool, only: int) -> bool:
    funded = s.jobs[bundle.oldest].job_class != UNALLOCATED
    for p in range(len(s.pools)):
        if only not in (NONE, p) or not may_use(s, bundle, p):
            continue
        if (funded and _may_claim(s, bundle.oldest, p, plus, only)) or may_start(s, bundle, p):
            return True
    return False


@kernel
def _first_in_group(s: State, g: int, first: int, plus: bool, only: int) -> int:
    j = _first_with_a_move(s, g, plus, only)
    return j if j != NONE and _is_before(s, j, first, plus, only) else first


@kernel
def _first_with_a_move(s: State, g: int, plus: bool, only: int) -> int:
    """The oldest job of a group that can start or claim a hold, or NONE."""
    fits = fitting_pools(s, g) != 0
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
    for index in range(s.world.family_count):
        root = waiting_family(s, index)
        family = s.bundles[root]
        if s.groups[family.first].job_class == UNALLOCATED:
            break
        if not (plus and s.groups[family.first].gang and len(s.terms) > 0):
            first = first_in_family(s, root, first, plus, only)
            continue
        # A gang that was blocked ages from when it was let go, so the oldest need not be ahead.
        for g in range(family.first, family.first + family.size):
            if s.groups[g].length > 0 and _is_before(s, s.groups[g].head, first, plus, only):
                first = _first_in_group(s, g, first, plus, only)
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

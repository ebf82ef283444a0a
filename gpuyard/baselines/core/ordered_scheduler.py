"""The loop behind every `OrderedBaseline`, whose hooks give an order of the funded jobs.

The first job in the order that can start does. With `hold`, one that cannot takes a hold in a pool
that no job ahead of it has claimed. A funded job may always evict unallocated ones, which fill the
rest. It evicts funded ones that its baseline lists, or, once it has a hold, all that the rules
allow, since the hold's deadline counts on that.
"""

from typing import Any

from gpuyard.baselines.core import hooks, line, reservations
from gpuyard.baselines.core.best_fit import best_start
from gpuyard.baselines.core.declaration import EVICTS_ALL, EVICTS_LISTED, EVICTS_NONE
from gpuyard.sim.accounting.limits import is_limited
from gpuyard.sim.accounting.usage import refresh_ranks
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.bounds import may_fit, may_start, may_use
from gpuyard.sim.rules.eviction import may_evict
from gpuyard.sim.rules.feasibility import (
    can_start,
    first_to_start,
    fits,
    fits_as_listed,
    fitting_pools,
    refresh,
)
from gpuyard.sim.rules.holds import passes_hold, ready_time
from gpuyard.sim.rules.moves import NO_MOVE, Move, can_hold
from gpuyard.sim.rules.placement import EVICTING, plan
from gpuyard.sim.rules.plans import plan_summary
from gpuyard.sim.tables.bundles import contains, waiting_family
from gpuyard.sim.tables.hosts import job_on, need_of
from gpuyard.sim.tables.records import (
    AS_LISTED,
    BY_RANK,
    HOLD,
    NEVER,
    NONE,
    START,
    TAKE_OVER,
    UNALLOCATED,
    WAIT,
)
from gpuyard.sim.tables.sorting import put, sort
from gpuyard.sim.tables.state import State

EVICTING_FUNDED = 2 * EVICTING


@kernel
def ordered_move(s: State, o: Any) -> Move:
    refresh(s)
    refresh_ranks(s)
    hooks.prepare(s, o)
    reservations.clear(s)
    world, strict, claimed, claimable = s.world, o.strict > 0, 0, 0
    world.line_length, world.listed_family = 0, NONE
    for index in range(world.family_count):
        root = waiting_family(s, index)
        if s.groups[s.bundles[root].first].job_class != UNALLOCATED:
            claimable |= s.bundles[root].pools
            _line_up_bundle(s, o, root)
    while world.line_length > 0:
        j, b = line.take_first(s)
        job, reserving = s.jobs[j], world.reserved < o.reservations
        if b != NONE:
            if reserving or strict or _may_matter(s, o, s.bundles[b], claimed):
                _unfold(s, o, b)
            continue
        if not (reserving or s.groups[job.group].pools & ~claimed or fitting_pools(s, job.group)):
            continue
        move = _start(s, o, j, claimed)
        if move[0] == WAIT and o.hold and job.hold_pool == NONE:
            move = _hold(s, j, claimed)
        if move[0] != WAIT or (strict and not world.preemption):
            return move
        if strict:
            break
        if job.hold_pool != NONE:
            claimed |= 1 << job.hold_pool
            if claimable & ~claimed == 0 and not _anything_may_fit(s):
                break
        if reserving:
            reservations.reserve(s, j)
        _line_up(s, o, job.next if reserving else _backfiller(s, o, j))
    j = hooks.fill(s, o)
    return NO_MOVE if j == NONE else best_start(s, j, NONE)[0]


@kernel
def _line_up(s: State, o: Any, j: int) -> None:
    """A job that is at a limit is passed over, as in Slurm, or one user would block everyone."""
    if j != NONE and not is_limited(s, s.jobs[j].group, s.jobs[j].gpus) and hooks.admits(s, o, j):
        key, tie = hooks.sort_key(s, o, j)
        line.join(s, (key, tie, j), NONE)


@kernel
def _line_up_bundle(s: State, o: Any, b: int) -> None:
    """A group's first job, or several groups as one until their turn may have come."""
    bundle = s.bundles[b]
    if bundle.size == 1:
        if o.hold or o.strict or fitting_pools(s, bundle.first):
            _line_up(s, o, hooks.first_in_group(s, o, bundle.first))
        return
    if not o.by_age:
        least = hooks.least_key(s, o, bundle)
    else:
        least = hooks.sort_key(s, o, bundle.oldest)
        if s.jobs[bundle.earliest].submit < s.jobs[bundle.oldest].submit:
            other = hooks.sort_key(s, o, bundle.earliest)
            least = other if other < least else least
    line.join(s, (least[0], least[1], bundle.oldest), b)


@kernel
def _unfold(s: State, o: Any, b: int) -> None:
    """Line up the group of a bundle's oldest job, and the rest of it as a few smaller bundles."""
    below = s.groups[s.jobs[s.bundles[b].oldest].group].bundle
    _line_up_bundle(s, o, below)
    while below != b:
        if s.bundles[s.bundles[below].sibling].oldest != NEVER:
            _line_up_bundle(s, o, s.bundles[below].sibling)
        below = s.bundles[below].parent


@kernel
def _anything_may_fit(s: State) -> bool:
    for index in range(s.world.family_count):
        family = s.bundles[waiting_family(s, index)]
        if s.groups[family.first].job_class != UNALLOCATED and may_fit(s, family):
            return True
    return False


@kernel
def _may_matter(s: State, o: Any, bundle: Any, claimed: int) -> bool:
    """False if none of a bundle's jobs would start, take a hold or keep one."""
    for p in range(len(s.pools)):
        if not claimed >> p & 1 and contains(s, bundle, s.pools[p].holder):
            return True
        if not may_use(s, bundle, p):
            continue
        if o.hold and not claimed >> p & 1:
            return True
        if may_start(s, bundle, p) and _may_start_as_listed(s, o, bundle, p):
            return True
    return False


@kernel
def _may_start_as_listed(s: State, o: Any, bundle: Any, p: int) -> bool:
    if o.evicts == EVICTS_ALL or (o.evicts == EVICTS_LISTED and not o.victims_by_family):
        return True
    if o.evicts == EVICTS_LISTED:
        _list_victims(s, o, bundle.oldest)
    s.world.listed_end = 0
    if s.world.reserved > 0:
        reservations.bar_hosts_to_all(s, bundle, p)
    s.world.as_listed = True
    startable = may_start(s, bundle, p)
    s.world.as_listed = False
    return startable


@kernel
def _backfiller(s: State, o: Any, j: int) -> int:
    """After a job that did not start: the next of its group that a hold would let in."""
    job = s.jobs[j]
    if fitting_pools(s, job.group) == 0:
        return job.next if job.hold_pool != NONE else NONE
    first = NONE
    for p in range(len(s.pools)):
        own = NONE if can_start(s, j, p) else first_to_start(s, job.next, p)
        if own != NONE and (first == NONE or own < first) and not _is_futile(s, o, own, p):
            first = own
    return first


@kernel
def _is_futile(s: State, o: Any, j: int, p: int) -> bool:
    """Whether a job that the hold lets in would need victims that the baseline spares. Then so
    would all of its group, and trying them one by one would walk the whole queue."""
    if not o.prunes_backfill or s.jobs[j].hold_pool == p:
        return False
    if plan_summary(s, START, j, p, BY_RANK).price < EVICTING_FUNDED:
        return False
    if o.evicts != EVICTS_LISTED:
        return True
    _list_victims(s, o, j)
    return not fits_as_listed(s, j, p, True)


@kernel
def _start(s: State, o: Any, j: int, claimed: int) -> Move:
    job, listed = s.jobs[j], False
    move, best = NO_MOVE, (NEVER, 0.0, NEVER, 0.0)
    for p in range(len(s.pools)):
        verb, rule = START if can_start(s, j, p) else TAKE_OVER, BY_RANK
        if not fits(s, job.group, p) or (verb == TAKE_OVER and (claimed >> p & 1 or not o.hold)):
            continue
        anywhere = verb == TAKE_OVER or passes_hold(s, j, p)
        if o.evicts == EVICTS_NONE and job.hold_pool != p:
            s.world.listed_end = 0
            if not fits_as_listed(s, j, p, anywhere):
                continue  # which spares the plan, and the reservations
        price = plan_summary(s, verb, j, p, rule).price
        barred = reservations.bar_hosts(s, j, p)
        if o.evicts == EVICTS_LISTED and not listed and (barred or price >= EVICTING_FUNDED):
            _list_victims(s, o, j)
            listed = True
        if barred:
            if not fits_as_listed(s, j, p, anywhere):
                continue
            price, rule = plan(s, j, p, AS_LISTED, anywhere), AS_LISTED
        elif price >= EVICTING_FUNDED and o.evicts != EVICTS_ALL:
            if listed and fits_as_listed(s, j, p, anywhere):
                price, rule = plan(s, j, p, AS_LISTED, anywhere), AS_LISTED
            elif job.hold_pool != p:
                continue
        harm = 2 * (verb == TAKE_OVER) + (price >= EVICTING_FUNDED)
        terms = (harm, hooks.pool_key(s, o, j, p), price, -need_of(s, job.group, p).speed)
        if terms < best:
            move, best = (verb, j, p, rule), terms
    if move[0] != WAIT:  # the move is planned again when it is made
        reservations.bar_hosts(s, j, move[2])
    return move


@kernel
def _list_victims(s: State, o: Any, j: int) -> None:
    """Number the funded jobs that the baseline would evict for this one, from 1."""
    family = s.bundles[s.groups[s.jobs[j].group].bundle].family
    if o.victims_by_family and s.world.listed_family == family:
        return
    s.world.listed_family = family
    hooks.prepare_victims(s, o, j)
    count = 0
    for h in range(len(s.hosts)):
        host = s.hosts[h]
        for index in range(host.job_count if host.exposed else 0):
            v = job_on(s, host, index)
            if s.jobs[v].host == h and s.jobs[v].job_class != UNALLOCATED:
                s.jobs[v].eviction_order = 0
                order = hooks.eviction_order(s, o, j, v) if may_evict(s, j, v) else NONE
                if order != NONE:
                    put(s, count, order, -s.jobs[v].start, v)
                    count += 1
    sort(s, count)
    level = 0
    for at in range(count):
        level += at == 0 or s.sortables[at].key != s.sortables[at - 1].key
        s.jobs[s.sortables[at].item].eviction_order = level


@kernel
def _hold(s: State, j: int, claimed: int) -> Move:
    move, best = NO_MOVE, (2, NEVER, 0.0)
    for p in range(len(s.pools)):
        if not claimed >> p & 1 and can_hold(s, j, p):
            speed = need_of(s, s.jobs[j].group, p).speed
            terms = (int(s.pools[p].holder != NONE), ready_time(s, j, p), -speed)
            if terms < best:
                move, best = (HOLD, j, p, BY_RANK), terms
    return move

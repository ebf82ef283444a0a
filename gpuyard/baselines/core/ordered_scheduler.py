"""The loop behind every `OrderedBaseline`, whose hooks give an order of the funded jobs.

The first job in the order that can start does. With `hold`, one that cannot takes a hold in a pool
that no job ahead of it has claimed. A funded job may always evict unallocated ones, which fill the
rest. It evicts funded ones that its baseline lists, or, once it has a hold, all that the rules
allow, since the hold's deadline counts on that.
"""

from typing import Any

from gpuyard.baselines.core import hooks, reservations
from gpuyard.baselines.core.best_fit import best_start
from gpuyard.baselines.core.declaration import EVICTS_ALL, EVICTS_LISTED
from gpuyard.sim.accounting.limits import is_limited
from gpuyard.sim.accounting.usage import refresh_ranks
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.eviction import may_evict
from gpuyard.sim.rules.feasibility import can_start, first_to_start, fits, refresh
from gpuyard.sim.rules.holds import passes_hold, ready_time
from gpuyard.sim.rules.moves import NO_MOVE, Move, can_hold
from gpuyard.sim.rules.placement import EVICTING, fits_as_listed, plan
from gpuyard.sim.rules.plans import plan_summary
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
    strict, claimed, reserved = o.strict > 0, 0, 0
    for index in range(s.world.active_count):
        g = s.groups[index].active
        hopeful = s.groups[g].job_class != UNALLOCATED and (s.groups[g].fits or o.hold or strict)
        _line_up(s, o, g, hooks.first_in_group(s, o, g) if hopeful else NONE)
    while True:
        j = _first(s, claimed, reserved < o.reservations)
        if j == NONE:
            break
        job = s.jobs[j]
        move = _start(s, o, j, claimed, reserved > 0)
        if move[0] == WAIT and o.hold and job.hold_pool == NONE:
            move = _hold(s, j, claimed)
        if move[0] != WAIT or (strict and not s.world.preemption):
            return move
        if strict:
            break
        if job.hold_pool != NONE:
            claimed |= 1 << job.hold_pool
        if reserved < o.reservations:
            if reserved == 0:
                reservations.clear(s)
            reservations.reserve(s, j)
            reserved += 1
            _line_up(s, o, job.group, job.next)
        else:
            _line_up(s, o, job.group, _backfiller(s, o, j))
    j = hooks.fill(s, o)
    return NO_MOVE if j == NONE else best_start(s, j, NONE)[0]


@kernel
def _line_up(s: State, o: Any, g: int, j: int) -> None:
    """A job that is at a limit is passed over, as in Slurm, or one user would block everyone."""
    group = s.groups[g]
    eligible = j != NONE and not is_limited(s, g, s.jobs[j].gpus) and hooks.admits(s, o, j)
    group.pick = j if eligible else NONE
    if group.pick != NONE:
        group.key[0], group.key[1] = hooks.sort_key(s, o, j)


@kernel
def _first(s: State, claimed: int, reserving: bool) -> int:
    """The first of the jobs lined up that fit somewhere, or have a pool left to claim. While any
    fits, one that is `reserving` counts too."""
    first, best, matters = NONE, (0.0, 0.0, NONE), False
    for index in range(s.world.active_count):
        group = s.groups[s.groups[index].active]
        hopeful = group.fits != 0 or group.pools & ~claimed != 0
        if group.pick != NONE and (hopeful or reserving):
            matters |= hopeful
            terms = (group.key[0], group.key[1], group.pick)
            if first == NONE or terms < best:
                first, best = group.pick, terms
    return first if matters else NONE


@kernel
def _backfiller(s: State, o: Any, j: int) -> int:
    """After a job that did not start: the next of its group that a hold would let in."""
    job = s.jobs[j]
    if s.groups[job.group].fits == 0:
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
def _start(s: State, o: Any, j: int, claimed: int, reserved: bool) -> Move:
    job, listed = s.jobs[j], False
    move, best = NO_MOVE, (NEVER, 0.0, NEVER, 0.0)
    for p in range(len(s.pools)):
        verb, rule = START if can_start(s, j, p) else TAKE_OVER, BY_RANK
        if not fits(s, job.group, p) or (verb == TAKE_OVER and (claimed >> p & 1 or not o.hold)):
            continue
        price = plan_summary(s, verb, j, p, rule).price
        anywhere = verb == TAKE_OVER or passes_hold(s, j, p)
        barred = reservations.bar_hosts(s, j, p, reserved)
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
        reservations.bar_hosts(s, j, move[2], reserved)
    return move


@kernel
def _list_victims(s: State, o: Any, j: int) -> None:
    """Number the funded jobs that the baseline would evict for this one, from 1."""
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

"""`fair-share`, the reference: our reading of Ai2's scheduler.

Funded jobs go by their team's rank, then priority, then age. The next move is that of the first
job in this order that has one: it starts if it can, and otherwise takes a pool's hold unless a
job ahead of it has that. Unallocated jobs fill the rest, oldest first.
"""

from gpuyard.baselines.best_fit import best_start
from gpuyard.sim.compiling import inline, kernel
from gpuyard.sim.fitting import can_start
from gpuyard.sim.holds import ready_time
from gpuyard.sim.moves import NO_MOVE, Move, can_hold, can_take_over
from gpuyard.sim.placement import summary
from gpuyard.sim.records import BY_RANK, HOLD, NEVER, NONE, TAKE_OVER, UNALLOCATED, WAIT
from gpuyard.sim.state import State


@kernel
def fair_share(s: State) -> Move:
    # A job that fits nowhere can only claim a hold, and only from a team that ranks no better.
    last_holder = 0
    for p in range(len(s.pools)):
        holder = s.pools[p].holder
        rank = NEVER if holder == NONE else s.branches[s.jobs[holder].team].rank
        last_holder = max(last_holder, rank)
    first = NONE
    index, count = 0, s.world.active_count
    while index < count and s.groups[s.groups[index].active].job_class != UNALLOCATED:
        team = s.groups[s.groups[index].active].team
        in_running = first == NONE or s.branches[team].rank <= s.branches[s.jobs[first].team].rank
        own = NONE
        while index < count:
            group = s.groups[s.groups[index].active]
            if group.team != team or group.job_class == UNALLOCATED:
                break
            hopeful = group.fits != 0 or s.branches[team].rank <= last_holder
            if in_running and hopeful and (own == NONE or _ahead(s, group.head, own)):
                j = _first_with_a_move(s, s.groups[index].active)
                if j != NONE and (own == NONE or _ahead(s, j, own)):
                    own = j
            index += 1
        if own != NONE and (first == NONE or _ahead(s, own, first)):
            first = own
    if first == NONE:
        for rest in range(index, count):
            g = s.groups[rest].active
            j = _first_with_a_move(s, g) if s.groups[g].fits else NONE
            if j != NONE and (first == NONE or j < first):
                first = j
    return NO_MOVE if first == NONE else _move_of(s, first)


@inline
def _ahead(s: State, j: int, other: int) -> bool:
    ours, theirs = s.jobs[j], s.jobs[other]
    if ours.team == theirs.team:
        return (-ours.priority, j) < (-theirs.priority, other)
    return (s.branches[ours.team].rank, j) < (s.branches[theirs.team].rank, other)


@inline
def _may_claim(s: State, j: int, p: int) -> bool:
    """Whether a pool's hold is free, or belongs to a job behind this one."""
    holder = s.pools[p].holder
    return holder == NONE or _ahead(s, j, holder)


@kernel
def _first_with_a_move(s: State, g: int) -> int:
    fits = s.groups[g].fits != 0
    claiming = s.groups[g].job_class != UNALLOCATED
    j = s.groups[g].head
    while j != NONE and (fits or claiming):
        job = s.jobs[j]
        for p in range(len(s.pools)):
            if fits and can_start(s, j, p):
                return j
            if claiming and _may_claim(s, j, p):
                if job.hold_pool == NONE and can_hold(s, j, p):
                    return j
                if fits and can_take_over(s, j, p):
                    return j
        # If this job could claim nothing, neither can those behind it. They may still backfill.
        claiming &= job.hold_pool != NONE or job.held_at == s.world.now
        j = job.next
    return NONE


@kernel
def _move_of(s: State, j: int) -> Move:
    move, _ = best_start(s, j)
    if move[0] != WAIT:
        return move
    best = (NEVER, NEVER, NEVER, 0.0)
    for p in range(len(s.pools)):
        if not _may_claim(s, j, p):
            continue
        if can_take_over(s, j, p):
            verb, terms = TAKE_OVER, (0, 0, summary(s, TAKE_OVER, j, p, BY_RANK).price)
        elif s.jobs[j].hold_pool == NONE and can_hold(s, j, p):
            # It does not need another job's hold while a pool has none.
            verb, terms = HOLD, (1, int(s.pools[p].holder != NONE), ready_time(s, j, p))
        else:
            continue
        if (terms[0], terms[1], terms[2], -s.pools[p].speed) < best:
            move, best = (verb, j, p, BY_RANK), (terms[0], terms[1], terms[2], -s.pools[p].speed)
    return move

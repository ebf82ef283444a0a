"""A recorded run played again from its moves, pausing wherever one job is concerned."""

import numpy as np

from gpuyard.sim.accounting.budgets import is_capped
from gpuyard.sim.accounting.usage import refresh_ranks, usage_span
from gpuyard.sim.clock import next_event
from gpuyard.sim.jit.decorators import entry, kernel
from gpuyard.sim.observation.candidates import is_legal
from gpuyard.sim.rules.eviction import may_evict
from gpuyard.sim.rules.feasibility import can_start, fits, refresh
from gpuyard.sim.rules.holds import ready_time
from gpuyard.sim.rules.moves import NO_MOVE, Move, victims_of
from gpuyard.sim.rules.named import LEGAL, plan_named
from gpuyard.sim.step import make_move
from gpuyard.sim.tables.event_log import log_is_full
from gpuyard.sim.tables.hosts import job_on, need_of
from gpuyard.sim.tables.records import (
    AS_NAMED,
    DISPATCHED,
    NEVER,
    NONE,
    RUNNING,
    UNALLOCATED,
    WAIT,
    WAITING,
)
from gpuyard.sim.tables.state import State

# Why the replay paused.
ENDED, FULL_LOG, MISMATCH, LEFT_WAITING, OWN_MOVE, EVICTION, NEEDS_LIST = range(7)
# Why a job is left waiting, from the nearest to starting to the farthest.
PASSED_OVER, HELD, PROTECTED, NO_CLAIM, HOSTS_DOWN, CAPPED = range(6)


@entry
def replay_until(
    s: State, moves: np.ndarray, named: np.ndarray, cursor: np.ndarray, j: int, resume: bool
) -> int:
    """Stop before a move that concerns job `j`; with `resume`, make that move first.

    A row of `moves` is (step, time, verb, job, pool, victims, first), and `cursor[0]` is the next.
    From `first`, `named` has a named move's numbers of hosts and of victims, and then those.
    A baseline that lists victims or hosts must decide again at every step, since it may remember
    them all. `cursor[1]` is the step at which it last did, or NEVER for any other policy.
    """
    world, job = s.world, s.jobs[j]
    while not world.done:
        if cursor[1] < world.changes:
            return NEEDS_LIST
        refresh(s)
        at, move = cursor[0], NO_MOVE
        if at < len(moves) and moves[at, 0] <= world.changes:
            move = (moves[at, 2], moves[at, 3], moves[at, 4], moves[at, 5])
            if moves[at, 1] != world.now or not _is_legal(s, move, named, moves[at, 6]):
                return MISMATCH
        elif next_event(s) == NEVER and world.horizon == NEVER:
            return MISMATCH
        if not resume:
            if log_is_full(s):
                return FULL_LOG
            if move[0] == WAIT and job.status == WAITING:
                return LEFT_WAITING
            if move[1] == j:
                return OWN_MOVE
            if job.status in (DISPATCHED, RUNNING) and _evicts(s, move, j):
                return EVICTION
        resume = False
        cursor[0] += move[0] != WAIT
        make_move(s, move)
    return ENDED


@entry
def obstacle(s: State, j: int) -> tuple[int, int, int]:
    """Why a job is not starting: the cause, its nearest pool, and a job in its way there."""
    refresh_ranks(s)
    job = s.jobs[j]
    for p in range(len(s.pools)):
        if can_start(s, j, p):
            return PASSED_OVER, p, NONE
    for p in range(len(s.pools)):
        if fits(s, job.group, p):
            return HELD, p, s.pools[p].holder
    if is_capped(s, j, job.gpus):
        return CAPPED, NONE, NONE
    nearest, soonest = NONE, NEVER + 1
    for p in range(len(s.pools)):
        if need_of(s, job.group, p).hosts > 0:
            ready = ready_time(s, j, p)
            if ready != NONE and (ready < soonest or p == job.hold_pool):
                nearest, soonest = p, NONE if p == job.hold_pool else ready
    if nearest == NONE:
        return HOSTS_DOWN, NONE, NONE
    blocker = _last_in_the_way(s, j, nearest)
    protected = blocker != NONE and s.jobs[blocker].protected and s.world.preemption
    return PROTECTED if protected and job.job_class != UNALLOCATED else NO_CLAIM, nearest, blocker


@entry
def read_usage_span(s: State) -> float:
    return usage_span(s)


@kernel
def _is_legal(s: State, move: Move, named: np.ndarray, first: int) -> bool:
    if move[3] != AS_NAMED:
        return is_legal(s, move)
    middle = first + 2 + named[first]
    hosts, victims = named[first + 2 : middle], named[middle : middle + named[first + 1]]
    return plan_named(s, move, hosts, victims)[0] == LEGAL


@kernel
def _evicts(s: State, move: Move, victim: int) -> bool:
    return victims_of(s, move) > 0 and s.jobs[victim].mark == s.world.mark


@kernel
def _last_in_the_way(s: State, j: int, p: int) -> int:
    """Of the jobs that it cannot evict on the hosts that it holds, or would: the last to end."""
    need = need_of(s, s.jobs[j].group, p)
    need.ready_version = NONE
    ready_time(s, j, p)
    if s.jobs[j].hold_pool == p:
        count = 0
        for h in range(s.pools[p].first_host, s.pools[p].end_host):
            if s.hosts[h].held:
                s.chosen_hosts[count] = h
                count += 1
    last = NONE
    for chosen in range(need.hosts):
        host = s.hosts[s.chosen_hosts[chosen]]
        for index in range(host.job_count if host.free < need.gpus or need.hosts == 1 else 0):
            other = job_on(s, host, index)
            later = last == NONE or s.jobs[other].estimated_end > s.jobs[last].estimated_end
            if later and not may_evict(s, j, other):
                last = other
    return last

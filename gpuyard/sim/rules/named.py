"""A move whose hosts or victims a policy has named, checked against the rules."""

from typing import Any

import numpy as np

from gpuyard.sim.accounting.budgets import is_capped
from gpuyard.sim.jit.decorators import entry, kernel
from gpuyard.sim.rules.eviction import can_clear, has_claim, room_after_victims
from gpuyard.sim.rules.feasibility import can_start, fits, refresh
from gpuyard.sim.rules.holds import hold_deadline, passes_hold, ready_time
from gpuyard.sim.rules.moves import Move
from gpuyard.sim.rules.placement import choose_cleared_hosts, is_usable, mark_victim, mark_victims
from gpuyard.sim.tables.hosts import covers, is_open, need_of
from gpuyard.sim.tables.records import (
    AS_NAMED,
    DISPATCHED,
    HOLD,
    NONE,
    RUNNING,
    START,
    TAKE_OVER,
    UNALLOCATED,
    WAITING,
)
from gpuyard.sim.tables.state import State

# Why a move is illegal. Each comes with a number: a job's, a host's or a count.
FAULTS = (
    "",
    "job {} is not waiting",
    "the job cannot run in pool {}",
    "job {} is unallocated, and so can only start",
    "job {} would take its team past a cap or a limit",
    "job {} has had a hold at this instant",
    "the job takes {} hosts in this pool",
    "host {} is not in this pool, or is named twice",
    "host {} is down, draining or too small",
    "host {} is held for another job, which this one would delay",
    "host {} would have no room",
    "job {} is not running in this pool, or is named twice",
    "job {} is protected",
    "the job has no claim on job {}",
    "job {} is a needless victim: the job fits in this pool without evicting it",
    "too few hosts of pool {} would have room",
    "its room is held for job {}; the verb take_over ends that hold",
    "no hold is in the way of job {}, so its verb is start",
)
LEGAL, NOT_WAITING, WRONG_POOL, UNFUNDED, CAPPED, JUST_HELD, HOST_COUNT, WRONG_HOST = range(8)
CLOSED, HELD, FULL, WRONG_VICTIM, PROTECTED, NO_CLAIM, NEEDLESS, NO_ROOM = range(8, 16)
IN_THE_WAY, NO_HOLD = range(16, len(FAULTS))
Fault = tuple[int, int]


@entry
def plan_named(s: State, move: Move, hosts: np.ndarray, victims: np.ndarray) -> Fault:
    """Plan the move in `s.chosen_hosts` and `s.victims`, for `make_move` with the rule AS_NAMED.

    With no `hosts`, the best of those that the victims clear are taken. With another rule than
    AS_NAMED, that rule picks the victims on the `hosts`, and with neither the move is only checked.
    """
    verb, j, p, rule = move
    if not (0 <= j < s.world.arrived and s.jobs[j].status == WAITING):
        return NOT_WAITING, j
    if not (0 <= p < len(s.pools) and need_of(s, s.jobs[j].group, p).hosts > 0):
        return WRONG_POOL, p
    need = need_of(s, s.jobs[j].group, p)
    if verb != START and s.jobs[j].job_class == UNALLOCATED:
        return UNFUNDED, j
    if is_capped(s, j, need.hosts * need.gpus):
        return CAPPED, j
    if verb == HOLD and s.jobs[j].held_at == s.world.now:
        return JUST_HELD, j
    refresh(s)
    if verb == HOLD and len(hosts) == 0:
        return NO_ROOM * (ready_time(s, j, p) == NONE), p
    if len(hosts) == 0 and rule != AS_NAMED:
        if not fits(s, s.jobs[j].group, p):
            return NO_ROOM, p
        if can_start(s, j, p):
            return NO_HOLD * (verb == TAKE_OVER), j
        return IN_THE_WAY * (verb == START), s.pools[p].holder
    anywhere = verb != START or passes_hold(s, j, p)
    if not anywhere:
        hold_deadline(s, p)
    fault = _check_hosts(s, p, need, hosts, anywhere)
    if fault[0] != LEGAL or verb == HOLD:
        return fault
    s.world.mark += 1
    s.world.victim_count = 0
    if rule == AS_NAMED:
        fault = _mark_named(s, j, p, victims)
    else:
        fault = _mark_by_rule(s, j, need, hosts, rule)
    if fault[0] != LEGAL:
        return fault
    for h in hosts:
        if not covers(room_after_victims(s, s.hosts[h]), need):
            return FULL, h
    if len(hosts) == 0 and not choose_cleared_hosts(s, p, need, anywhere):
        return NO_ROOM, p
    return _check_victims_are_needed(s, p, need, verb == TAKE_OVER or s.pools[p].holder == j)


@kernel
def _check_hosts(s: State, p: int, need: Any, hosts: np.ndarray, anywhere: bool) -> Fault:
    if len(hosts) not in (0, need.hosts):
        return HOST_COUNT, need.hosts
    for index, h in enumerate(hosts):
        if not s.pools[p].first_host <= h < s.pools[p].end_host or _is_chosen(s, h, index):
            return WRONG_HOST, h
        if not is_open(s, h, need) or s.hosts[h].gpus < need.gpus:
            return CLOSED, h
        if not is_usable(s, h, need, anywhere):
            return HELD, h
        s.chosen_hosts[index] = h
    return LEGAL, 0


@kernel
def _is_chosen(s: State, h: int, count: int) -> bool:
    found = False
    for index in range(count):
        found |= s.chosen_hosts[index] == h
    return found


@kernel
def _mark_named(s: State, j: int, p: int, victims: np.ndarray) -> Fault:
    for v in victims:
        if not (0 <= v < s.world.arrived and s.jobs[v].status in (DISPATCHED, RUNNING)):
            return WRONG_VICTIM, v
        if s.jobs[v].pool != p or s.jobs[v].mark == s.world.mark:
            return WRONG_VICTIM, v
        if s.jobs[v].protected:
            return PROTECTED, v
        if not has_claim(s, j, v, p):
            return NO_CLAIM, v
        mark_victim(s, v)
    return LEGAL, 0


@kernel
def _mark_by_rule(s: State, j: int, need: Any, hosts: np.ndarray, rule: int) -> Fault:
    for h in hosts:
        if not can_clear(s, j, s.hosts[h], need):
            return FULL, h
        mark_victims(s, j, s.hosts[h], need, rule)
    # A victim on several hosts may make room enough without those chosen before it.
    for index in range(s.world.victim_count - 1, -1, -1):
        victim, is_needed = s.jobs[s.victims[index]], False
        victim.mark = NONE
        for h in hosts:
            is_needed |= not covers(room_after_victims(s, s.hosts[h]), need)
        if is_needed:
            victim.mark = s.world.mark
        else:
            s.world.victim_count -= 1
            s.victims[index] = s.victims[s.world.victim_count]
    return LEGAL, 0


@kernel
def _check_victims_are_needed(s: State, p: int, need: Any, ends_hold: bool) -> Fault:
    """With any one of them spared, too few of the hosts that no other job holds have room."""
    for index in range(s.world.victim_count):
        victim, roomy = s.jobs[s.victims[index]], 0
        victim.mark = NONE
        for h in range(s.pools[p].first_host, s.pools[p].end_host):
            host = s.hosts[h]
            if is_open(s, h, need) and covers(room_after_victims(s, host), need):
                roomy += ends_hold or not host.held or _is_chosen(s, h, need.hosts)
        victim.mark = s.world.mark
        if roomy >= need.hosts:
            return NEEDLESS, s.victims[index]
    return LEGAL, 0

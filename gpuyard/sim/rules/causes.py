"""The time that funded jobs queue, by their size and by what stands in their way."""

from gpuyard.scenarios.durations import MINUTE
from gpuyard.sim.accounting.budgets import is_capped
from gpuyard.sim.accounting.totals import measured
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.eviction import has_claim
from gpuyard.sim.rules.feasibility import can_start, fitting_pools, refresh
from gpuyard.sim.tables.hosts import changed_by, covers, is_open, job_on, need_of, soft_room
from gpuyard.sim.tables.records import (
    CAUSES,
    HELD,
    NONE,
    PASSED_OVER,
    PROTECTED,
    SCATTERED,
    SIZE_LIMITS,
    UNALLOCATED,
    UNAVAILABLE,
    WITHIN_SHARE,
)
from gpuyard.sim.tables.state import State

CAUSE_COUNT = len(CAUSES)
LOOK_EVERY = MINUTE  # at the hosts, for a group with no room


@kernel
def count_causes(s: State, until: int) -> None:
    """For the time from now `until` the next instant."""
    world, seconds = s.world, measured(s, s.world.now, until)
    if seconds == 0 or world.funded_queued == 0:
        return
    refresh(s)
    for index in range(world.active_count):
        g = s.groups[index].active
        group = s.groups[g]
        if group.job_class == UNALLOCATED:
            continue
        row = 0
        for limit in SIZE_LIMITS:
            row += CAUSE_COUNT * (s.jobs[group.head].exact_gpus > limit)
        if fitting_pools(s, g):
            free_to_start = _count_free_to_start(s, group.head)
            world.queued_by_cause[row + PASSED_OVER] += seconds * free_to_start
            world.queued_by_cause[row + HELD] += seconds * (group.length - free_to_start)
            continue
        if until > group.cause_until:
            group.cause, group.cause_until = _lack_of_room(s, group.head), world.now + LOOK_EVERY
        world.queued_by_cause[row + group.cause] += seconds * group.length


@kernel
def _count_free_to_start(s: State, j: int) -> int:
    count = 0
    while j != NONE:
        is_free = False
        for p in range(len(s.pools)):
            is_free = is_free or can_start(s, j, p)
        count, j = count + is_free, s.jobs[j].next
    return count


@kernel
def _lack_of_room(s: State, j: int) -> int:
    """It is behind protected jobs if it would fit, were their protection over. Else the GPUs are
    scattered if one pool has enough that it may take now."""
    cause = UNAVAILABLE
    for p in range(len(s.pools)):
        need = need_of(s, s.jobs[j].group, p)
        if need.hosts == 0 or is_capped(s, j, need.hosts * need.gpus):
            continue
        usable = unprotected = gpus = 0
        for h in range(s.pools[p].first_host, s.pools[p].end_host):
            host = s.hosts[h]
            if not is_open(s, h, need) or host.gpus < need.gpus:
                continue
            now = later = soft_room(host)
            for index in range(host.job_count):
                other = job_on(s, host, index)
                if s.jobs[other].job_class != UNALLOCATED and has_claim(s, j, other, p):
                    later = changed_by(s, later, other, 1)
                    now = now if s.jobs[other].protected else changed_by(s, now, other, 1)
            usable, unprotected, gpus = usable + 1, unprotected + covers(later, need), gpus + now[0]
            if unprotected >= need.hosts:
                return PROTECTED
        if usable >= need.hosts and cause != SCATTERED:
            cause = SCATTERED if gpus >= need.hosts * need.gpus else WITHIN_SHARE
    return cause

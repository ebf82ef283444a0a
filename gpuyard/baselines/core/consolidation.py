"""Consolidation: making room for a job by moving running jobs to GPUs that are idle elsewhere.

A move is an eviction, after which the victim is in the queue with its age and finds that room.
"""

from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.eviction import can_clear, may_evict
from gpuyard.sim.tables.hosts import covers, is_open, job_on, need_of, soft_room
from gpuyard.sim.tables.records import NONE, UNALLOCATED
from gpuyard.sim.tables.state import State


@kernel
def mark_movable(s: State, j: int) -> None:
    """Give `world.mark` to jobs that can all be placed again, and whose moving lets `j` fit."""
    for p in range(len(s.pools)):
        s.world.mark += 1
        if need_of(s, s.jobs[j].group, p).hosts > 0 and _clear_hosts(s, j, p):
            return
    s.world.mark += 1


@kernel
def _clear_hosts(s: State, j: int, p: int) -> bool:
    """Clear the emptiest hosts. Meanwhile a host's `price` is the GPUs that it could still take."""
    need, pool = need_of(s, s.jobs[j].group, p), s.pools[p]
    if pool.free + pool.unallocated < need.hosts * need.gpus:
        return False
    for h in range(pool.first_host, pool.end_host):
        s.hosts[h].price = s.hosts[h].soft
    for index in range(need.hosts):
        best = NONE
        for h in range(pool.first_host, pool.end_host):
            host = s.hosts[h]
            emptier = host.price > (NONE if best == NONE else s.hosts[best].price)
            if emptier and is_open(s, h, need) and can_clear(s, j, host, need):
                best = h
        if best == NONE:
            return False
        s.chosen_hosts[index], s.hosts[best].price = best, NONE
    for index in range(need.hosts):
        host = s.hosts[s.chosen_hosts[index]]
        room = host.soft
        for slot in range(host.job_count):
            other = job_on(s, host, slot)
            if room < need.gpus and _move(s, j, other):
                room += s.jobs[other].occupies
        if room < need.gpus:
            return False
    return True


@kernel
def _move(s: State, j: int, other: int) -> bool:
    """Find the tightest room in its pool for a running job, and mark the job if there is any."""
    job = s.jobs[other]
    if job.job_class == UNALLOCATED or job.width > 1:
        return False
    if not (job.resumable and may_evict(s, j, other)):
        return False
    need, best = need_of(s, job.group, job.pool), NONE
    for h in range(s.pools[job.pool].first_host, s.pools[job.pool].end_host):
        host = s.hosts[h]
        fits = host.price >= need.gpus and covers(soft_room(host), need) and is_open(s, h, need)
        if fits and (best == NONE or host.price < s.hosts[best].price):
            best = h
    if best != NONE:
        s.hosts[best].price -= need.gpus
        job.mark = s.world.mark
    return best != NONE

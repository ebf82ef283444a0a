"""Rule 9: hosts fail, drain and are repaired. Where outages overlap, the later repair holds.

A cordon is a drain that stops no job. A person stops whatever is still on a host. A resize takes
GPUs out of service, or brings them back, and stops no job.
"""

from typing import Any

from gpuyard.sim.accounting.capacity import withhold
from gpuyard.sim.accounting.totals import measured
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.holds import release_hold
from gpuyard.sim.rules.lifecycle import stop, take_down
from gpuyard.sim.tables.event_log import write
from gpuyard.sim.tables.host_index import index_host
from gpuyard.sim.tables.hosts import invalidate, job_on
from gpuyard.sim.tables.records import (
    BY_DRAIN,
    BY_FAILURE,
    DRAIN,
    DRAINING,
    FAIL,
    LOG_CORDON,
    LOG_DRAIN,
    LOG_FAIL,
    LOG_PERSON,
    LOG_REPAIR,
    NONE,
    PERSON,
    UP,
)
from gpuyard.sim.tables.state import State


@kernel
def begin_outage(s: State, outage: Any) -> None:
    world, host, kind = s.world, s.hosts[outage.host], outage.kind
    if kind == PERSON:
        if host.state != DRAINING or host.state_since > outage.since:
            return
        world.visits += world.now >= world.warmup
    write(s, (LOG_FAIL, LOG_DRAIN, LOG_CORDON, LOG_PERSON)[kind], NONE, outage.host, 0)
    if host.held:
        release_hold(s, host.pool)
    invalidate(s, host.pool)
    host.repair_after = max(host.repair_after, outage.repair_after)
    if host.job_count == 0:
        take_down(s, outage.host)
        return
    if host.state == UP:  # it goes down as its last job stops
        host.state, host.state_since, host.evicting = DRAINING, world.now, False
    host.evicting |= kind == DRAIN
    for index in range(host.job_count - 1, -1, -1):
        j = job_on(s, host, index)
        exposed = world.preemption and not (s.jobs[j].protected or s.jobs[j].pinned)
        if kind in (FAIL, PERSON) or (kind == DRAIN and exposed):
            stop(s, j, BY_FAILURE if kind == FAIL else BY_DRAIN)


@kernel
def resize(s: State, p: int, gpus: int) -> None:
    """Keep a pool's first `gpus` in service, so that its last hosts are the first to go."""
    pool = s.pools[p]
    for h in range(pool.first_host, pool.end_host):
        host = s.hosts[h]
        left = gpus - (h - pool.first_host) * pool.gpus_per_host
        gained = min(max(0, left), pool.gpus_per_host) - host.gpus
        if host.held and gained < 0:
            release_hold(s, p)
        host.gpus += gained
        host.free += gained
        host.soft += gained
        index_host(s, h)
        withhold(s, h)
    invalidate(s, p)


@kernel
def count_downtime(s: State, h: int) -> None:
    pool, seconds = s.pools[s.hosts[h].pool], measured(s, s.hosts[h].state_since, s.world.now)
    pool.down_time += pool.gpus_per_host / s.world.unit * seconds


@kernel
def repair(s: State, h: int) -> None:
    pool = s.pools[s.hosts[h].pool]
    count_downtime(s, h)
    s.hosts[h].state = UP
    s.world.available += pool.gpus_per_host
    pool.free += pool.gpus_per_host
    withhold(s, h)
    invalidate(s, s.hosts[h].pool)
    write(s, LOG_REPAIR, NONE, h, 0)

"""Totals that only the critic sees: what the moves so far have committed the cluster to.

A move's effect on the queues comes hours later. These show it at once, from estimates alone.
"""

import numpy as np

from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.eviction import wasted_by_evicting
from gpuyard.sim.rules.holds import hold_deadline
from gpuyard.sim.tables.hosts import job_on
from gpuyard.sim.tables.records import DEBUG, LARGE, NEVER, NONE, SMALL, UNALLOCATED
from gpuyard.sim.tables.state import State

OUTLOOK = 18


@kernel
def write_outlook(s: State, out: np.ndarray) -> None:
    world = s.world
    protected = committed = at_risk = unallocated_jobs = blocked = 0.0
    for h in range(len(s.hosts)):
        host = s.hosts[h]
        latest = 0.0
        for index in range(host.job_count):
            j = job_on(s, host, index)
            job = s.jobs[j]
            if job.job_class == UNALLOCATED:
                at_risk += wasted_by_evicting(s, j) / job.width
                unallocated_jobs += 1
                continue
            left = 4 * HOUR if job.estimated_end == NEVER else job.estimated_end - world.now
            left = min(max(left, HOUR / 4), 24 * HOUR)
            gpus = job.occupies / job.width
            committed += gpus * left * s.pools[host.pool].speed
            protected += gpus * min(left, max(0, job.protected_until - world.now))
            latest = max(latest, left)
        blocked += latest
    gang_gpus = groups = widest = held = cleared = soon = 0.0
    for index in range(world.active_count):
        group = s.groups[s.groups[index].active]
        groups += group.job_class != UNALLOCATED
        if group.gang:
            gang_gpus += group.length * s.jobs[group.head].gpus
            widest += group.length * s.jobs[group.head].gpus ** 2
    for p in range(len(s.pools)):
        pool = s.pools[p]
        if pool.holder != NONE and s.jobs[pool.holder].job_class == LARGE:
            gpus, hours = s.jobs[pool.holder].gpus, max(0, hold_deadline(s, p) - world.now) / HOUR
            held += gpus
            cleared += gpus * pool.cleared**2
            soon += gpus / (1 + hours / 4)
    gpus = world.gpus
    out[0] = protected / (gpus * HOUR)
    out[1] = committed / (gpus * 4 * HOUR)
    out[2] = at_risk / (gpus * HOUR / 16)
    out[3] = unallocated_jobs / (gpus / 16)
    out[4] = blocked / (len(s.hosts) * 4 * HOUR)
    out[5] = np.log1p(gang_gpus / gpus)
    out[6] = np.log1p(groups) / 2
    out[7] = held / (gpus / 2)
    out[8] = min(world.queued_gpus[LARGE] / gpus, 8.0) / 2
    out[9] = np.log1p(world.queued_jobs[SMALL]) / 2
    out[10] = np.log1p(world.queued_jobs[DEBUG]) / 2
    out[11] = np.log2(gpus / 256) / 2
    out[12] = cleared / (gpus / 4)
    out[13] = soon / (gpus / 4)
    out[14] = min(widest / (gpus * 64), 8.0) / 2
    out[15] = np.log1p(4 * widest / (gpus * 64)) / 2
    out[16] = np.log1p(world.large_queued[0]) / 2
    out[17] = np.log1p(world.large_queued[1]) / 2

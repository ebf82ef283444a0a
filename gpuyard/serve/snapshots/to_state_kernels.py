"""The compiled part of restoring a snapshot: jobs into queues and onto hosts, and their charges."""

import numpy as np

from gpuyard.sim.accounting.budgets import count_placed
from gpuyard.sim.accounting.checkpoints import startup_of
from gpuyard.sim.accounting.end_times import estimated_end
from gpuyard.sim.accounting.totals import count_demand, count_queued, count_running
from gpuyard.sim.accounting.usage import charge, refresh_ranks
from gpuyard.sim.jit.decorators import entry, kernel
from gpuyard.sim.rules.holds import hold_deadline
from gpuyard.sim.tables.hosts import expose, need_of, occupy
from gpuyard.sim.tables.queues import dequeue, enqueue
from gpuyard.sim.tables.records import DISPATCHED, NONE, REJECTED, RUNNING, UNALLOCATED
from gpuyard.sim.tables.state import State

# A row for each host of each placed job, a job's rows together.
PLACE = np.dtype([("job", np.int64), ("host", np.int64)], align=True)


@entry
def resume(s: State, places: np.ndarray, used: np.ndarray) -> None:
    """`used` has each team's GPU-seconds. The placed jobs have their `pool` and `start` set."""
    for team in range(len(used)):
        charge(s, team, NONE, used[team], 0, 0)
    for at in range(len(places)):
        j, h = places[at].job, places[at].host
        job = s.jobs[j]
        if job.host == NONE:
            _place(s, j)
        occupy(s, j, h)
        if job.job_class != UNALLOCATED and not job.protected and s.world.preemption:
            expose(s, j, h)
    for j in range(len(s.jobs)):
        job = s.jobs[j]
        if job.status == REJECTED:
            continue
        count_demand(s, j, 1)
        if job.status == RUNNING:
            count_running(s, j, 1)
            continue
        since = job.queued_since
        count_queued(s, j, 1)
        job.queued_since = since
        if job.status != DISPATCHED:
            enqueue(s, j)
    refresh_ranks(s)


@entry
def set_aside(s: State, j: int) -> None:
    """Take a waiting job, and those like it, out of the rest of this pass."""
    group = s.groups[s.jobs[j].group]
    while group.head != NONE:
        dequeue(s, group.head)


@entry
def update_deadlines(s: State) -> None:
    refresh_ranks(s)
    for p in range(len(s.pools)):
        if s.pools[p].holder != NONE:
            hold_deadline(s, p)


@kernel
def _place(s: State, j: int) -> None:
    world, job = s.world, s.jobs[j]
    need = need_of(s, job.group, job.pool)
    job.status = DISPATCHED if job.start > world.now else RUNNING
    job.width, job.occupies = need.hosts, need.hosts * need.gpus
    count_placed(s, j, 1)
    job.estimated_end = estimated_end(s, j, job.pool, job.start)
    if job.job_class == UNALLOCATED:
        return
    job.protected_until = job.start + startup_of(s, j) + job.protection
    ahead = max(0, job.protected_until - max(world.now, job.start))
    charge(s, job.team, NONE, job.occupies * ahead, 0, 0)
    job.protected = job.protected_until > world.now

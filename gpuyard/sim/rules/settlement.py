"""A stay that ends, split into start-up, checkpoints, work kept and time lost."""

from gpuyard.sim.accounting.checkpoints import kept_seconds, startup_of, worked_in
from gpuyard.sim.accounting.predictions import remember
from gpuyard.sim.accounting.totals import count_running, measured
from gpuyard.sim.extensions.services import count_served
from gpuyard.sim.extensions.time_slices import work_by
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.event_log import write_stay
from gpuyard.sim.tables.records import (
    BY_DRAIN,
    BY_EVICTION,
    BY_FINISH,
    BY_HORIZON,
    BY_MEMORY,
    BY_RETIREMENT,
    LOG_STOP,
    NONE,
    UNALLOCATED,
)
from gpuyard.sim.tables.state import State


@kernel
def settle_stay(s: State, j: int, ending: int) -> None:
    world, job = s.world, s.jobs[j]
    count_running(s, j, -1)
    write_stay(s, LOG_STOP, j, ending)
    working_from = min(world.now, job.start + startup_of(s, j))
    kept = world.now - working_from
    if ending not in (BY_FINISH, BY_HORIZON, BY_RETIREMENT):
        kept = 0 if ending == BY_MEMORY else kept_seconds(s, j, ending in (BY_EVICTION, BY_DRAIN))
    worked = worked_in(s, job, kept)
    work = work_by(s, j, worked) if s.pools[job.pool].time_slices else worked * job.speed
    work = job.work if ending == BY_FINISH else work
    _count_time(s, j, working_from, kept, worked)
    if job.job_class != UNALLOCATED and kept > 0:
        counted = measured(s, working_from, working_from + kept)
        world.work_done += job.exact_gpus * work * counted / kept
    job.worked += worked
    job.work -= work
    own = s.predictions[j]
    own.done += work
    if ending == BY_FINISH:
        remember(s.histories[own.history], own.done, own.stated)
    # A job that has outlived its estimate has none.
    job.estimate = job.estimate - work if job.estimate - work > 1e-6 else 0.0
    if ending == BY_EVICTION:
        job.preemptions += 1
        world.preemptions += world.now >= world.warmup


@kernel
def _count_time(s: State, j: int, working_from: int, kept: int, worked: int) -> None:
    world, job = s.world, s.jobs[j]
    gpus, pool = job.occupies / world.unit, s.pools[job.pool]
    starting = gpus * measured(s, job.start, working_from)
    lost = gpus * measured(s, working_from + kept, world.now)
    counted = gpus * measured(s, working_from, working_from + kept)
    paused = counted * (kept - worked) / max(1, kept)
    world.startup_time += starting
    world.startup_time -= gpus * measured(s, job.start, job.start + startup_of(s, j))
    world.lost_time += lost
    world.paused_time += paused
    if job.job_class == UNALLOCATED:
        world.unallocated_kept_time += counted - paused
    pool.occupied_time += starting + counted + lost
    pool.wasted_time += starting + lost
    busy = min(1.0, job.exact_gpus / gpus)
    if len(s.terms) > 0:
        busy *= s.terms[j].busy
        if s.terms[j].service != NONE:
            count_served(s, s.terms[j].service, working_from)
    world.busy_time += busy * (counted - paused + lost)

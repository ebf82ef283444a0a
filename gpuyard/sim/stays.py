"""A job's life: it arrives, is dispatched, begins a stay on GPUs, and stops (rules 3, 5 and 8)."""

from gpuyard.sim.accounts import count_demand, count_queued, count_running, measured
from gpuyard.sim.compiling import kernel
from gpuyard.sim.eviction import kept_seconds
from gpuyard.sim.holds import estimated_end, release_hold, seconds_for
from gpuyard.sim.hosts import need_of, next_host, occupy, reopen, vacate
from gpuyard.sim.journal import write
from gpuyard.sim.queues import dequeue, enqueue
from gpuyard.sim.records import (
    BY_DRAIN,
    BY_EVICTION,
    BY_FAILURE,
    BY_FINISH,
    BY_HORIZON,
    DISPATCHED,
    DOWN,
    DRAINING,
    FAILED,
    FINISHED,
    GAVE_UP,
    LOG_BEGIN,
    LOG_DISPATCH,
    LOG_DOWN,
    LOG_STOP,
    NEVER,
    NONE,
    PREEMPTED,
    REJECTED,
    RUNNING,
    UNALLOCATED,
)
from gpuyard.sim.state import State
from gpuyard.sim.timers import GIVE_UP_PHASE, HOST_PHASE, JOB_PHASE, cancel_timer, set_timer
from gpuyard.sim.usage import charge


@kernel
def arrive(s: State, j: int) -> None:
    count_demand(s, j, 1)
    if s.groups[s.jobs[j].group].pools != 0:
        count_queued(s, j, 1)
        _wait(s, j)
    else:
        _leave(s, j, REJECTED)


@kernel
def give_up(s: State, j: int) -> None:
    release_hold(s, s.jobs[j].hold_pool)
    dequeue(s, j)
    count_queued(s, j, -1)
    _leave(s, j, GAVE_UP)


@kernel
def dispatch(s: State, j: int, p: int, delay: int) -> None:
    """Give `s.chosen_hosts` to a waiting job. It is protected now, and begins after `delay`."""
    world, job = s.world, s.jobs[j]
    need = need_of(s, job.group, p)
    release_hold(s, job.hold_pool)
    dequeue(s, j)
    job.status, job.pool, job.host = DISPATCHED, p, NONE
    job.width, job.occupies = need.hosts, need.hosts * need.gpus
    job.start = world.now + delay
    job.end = job.start + world.startup + seconds_for(job.work, s.pools[p].speed)
    job.estimated_end = estimated_end(s, j, p, job.start)
    job.protected = job.job_class != UNALLOCATED
    if job.protected:
        job.protected_until = job.start + world.startup + job.protection
        charge(s, job.team, job.occupies * (job.protected_until - job.start), 0, 0)
    for index in range(need.hosts):
        occupy(s, j, s.chosen_hosts[index])
        write(s, LOG_DISPATCH, j, s.chosen_hosts[index], job.start)
    if delay > 0:
        set_timer(s, j, job.start, JOB_PHASE)
    else:
        _begin(s, j)


@kernel
def on_timer(s: State, j: int) -> None:
    """A placed job's delay, protection or work is over."""
    job = s.jobs[j]
    if job.status == DISPATCHED:
        _begin(s, j)
    elif job.end == s.world.now:
        stop(s, j, BY_FINISH)
    else:
        _end_protection(s, j)


@kernel
def stop(s: State, j: int, ending: int) -> None:
    """Take a placed job off its hosts. One that had not begun loses nothing, and waits on."""
    world, job = s.world, s.jobs[j]
    cancel_timer(s, j)
    if job.protected:
        ahead = job.protected_until - max(world.now, job.start)
        charge(s, job.team, -job.occupies * ahead, 0, 0)
    elif job.job_class != UNALLOCATED:
        charge(s, job.team, 0, -job.occupies, world.now)
    begun = job.status == RUNNING
    if begun:
        settle_stay(s, j, ending)
    while job.host != NONE:
        h = vacate(s, j)
        if s.hosts[h].state == DRAINING and s.hosts[h].job_count == 0:
            take_down(s, h)
    job.protected = False
    if ending == BY_FINISH:
        _leave(s, j, FINISHED)
    elif begun and not job.resumable:
        _leave(s, j, FAILED if ending == BY_FAILURE else PREEMPTED)
    else:
        if begun:
            count_queued(s, j, 1)
        _wait(s, j)


@kernel
def settle_stay(s: State, j: int, ending: int) -> None:
    """Split a stay that ends now into start-up, work kept and time lost."""
    world, job = s.world, s.jobs[j]
    count_running(s, j, -1)
    write(s, LOG_STOP, j, ending, job.occupies)
    working_from = min(world.now, job.start + world.startup)
    whole = ending in (BY_FINISH, BY_HORIZON)
    kept = world.now - working_from if whole else kept_seconds(s, j)
    work = job.work if ending == BY_FINISH else kept * s.pools[job.pool].speed
    world.startup_time += job.occupies * measured(s, job.start, working_from)
    world.startup_time -= job.occupies * measured(s, job.start, job.start + world.startup)
    world.lost_time += job.occupies * measured(s, working_from + kept, world.now)
    counted = measured(s, working_from, working_from + kept)
    if job.job_class == UNALLOCATED:
        world.unallocated_kept_time += job.occupies * counted
    elif kept > 0:
        world.work_done += job.exact_gpus * work * counted / kept
    job.worked += kept
    job.work -= work
    # A job that has outlived its estimate has none.
    job.estimate = job.estimate - work if job.estimate - work > 1e-6 else 0.0
    if ending == BY_EVICTION:
        job.preemptions += 1
        world.preemptions += world.now >= world.warmup


@kernel
def take_down(s: State, h: int) -> None:
    """An empty host leaves the cluster until it is repaired."""
    world, host = s.world, s.hosts[h]
    if host.state != DOWN:
        host.state = DOWN
        world.available -= s.pools[host.pool].gpus_per_host
        s.pools[host.pool].free -= s.pools[host.pool].gpus_per_host
        write(s, LOG_DOWN, NONE, h, 0)
    host.repair_at = max(host.repair_at, world.now + host.repair_after)
    host.repair_after = 0
    set_timer(s, len(s.jobs) + h, host.repair_at, HOST_PHASE)


@kernel
def _wait(s: State, j: int) -> None:
    job = s.jobs[j]
    enqueue(s, j)
    if job.first_start == NONE and job.patience != NEVER:
        set_timer(s, j, max(s.world.now, job.submit + job.patience), GIVE_UP_PHASE)


@kernel
def _begin(s: State, j: int) -> None:
    world, job = s.world, s.jobs[j]
    job.status = RUNNING
    if job.first_start == NONE:
        job.first_start = world.now
    count_queued(s, j, -1)
    count_running(s, j, 1)
    # Booked at once, so that a reward follows the start; `settle_stay` returns what is not used.
    world.startup_time += job.occupies * measured(s, job.start, job.start + world.startup)
    write(s, LOG_BEGIN, j, NONE, job.occupies)
    set_timer(s, j, min(job.end, job.protected_until) if job.protected else job.end, JOB_PHASE)


@kernel
def _end_protection(s: State, j: int) -> None:
    job = s.jobs[j]
    job.protected = False
    charge(s, job.team, 0, job.occupies, s.world.now)
    set_timer(s, j, job.end, JOB_PHASE)
    if not s.world.preemption:
        return
    reopen(s, job.pool)
    h, draining = job.host, False
    while h != NONE:
        s.hosts[h].exposed += job.occupies // job.width
        draining |= s.hosts[h].state == DRAINING
        h = next_host(s, j, h)
    if draining:
        stop(s, j, BY_DRAIN)


@kernel
def _leave(s: State, j: int, status: int) -> None:
    s.jobs[j].status, s.jobs[j].ended_at = status, s.world.now
    s.world.ended += 1
    count_demand(s, j, -1)

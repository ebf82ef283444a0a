"""A job's life: it arrives, is dispatched, begins a stay on GPUs, and stops (rules 3, 5 and 8)."""

import math

from gpuyard.sim.accounting.budgets import count_placed, is_capped
from gpuyard.sim.accounting.capacity import withhold
from gpuyard.sim.accounting.checkpoints import startup_of
from gpuyard.sim.accounting.end_times import estimated_end, seconds_for, set_end
from gpuyard.sim.accounting.predictions import predict
from gpuyard.sim.accounting.totals import count_demand, count_queued, count_running, measured
from gpuyard.sim.accounting.usage import charge
from gpuyard.sim.extensions.dependencies import block, tell_dependants
from gpuyard.sim.extensions.racks import spans_racks
from gpuyard.sim.extensions.sessions import take_seat
from gpuyard.sim.extensions.time_slices import quietest_gpu, repace
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.holds import release_hold
from gpuyard.sim.rules.settlement import settle_stay
from gpuyard.sim.tables.event_log import write, write_stay
from gpuyard.sim.tables.hosts import expose, invalidate_plans, need_of, next_host, occupy, vacate
from gpuyard.sim.tables.queues import dequeue, enqueue
from gpuyard.sim.tables.records import (
    BY_DRAIN,
    BY_FAILURE,
    BY_FINISH,
    BY_MEMORY,
    BY_RETIREMENT,
    BY_TIME_LIMIT,
    DISPATCHED,
    DOWN,
    DRAINING,
    FAILED,
    FINISHED,
    GAVE_UP,
    LEAST_FRAGMENTATION,
    LOG_BEGIN,
    LOG_DISPATCH,
    LOG_DOWN,
    NEVER,
    NONE,
    ON_CPU,
    PREEMPTED,
    REJECTED,
    RUNNING,
    UNALLOCATED,
)
from gpuyard.sim.tables.state import State
from gpuyard.sim.tables.timers import (
    GIVE_UP_PHASE,
    HOST_PHASE,
    JOB_PHASE,
    cancel_timer,
    set_stay_timer,
    set_timer,
)


@kernel
def arrive(s: State, j: int) -> None:
    has_terms = len(s.terms) > 0
    if has_terms and take_seat(s, j):
        return
    if s.groups[s.jobs[j].group].pools == 0:
        _end(s, j, REJECTED)
    elif has_terms and s.terms[j].doomed:
        _end(s, j, GAVE_UP)
    elif not (has_terms and block(s, j)):
        _ask(s, j)


@kernel
def unblock(s: State, j: int) -> None:
    s.world.blocked -= 1
    s.jobs[j].submit = s.world.now
    _ask(s, j)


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
    if world.save_time > 0 and job.first_start != NONE:
        job.start = max(job.start, job.queued_since + world.save_time)
    job.speed = need.speed * (s.pools[p].cross_rack_speed if spans_racks(s, p, need.hosts) else 1)
    set_end(s, j, seconds_for(job.work, job.speed))
    job.estimated_end = estimated_end(s, j, p, job.start)
    job.protected = job.job_class != UNALLOCATED
    if job.protected:
        job.protected_until = job.start + startup_of(s, j) + job.protection
        charge(s, job.team, p, job.occupies * (job.protected_until - job.start), 0, 0)
    if s.pools[p].time_slices:
        terms = s.terms[j]
        terms.gpu = quietest_gpu(s, s.hosts[s.chosen_hosts[0]], NEVER)[0]
        terms.paced_at, terms.done = 0, 0.0
    for index in range(need.hosts):
        occupy(s, j, s.chosen_hosts[index])
        write(s, LOG_DISPATCH, j, s.chosen_hosts[index], job.start)
    if s.pools[p].time_slices:
        repace(s, s.hosts[job.host], s.terms[j].gpu)
    count_placed(s, j, 1)
    if world.capped:
        _release_capped_holds(s)
    if job.start > world.now:
        set_timer(s, j, job.start, JOB_PHASE)
    else:
        _begin(s, j)


@kernel
def on_timer(s: State, j: int) -> None:
    """A placed job's delay, protection or work is over."""
    job = s.jobs[j]
    if job.status == DISPATCHED:
        _begin(s, j)
    elif job.status == ON_CPU:
        s.world.on_cpu -= 1
        _end(s, j, FINISHED if s.terms[j].fate == BY_FINISH else FAILED)
    elif job.end == s.world.now:
        stop(s, j, s.terms[j].fate if len(s.terms) > 0 else BY_FINISH)
    else:
        _end_protection(s, j)


@kernel
def stop(s: State, j: int, ending: int) -> None:
    """Take a placed job off its hosts. One that had not begun loses nothing, and waits on."""
    world, job = s.world, s.jobs[j]
    cancel_timer(s, j)
    if job.protected:
        ahead = job.protected_until - max(world.now, job.start)
        charge(s, job.team, job.pool, -job.occupies * ahead, 0, 0)
    elif job.job_class != UNALLOCATED:
        charge(s, job.team, job.pool, 0, -job.occupies, world.now)
    begun = job.status == RUNNING
    if begun:
        settle_stay(s, j, ending)
    while job.host != NONE:
        h = vacate(s, j)
        withhold(s, h)
        if s.pools[job.pool].time_slices:
            repace(s, s.hosts[h], s.terms[j].gpu)
        if s.hosts[h].state == DRAINING and s.hosts[h].job_count == 0:
            take_down(s, h)
    job.protected = False
    count_placed(s, j, -1)
    if len(s.terms) > 0:
        s.terms[j].fate = ending
    if ending in (BY_FINISH, BY_RETIREMENT):
        _leave(s, j, FINISHED)
    elif ending in (BY_MEMORY, BY_TIME_LIMIT):
        _leave(s, j, FAILED)
    elif begun and not job.resumable:
        _leave(s, j, FAILED if ending == BY_FAILURE else PREEMPTED)
    else:
        if begun:
            _begin_wait(s, j)
        _wait(s, j)


@kernel
def take_down(s: State, h: int) -> None:
    """An empty host leaves the cluster until it is repaired."""
    world, host = s.world, s.hosts[h]
    if host.state != DOWN:
        host.state, host.state_since = DOWN, world.now
        world.repairs += world.now >= world.warmup
        world.available -= s.pools[host.pool].gpus_per_host
        s.pools[host.pool].free -= s.pools[host.pool].gpus_per_host
        withhold(s, h)
        write(s, LOG_DOWN, NONE, h, 0)
    host.repair_at = max(host.repair_at, world.now + host.repair_after)
    host.repair_after = 0
    set_timer(s, len(s.jobs) + h, host.repair_at, HOST_PHASE)


@kernel
def _begin_wait(s: State, j: int) -> None:
    count_queued(s, j, 1)
    if s.world.predicts:
        predict(s, j)


@kernel
def _wait(s: State, j: int) -> None:
    job = s.jobs[j]
    enqueue(s, j)
    last = job.submit + job.patience if job.first_start == NONE else NEVER
    if len(s.terms) > 0:
        last = min(last, s.terms[j].until)
    if last < NEVER:
        set_timer(s, j, max(s.world.now, last), GIVE_UP_PHASE)


@kernel
def _ask(s: State, j: int) -> None:
    count_demand(s, j, 1)
    _begin_wait(s, j)
    _wait(s, j)
    if len(s.terms) > 0:
        s.terms[j].asks = True
    if s.world.placement == LEAST_FRAGMENTATION:
        s.sizes[0] += 1
        s.sizes[min(math.ceil(s.jobs[j].exact_gpus), len(s.sizes) - 1)] += 1
        for p in range(len(s.pools)):
            s.pools[p].changes += 1


@kernel
def _release_capped_holds(s: State) -> None:
    for p in range(len(s.pools)):
        holder = s.pools[p].holder
        if holder != NONE:
            need = need_of(s, s.jobs[holder].group, p)
            if is_capped(s, holder, need.hosts * need.gpus):
                release_hold(s, p)


@kernel
def _begin(s: State, j: int) -> None:
    world, job = s.world, s.jobs[j]
    job.status = RUNNING
    if job.first_start == NONE:
        job.first_start = world.now
    count_queued(s, j, -1)
    count_running(s, j, 1)
    # Booked at once, so that a reward follows the start; `settle_stay` returns what is not used.
    starting = measured(s, job.start, job.start + startup_of(s, j))
    world.startup_time += job.occupies / world.unit * starting
    write_stay(s, LOG_BEGIN, j, NONE)
    set_stay_timer(s, j)


@kernel
def _end_protection(s: State, j: int) -> None:
    job = s.jobs[j]
    job.protected = False
    charge(s, job.team, job.pool, 0, job.occupies, s.world.now)
    set_timer(s, j, job.end, JOB_PHASE)
    if not s.world.preemption:
        return
    invalidate_plans(s, job.pool)
    h, draining = job.host, False
    while h != NONE:
        expose(s, j, h)
        draining |= s.hosts[h].state == DRAINING and s.hosts[h].evicting
        h = next_host(s, j, h)
    if draining and not job.pinned:
        stop(s, j, BY_DRAIN)


@kernel
def _leave(s: State, j: int, status: int) -> None:
    count_demand(s, j, -1)
    _end(s, j, status)


@kernel
def _end(s: State, j: int, status: int) -> None:
    s.jobs[j].status, s.jobs[j].ended_at = status, s.world.now
    s.world.ended += 1
    if len(s.links) > 0:
        tell_dependants(s, j)

"""Totals that only the critic sees: what the moves so far have committed the cluster to.

A move's effect on the costs comes hours later. These show it at once, from estimates alone. Each is
scaled to lie mostly between 0 and 1.
"""

from typing import NamedTuple

import numpy as np

from gpuyard.scenarios.durations import DAY, HOUR, WEEK
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.rules.eviction import wasted_by_evicting
from gpuyard.sim.rules.holds import hold_deadline
from gpuyard.sim.tables.hosts import job_on
from gpuyard.sim.tables.records import DEBUG, LARGE, NEVER, NONE, SMALL, UNALLOCATED
from gpuyard.sim.tables.state import State


class Running(NamedTuple):
    protected: float  # GPU time that funded jobs have ahead before they can be evicted
    committed: float  # and before they should end
    at_risk: float  # GPU time that evicting every unallocated job would lose
    unallocated_jobs: float
    hosts_blocked: float  # time until each host should be clear


class Waiting(NamedTuple):
    cluster_size: float
    groups: float
    debug_jobs: float
    small_jobs: float
    large_jobs: float  # on one host
    gangs: float
    large_gpus: float
    gang_gpus: float
    gang_gpus_squared: float
    log_gang_gpus_squared: float


class Held(NamedTuple):
    gpus: float  # of the large jobs that have a hold
    cleared: float
    due_soon: float


class Owed(NamedTuple):
    """How the teams' shortfall would change if each went on running what it runs now."""

    shortfall: float
    gained_in_2_hours: float
    gained_in_12_hours: float
    made_up_in_2_hours: float
    made_up_in_12_hours: float
    waiting_while_behind: float  # GPUs of the teams that are behind


class Clock(NamedTuple):
    """Jobs come by day, and on weekdays."""

    day_sine: float
    day_cosine: float
    week_sine: float
    week_cosine: float


CRITIC_COLUMNS = sum(len(part._fields) for part in (Running, Waiting, Held, Owed, Clock))


@kernel
def write_critic_features(s: State, out: np.ndarray) -> None:
    day, week = 2 * np.pi * s.world.now / DAY, 2 * np.pi * s.world.now / WEEK
    clock = Clock(np.sin(day), np.cos(day), np.sin(week), np.cos(week))
    totals = _running(s)[:] + _waiting(s)[:] + _held(s)[:] + _owed(s)[:] + clock[:]
    for column, value in enumerate(totals):
        out[column] = min(max(value, -2.0), 3.0)


@inline
def _running(s: State) -> Running:
    world = s.world
    protected = committed = at_risk = unallocated_jobs = blocked = 0.0
    for h in range(len(s.hosts)):
        host, latest = s.hosts[h], 0.0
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
    return Running(
        protected=protected / (world.gpus * HOUR),
        committed=committed / (world.gpus * 4 * HOUR),
        at_risk=at_risk / (world.gpus * HOUR / 16),
        unallocated_jobs=unallocated_jobs / (world.gpus / world.unit / 16),
        hosts_blocked=blocked / (len(s.hosts) * 4 * HOUR),
    )


@inline
def _waiting(s: State) -> Waiting:
    world, groups, gang_gpus, squares = s.world, 0.0, 0.0, 0.0
    for index in range(world.active_count):
        group = s.groups[s.groups[index].active]
        groups += group.job_class != UNALLOCATED
        if group.gang:
            gpus = s.jobs[group.head].gpus
            gang_gpus += group.length * gpus / world.gpus
            squares += group.length * gpus / world.gpus * gpus / (64 * world.unit)
    return Waiting(
        cluster_size=np.log2(world.gpus / world.unit / 256) / 2,
        groups=np.log1p(groups) / 2,
        debug_jobs=np.log1p(world.queued_jobs[DEBUG]) / 2,
        small_jobs=np.log1p(world.queued_jobs[SMALL]) / 2,
        large_jobs=np.log1p(world.large_queued[0]) / 2,
        gangs=np.log1p(world.large_queued[1]) / 2,
        large_gpus=min(world.queued_gpus[LARGE] / world.gpus, 8.0) / 2,
        gang_gpus=np.log1p(gang_gpus),
        gang_gpus_squared=min(squares, 8.0) / 2,
        log_gang_gpus_squared=np.log1p(4 * squares) / 2,
    )


@inline
def _held(s: State) -> Held:
    held = cleared = soon = 0.0
    for p in range(len(s.pools)):
        pool = s.pools[p]
        if pool.holder != NONE and s.jobs[pool.holder].job_class == LARGE:
            part = s.jobs[pool.holder].gpus / s.world.gpus
            hours = max(0, hold_deadline(s, p) - s.world.now) / HOUR
            held += part
            cleared += part * pool.cleared**2
            soon += part / (1 + hours / 4)
    return Held(gpus=2 * held, cleared=4 * cleared, due_soon=4 * soon)


@inline
def _owed(s: State) -> Owed:
    world = s.world
    left = (world.week_end - world.now) / HOUR
    soon, later = min(2.0, left), min(12.0, left)
    gained_soon = gained_later = made_up_soon = made_up_later = waiting = 0.0
    for index in range(1, len(s.branches)):
        team = s.branches[index]
        behind = (team.week_owed - team.week_delivered) * world.unit / HOUR
        rate = min(float(team.demand), team.share * world.available) - team.running
        by_soon = max(0.0, behind + rate * soon) - max(0.0, behind)
        by_later = max(0.0, behind + rate * later) - max(0.0, behind)
        gained_soon, made_up_soon = gained_soon + max(0, by_soon), made_up_soon - min(0, by_soon)
        gained_later += max(0, by_later)
        made_up_later -= min(0, by_later)
        waiting += (behind > 0) * (team.demand - team.running)
    return Owed(
        shortfall=np.log1p(world.open_shortfall * world.unit / (world.gpus * HOUR)),
        gained_in_2_hours=3 * gained_soon / world.gpus,
        gained_in_12_hours=gained_later / (2 * world.gpus),
        made_up_in_2_hours=3 * made_up_soon / world.gpus,
        made_up_in_12_hours=made_up_later / world.gpus,
        waiting_while_behind=np.log1p(2 * max(0.0, waiting) / world.gpus),
    )

"""The values of the features that `feature_names` lists, in its order."""

import itertools
from typing import Any

import numpy as np

from gpuyard.scenarios.durations import DAY, HOUR, MINUTE, WEEK
from gpuyard.sim.accounting.budgets import room_under_caps
from gpuyard.sim.accounting.usage import account, entitlement, usage, usage_span
from gpuyard.sim.extensions.dependencies import dependants
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.observation.feature_names import CANDIDATE_FEATURES, CLUSTER_FEATURES, SECTIONS
from gpuyard.sim.rules.holds import hold_deadline, ready_time
from gpuyard.sim.rules.moves import renewal_gain
from gpuyard.sim.rules.plans import plan_summary
from gpuyard.sim.tables.hosts import need_of
from gpuyard.sim.tables.records import (
    DEBUG,
    DRAINING,
    HOLD,
    LARGE,
    LARGE_GPUS,
    NEVER,
    NONE,
    SMALL,
    TAKE_OVER,
    UNALLOCATED,
    UP,
)
from gpuyard.sim.tables.state import State

CANDIDATE_COLUMNS, CLUSTER_COLUMNS = len(CANDIDATE_FEATURES), len(CLUSTER_FEATURES)
PRESSURE, CLAIMED = map(list(CLUSTER_FEATURES).index, ("pressure", "claimed"))
JOB_AT, START_AT, SPARE_AT, HOLD_AT, RARER_AT, _ = itertools.accumulate(map(len, SECTIONS.values()))


@kernel
def describe(s: State, rows: np.ndarray, cluster: np.ndarray) -> None:
    """Write a row for each offer, and the cluster's row."""
    _describe_cluster(s, cluster)
    for at in range(s.world.candidate_count):
        candidate, row = s.candidates[at], rows[at]
        for column in range(CANDIDATE_COLUMNS):
            row[column] = 0.0
        funded = s.jobs[candidate.job].job_class != UNALLOCATED
        row[2 if candidate.verb == HOLD else 0 if funded else 1] = 1.0
        row[3], row[4] = candidate.fair_share, candidate.fifo
        if s.world.has_rare_features:
            _describe_rarer(s, candidate, row[RARER_AT:])
        if not funded:
            _describe_spare(s, candidate, row[SPARE_AT:])
            continue
        _describe_job(s, candidate, row[JOB_AT:], cluster[PRESSURE], cluster[CLAIMED])
        if candidate.verb == HOLD:
            _describe_hold(s, candidate, row[HOLD_AT:])
        else:
            _describe_start(s, candidate, row[START_AT:])


@inline
def saturate(amount: float, at: float) -> Any:
    return np.float32(amount) / (np.float32(abs(amount)) + np.float32(at))


@inline
def _estimate(job: Any) -> float:
    return job.estimate if job.estimate > 0 else 2 * HOUR


@inline
def _gpus(s: State, count: int, at: float) -> Any:
    return saturate(float(count), at * s.world.unit)


@inline
def _slowness(s: State, candidate: Any) -> float:
    g = s.jobs[candidate.job].group
    return 1 - need_of(s, g, candidate.pool).speed / s.groups[g].top_speed


@inline
def _time_to(s: State, deadline: int) -> float:
    return float(max(0, deadline - s.world.now))


@inline
def _shortfall(s: State, team: Any) -> Any:
    share = max(team.share * s.world.gpus, 1e-6)
    return saturate(team.week_owed - team.week_delivered, share / s.world.unit * 6 * HOUR)


@inline
def _at_risk(s: State, job: Any) -> float:
    team = s.branches[job.team]
    owed = min(float(job.gpus), max(0.0, team.share * s.world.gpus - team.running))
    return saturate(owed, 8.0 * s.world.unit) * min(1.0, 1 + _shortfall(s, team))


@inline
def _describe_job(
    s: State, candidate: Any, row: np.ndarray, pressure: float, claimed: float
) -> None:
    world, job = s.world, s.jobs[candidate.job]
    group, team = s.groups[job.group], s.branches[job.team]
    wait, share = float(world.now - job.queued_since), max(team.share * world.gpus, 1e-6)
    row[0] = job.job_class == DEBUG
    row[1] = job.job_class == LARGE
    row[2] = need_of(s, job.group, candidate.pool).hosts > 1
    row[3] = saturate(group.size, 3.0)
    row[4] = job.gpus / s.pools[candidate.pool].gpus
    row[5] = saturate(wait, HOUR / 2)
    row[6] = saturate(wait, DAY)
    row[7] = saturate(_estimate(job), 2 * HOUR)
    row[8] = job.estimate == 0
    row[9] = saturate(float(job.protection), 2 * HOUR)
    row[10] = saturate(float(job.priority), 1.0)
    row[11] = job.first_start != NONE
    row[12] = not job.resumable
    row[13] = group.constrained
    row[14] = candidate.job != group.head
    row[15] = saturate(group.length - 1.0, 4.0)
    row[16] = team.rank / world.teams
    row[17] = saturate(float(usage(s, team)), max(entitlement(s, team), 1e-6))
    row[18] = saturate(float(team.running), share)
    row[19], row[20] = _shortfall(s, team), _at_risk(s, job)
    row[21] = row[1] * row[7]
    row[22], row[23] = pressure * (candidate.verb != HOLD), pressure * row[19]
    row[24], row[25] = pressure * row[18], pressure * row[3]
    if job.gpus < LARGE_GPUS * world.unit and candidate.verb != HOLD:
        row[26], row[27], row[31] = saturate(wait, 2 * MINUTE), pressure, claimed
    elif candidate.verb != HOLD and not row[2]:
        row[28] = saturate(wait, 2 * MINUTE)
    row[29], row[30] = row[2] * row[6], claimed * row[19]


@inline
def _describe_start(s: State, candidate: Any, row: np.ndarray) -> None:
    world, job, pool = s.world, s.jobs[candidate.job], s.pools[candidate.pool]
    plan = plan_summary(s, candidate.verb, candidate.job, candidate.pool, candidate.victims)
    end = world.now + _estimate(job) / need_of(s, job.group, candidate.pool).speed
    row[0] = _slowness(s, candidate)
    row[1] = row[0] * saturate(s.groups[job.group].size, 3.0)
    row[2] = row[0] * saturate(_estimate(job), 2 * HOUR)
    row[3] = plan.leftover / pool.gpus_per_host
    row[4] = plan.soft_leftover / pool.gpus_per_host
    row[5] = plan.breaks_soft_host
    row[6] = saturate(max(0.0, end - max(plan.busy_until, world.now)), 4 * HOUR)
    if plan.victims > 0:
        row[7] = saturate(float(plan.evicted_unallocated), float(job.gpus))
        row[8] = saturate(float(plan.evicted_funded), float(job.gpus))
        row[9] = _gpus(s, plan.largest_victim, 8.0)
        row[10] = plan.victim_outranks
        row[11] = saturate(plan.victim_shortfall, world.gpus / world.unit * HOUR / 10)
        row[12] = saturate(plan.lost, HOUR * world.unit)
        row[13] = saturate(plan.lost, job.gpus * HOUR / 4)
    if plan.on_held_host and pool.holder != candidate.job:
        size = _gpus(s, s.jobs[pool.holder].gpus, 16.0)
        if candidate.verb == TAKE_OVER:
            hold_deadline(s, candidate.pool)
            holder = s.jobs[pool.holder]
            row[15], row[16], row[17] = 1.0, size, size * pool.cleared
            row[24] = saturate(float(world.now - holder.queued_since), DAY)
            row[25] = _at_risk(s, holder)
        else:
            row[14] = size
    elif (
        pool.holder not in (NONE, candidate.job)
        and plan.soft_leftover + job.gpus >= pool.gpus_per_host
    ):
        row[21] = _gpus(s, s.jobs[pool.holder].gpus, 16.0)
    row[18] = plan.victims > 0 and job.job_class == DEBUG
    row[19] = plan.victims > 0 and job.job_class == SMALL
    row[20] = row[0] * saturate(job.gpus * _estimate(job), 16 * HOUR * world.unit)
    if job.job_class == LARGE:
        left = -job.gpus
        for p in range(len(s.pools)):
            left += s.pools[p].free + s.pools[p].unallocated + s.pools[p].exposed
        row[22] = 1 - saturate(float(max(0, left)), world.gpus / 50)
        row[23] = row[22] * row[8]


@inline
def _describe_spare(s: State, candidate: Any, row: np.ndarray) -> None:
    job, pool = s.jobs[candidate.job], s.pools[candidate.pool]
    plan = plan_summary(s, candidate.verb, candidate.job, candidate.pool, candidate.victims)
    row[0] = saturate(s.groups[job.group].size, 3.0)
    row[1] = saturate(float(s.world.now - job.queued_since), HOUR / 2)
    row[2] = saturate(_estimate(job), 2 * HOUR)
    row[3] = _slowness(s, candidate)
    row[4] = plan.leftover / pool.gpus_per_host
    if plan.on_held_host:
        row[5] = 1 - saturate(_time_to(s, hold_deadline(s, candidate.pool)), HOUR)
    left = -job.gpus
    for p in range(len(s.pools)):
        left += s.pools[p].free
    row[6] = 1 - _gpus(s, left, 2.0)
    row[7] = 1 - saturate(float(left), s.world.gpus / 100)
    row[8] = 1 - _gpus(s, pool.free - job.gpus, 1.0)
    row[9] = plan.soft_leftover + job.gpus >= pool.gpus_per_host
    row[10] = 1 - _gpus(s, pool.unallocated, 8.0)


@inline
def _describe_hold(s: State, candidate: Any, row: np.ndarray) -> None:
    job, pool = s.jobs[candidate.job], s.pools[candidate.pool]
    row[0] = _gpus(s, job.gpus, 16.0)
    row[1] = saturate(_time_to(s, ready_time(s, candidate.job, candidate.pool)), 4 * HOUR)
    row[2] = need_of(s, job.group, candidate.pool).cleared
    row[3] = _slowness(s, candidate)
    if job.hold_pool != NONE:
        row[10], row[12] = 1.0, job.hold_pool != candidate.pool
        row[11] = renewal_gain(s, candidate.job, candidate.pool)
    if pool.holder not in (NONE, candidate.job):
        holder = s.jobs[pool.holder]
        row[4] = 1.0
        row[5] = _gpus(s, holder.gpus, 16.0)
        row[6] = saturate(float(s.world.now - holder.queued_since), DAY)
        row[7] = saturate(_time_to(s, hold_deadline(s, candidate.pool)), 4 * HOUR)
        row[8] = pool.cleared
        row[9] = s.branches[holder.team].rank / s.world.teams
        row[13] = _at_risk(s, holder)


@kernel
def _describe_rarer(s: State, candidate: Any, row: np.ndarray) -> None:
    world, job, pool = s.world, s.jobs[candidate.job], s.pools[candidate.pool]
    need = need_of(s, job.group, candidate.pool)
    row[2] = job.pinned
    if len(s.terms) > 0:
        terms = s.terms[candidate.job]
        row[0], row[1] = terms.interactive, terms.inference
        row[3] = saturate(float(dependants(s, candidate.job)), 2.0)
        limit = min(terms.time_limit, max(0, terms.until - world.now))
        row[4] = 1 - saturate(float(limit), 8 * HOUR) if limit < NEVER // 2 else 0
    if candidate.verb != HOLD:
        plan = plan_summary(s, candidate.verb, candidate.job, candidate.pool, candidate.victims)
        row[5] = plan.spans_racks * (1 - pool.cross_rack_speed)
        row[6] = saturate(plan.neighbours, 1.0)
    if job.exact_gpus < 1:
        row[7] = max(0.0, 1 - job.exact_gpus * world.unit / need.gpus)
    row[8] = s.groups[job.group].gpu_memory / need.gpu_memory
    row[9] = pool.price / world.top_price if pool.price > 0 else 0
    if job.job_class != UNALLOCATED:
        room = room_under_caps(s, job.team)
        row[10] = min(1.0, job.gpus / max(1, room)) if room < NEVER // 2 else 0
        row[11] = world.per_pool * account(s, job.team, candidate.pool).rank / world.teams


@inline
def _sum_hosts(s: State, pool: Any) -> None:
    exposed = draining = soft = 0
    for h in range(pool.first_host, pool.end_host):
        host = s.hosts[h]
        exposed += host.exposed
        draining += host.state == DRAINING
        soft += host.soft * ((host.soft == pool.gpus_per_host) & (host.state == UP))
    pool.summed_at, pool.exposed = pool.changes, exposed
    pool.draining, pool.on_soft_hosts = draining, soft


@kernel
def _describe_cluster(s: State, row: np.ndarray) -> None:
    world = s.world
    gpus, whole = float(world.gpus), world.gpus / world.unit
    free = unallocated = exposed = soft_hosts = holds = draining = 0
    fast = capacity = 0.0
    for p in range(len(s.pools)):
        pool = s.pools[p]
        free += pool.free
        unallocated += pool.unallocated
        holds += pool.holder != NONE
        fast += (pool.free + pool.unallocated) * pool.speed
        capacity += pool.gpus * pool.speed
        if pool.summed_at != pool.changes:
            _sum_hosts(s, pool)
        exposed += pool.exposed
        draining += pool.draining
        soft_hosts += pool.on_soft_hosts
    since = world.now
    for index in range(world.active_count):
        group = s.groups[s.groups[index].active]
        if group.job_class != UNALLOCATED:
            since = min(since, s.jobs[group.head].queued_since)
    underserved = behind = used = owed = 0.0
    for index in range(1, len(s.branches)):
        team = s.branches[index]
        claim = min(float(team.demand), team.share * world.available)
        gap = max(0.0, claim - team.running)
        owed += claim * team.is_team
        used += usage(s, team) * team.is_team
        underserved += gap
        behind += gap * (team.week_owed > team.week_delivered)
    row[0] = saturate(free / gpus, 0.05)
    row[1] = unallocated / gpus
    row[2] = exposed / gpus
    row[3] = soft_hosts / gpus
    row[4] = 1 - world.available / gpus
    row[5] = min(1.0, fast / capacity)
    row[6] = saturate(float(world.queued_jobs[DEBUG]), whole / 256)
    row[7] = saturate(float(world.queued_jobs[SMALL]), whole / 64)
    row[8] = saturate(float(world.queued_gpus[LARGE]), gpus / 4)
    row[9] = saturate(float(world.queued_gpus[LARGE]), gpus * 2)
    row[10] = saturate(float(world.queued_gpus[UNALLOCATED]), gpus)
    row[11] = saturate(float(world.now - since), DAY)
    row[12] = holds / len(s.pools)
    row[13] = world.fair_share_waits
    row[14] = saturate(world.open_shortfall, whole * HOUR)
    row[15] = saturate(underserved, gpus / 20)
    row[16] = saturate(behind, gpus / 20)
    row[17] = max(0.0, 1 - (world.week_end - world.now) / WEEK)
    row[18] = saturate(
        world.startup + (not world.grace_saves) * world.checkpoint_every / 2, HOUR / 4
    )
    row[19] = 1 - capacity / (gpus * world.top_speed)
    # Usage counts some hours ahead, which would otherwise pass for pressure on the first day.
    row[20] = min(1.0, max(0.0, 20 * used / (gpus * (usage_span(s) + 4 * HOUR)) - 18))
    row[20] *= max(0.0, 1 - free / gpus / 0.04)
    row[21] = saturate(draining / len(s.hosts), 0.05)
    row[22] = saturate(float(world.blocked), whole / 16)
    row[23] = min(1.0, max(0.0, (owed / max(1, world.available) - 0.8) / 0.15))

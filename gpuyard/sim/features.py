"""What an agent sees. Every feature lies in [-1, 1], whatever the size of the cluster.

"Half at x" marks an unbounded amount a, shown as a / (|a| + x).
"""

import itertools
from typing import Any

import numpy as np

from gpuyard.scenarios.durations import DAY, HOUR, WEEK
from gpuyard.sim.compiling import inline, kernel
from gpuyard.sim.holds import hold_deadline, ready_time
from gpuyard.sim.hosts import need_of
from gpuyard.sim.moves import renewal_gain
from gpuyard.sim.placement import summary
from gpuyard.sim.records import DEBUG, HOLD, LARGE, NONE, SMALL, TAKE_OVER, UNALLOCATED, UP
from gpuyard.sim.state import State
from gpuyard.sim.usage import entitlement, usage

# A section is 0 for the moves that it does not describe, so that a linear score can weigh, say,
# size one way for a funded start and another way for a hold.
MOVE = {
    "starts_funded": "1 if it starts a funded job",
    "starts_unallocated": "1 if it starts an unallocated job",
    "holds": "1 if it holds hosts",
    "fair_share_pick": "1 if this is the move that fair share would make",
    "fifo_pick": "1 if this is the move that FIFO would make",
}
FUNDED_JOB = {
    "debug": "1 for a debug job",
    "large": "1 for any other job of 8 GPUs or more",
    "gang": "1 if the job takes several hosts",
    "size": "log2 of the job's GPUs, half at 8 GPUs",
    "pool_fraction": "the job's GPUs / the pool's",
    "wait": "this stay in the queue, half at 30 min",
    "long_wait": "the same, half at 1 day",
    "estimate": "its estimate of the work left, half at 2 h; 0.5 if unknown",
    "no_estimate": "1 if it has no estimate",
    "protection": "its protected time, half at 2 h",
    "priority": "its priority, half at 1",
    "requeued": "1 if it has run before",
    "fragile": "1 if it would not survive an eviction",
    "constrained": "1 if some pool cannot run it",
    "overtakes": "1 if an older job of its group waits",
    "backlog": "the other jobs waiting in its group, half at 4",
    "team_rank": "the fraction of teams that rank ahead of its team",
    "team_usage": "its team's usage / share, half at 1",
    "team_running": "its team's running GPUs / share, half at 1",
    "team_shortfall": "owed less delivered this week, half at 6 h of the team's share",
    "team_at_risk": "the job's GPUs that its team is owed now, half at 8, x how little it is ahead",
    "large_x_estimate": "large x estimate",
}
FUNDED_START = {
    "slowness": "1 - the pool's speed / the best speed",
    "slowness_x_size": "slowness x size",
    "slowness_x_estimate": "slowness x estimate",
    "leftover": "the fraction of its host left free",
    "soft_leftover": "the fraction of its host left free or with unallocated jobs",
    "breaks_soft_host": "1 if it takes part of a host that had no funded job",
    "outlasts_host": "how much longer it should run than its host's funded jobs, half at 4 h",
    "evicted_unallocated": "unallocated GPUs evicted, half at the job's own GPUs",
    "evicted_funded": "funded GPUs evicted, half at the job's own GPUs",
    "largest_victim": "the GPUs of the largest funded victim, half at 8",
    "victim_outranks": "1 if a victim's team ranks ahead of the job's",
    "victim_shortfall": "the largest shortfall of a victim's team, half at 6 min of the cluster",
    "lost_work": "GPU time that the victims throw away, half at 1 GPU-hour",
    "lost_per_gpu": "the same for each of the job's GPUs, half at 15 min",
    "backfills": "where it uses GPUs held for another job: that job's GPUs, half at 16",
    "takes_over": "1 if it ends another job's hold in order to start",
    "taken_size": "then, that job's GPUs, half at 16",
    "taken_cleared": "then, taken_size x the fraction of the held GPUs clear of funded jobs",
    "delays_debug": "1 if it starts a debug job that must wait for victims to leave",
    "delays_small": "the same for any other job of under 8 GPUs",
    "slowness_x_work": "slowness x the job's GPUs times its estimate, half at 16 GPU-hours",
    "crowds_holder": "where it takes a host with no funded job beside a hold: that job's GPUs, "
    "half at 16",
}
UNALLOCATED_START = {
    "spare_size": "log2 of the job's GPUs, half at 8 GPUs",
    "spare_wait": "this stay in the queue, half at 30 min",
    "spare_estimate": "its estimate, half at 2 h; 0.5 if unknown",
    "spare_slowness": "1 - the pool's speed / the best speed",
    "spare_leftover": "the fraction of its host left free",
    "spare_on_held": "on held GPUs: 1 - the time to the hold's deadline, half at 1 h",
    "spare_last_gpus": "1 - the GPUs that it leaves free in the cluster, half at 2",
    "spare_headroom": "the same, half at 1% of the cluster",
    "spare_last_in_pool": "1 - the GPUs that it leaves free in its pool, half at 1",
    "spare_soft_host": "1 if its host has no funded job",
    "spare_exposure": "1 - the pool's GPUs under unallocated jobs, half at 8",
}
NEW_HOLD = {
    "hold_size": "the job's GPUs, half at 16",
    "hold_time": "the time to its deadline, half at 4 h",
    "hold_cleared": "the fraction of the GPUs to hold that are clear of funded jobs",
    "hold_slowness": "1 - the pool's speed / the best speed",
    "replaces": "1 if it replaces another job's hold",
    "replaced_size": "then, that job's GPUs, half at 16",
    "replaced_wait": "then, that job's stay in the queue, half at 1 day",
    "replaced_time": "then, the time to that hold's deadline, half at 4 h",
    "replaced_cleared": "then, the fraction of its GPUs that are clear of funded jobs",
    "replaced_rank": "then, the fraction of teams that rank ahead of that job's team",
    "renews": "1 if the job has a hold already, which this one replaces",
    "renewal_gain": "then, how much more of the GPUs to hold are clear of funded jobs",
    "moves_pool": "then, 1 if that hold is in another pool",
}
SECTIONS = {
    "every move": MOVE,
    "a funded job": FUNDED_JOB,
    "a funded start": FUNDED_START,
    "an unallocated start": UNALLOCATED_START,
    "a hold": NEW_HOLD,
}
CANDIDATE_FEATURES = {name: text for section in SECTIONS.values() for name, text in section.items()}
CLUSTER_FEATURES = {
    "free": "the fraction of GPUs that are free, half at 0.05",
    "unallocated": "the fraction of GPUs under unallocated jobs",
    "exposed": "the fraction under funded jobs whose protection is over",
    "soft_hosts": "the fraction on hosts with no funded job",
    "down": "the fraction on hosts that are down",
    "fast_unallocated": "free and unallocated GPUs, weighted by speed / all GPUs so weighted",
    "debug_queue": "debug jobs waiting, half at 1 for 256 GPUs",
    "small_queue": "small jobs waiting, half at 4 for 256 GPUs",
    "large_queue": "GPUs that large jobs wait for, half at a quarter of the cluster",
    "deep_queue": "the same, half at twice the cluster",
    "unallocated_queue": "GPUs that unallocated jobs wait for, half at the whole cluster",
    "longest_wait": "the longest stay in the queue at the head of a funded group, half at 1 day",
    "held": "the fraction of pools with a hold",
    "fair_share_waits": "1 if fair share would wait now",
    "shortfall": "this week's shortfall so far, half at 1 h of the cluster",
    "underserved": "GPUs owed and not running now, half at 0.05 of the cluster",
    "falling_behind": "the same for teams with a shortfall",
    "week": "the fraction of this week's account that has passed",
    "eviction_cost": "start-up plus half the time between checkpoints, half at 15 min",
    "speed_spread": "1 - the mean speed of a GPU / the best speed",
}
ROW, CLUSTER_ROW = len(CANDIDATE_FEATURES), len(CLUSTER_FEATURES)
JOB_AT, START_AT, SPARE_AT, HOLD_AT, _ = itertools.accumulate(map(len, SECTIONS.values()))


@kernel
def describe(s: State, rows: np.ndarray, cluster: np.ndarray) -> None:
    """Write a row for each offer, and the cluster's row."""
    for at in range(s.world.offer_count):
        offer, row = s.offers[at], rows[at]
        for column in range(ROW):
            row[column] = 0.0
        funded = s.jobs[offer.job].job_class != UNALLOCATED
        row[2 if offer.verb == HOLD else 0 if funded else 1] = 1.0
        row[3], row[4] = offer.fair_share, offer.fifo
        if not funded:
            _describe_spare(s, offer, row[SPARE_AT:])
            continue
        _describe_job(s, offer, row[JOB_AT:])
        if offer.verb == HOLD:
            _describe_hold(s, offer, row[HOLD_AT:])
        else:
            _describe_start(s, offer, row[START_AT:])
    _describe_cluster(s, cluster)


@inline
def _half(amount: float, at: float) -> Any:
    return np.float32(amount) / (np.float32(abs(amount)) + np.float32(at))


@inline
def _estimate(job: Any) -> float:
    return job.estimate if job.estimate > 0 else 2 * HOUR


@inline
def _slowness(s: State, p: int) -> float:
    return 1 - s.pools[p].speed / s.world.top_speed


@inline
def _time_to(s: State, deadline: int) -> float:
    return float(max(0, deadline - s.world.now))


@inline
def _describe_job(s: State, offer: Any, row: np.ndarray) -> None:
    world, job = s.world, s.jobs[offer.job]
    group, team = s.groups[job.group], s.branches[job.team]
    wait, share = float(world.now - job.queued_since), max(team.share * world.gpus, 1e-6)
    shortfall = _half(team.week_owed - team.week_delivered, share * 6 * HOUR)
    row[0] = job.job_class == DEBUG
    row[1] = job.job_class == LARGE
    row[2] = need_of(s, job.group, offer.pool).hosts > 1
    row[3] = _half(group.size, 3.0)
    row[4] = job.gpus / s.pools[offer.pool].gpus
    row[5] = _half(wait, HOUR / 2)
    row[6] = _half(wait, DAY)
    row[7] = _half(_estimate(job), 2 * HOUR)
    row[8] = job.estimate == 0
    row[9] = _half(float(job.protection), 2 * HOUR)
    row[10] = _half(float(job.priority), 1.0)
    row[11] = job.first_start != NONE
    row[12] = not job.resumable
    row[13] = group.constrained
    row[14] = offer.job != group.head
    row[15] = _half(group.length - 1.0, 4.0)
    row[16] = team.rank / world.teams
    row[17] = _half(float(usage(s, job.team)), max(entitlement(s, job.team), 1e-6))
    row[18] = _half(float(team.running), share)
    row[19] = shortfall
    owed = min(float(job.gpus), max(0.0, share - team.running))
    row[20] = _half(owed, 8.0) * min(1.0, 1 + shortfall)
    row[21] = row[1] * row[7]


@inline
def _describe_start(s: State, offer: Any, row: np.ndarray) -> None:
    world, job, pool = s.world, s.jobs[offer.job], s.pools[offer.pool]
    plan = summary(s, offer.verb, offer.job, offer.pool, offer.victims)
    end = world.now + _estimate(job) / pool.speed
    row[0] = _slowness(s, offer.pool)
    row[1] = row[0] * _half(s.groups[job.group].size, 3.0)
    row[2] = row[0] * _half(_estimate(job), 2 * HOUR)
    row[3] = plan.leftover / pool.gpus_per_host
    row[4] = plan.soft_leftover / pool.gpus_per_host
    row[5] = plan.breaks_soft_host
    row[6] = _half(max(0.0, end - max(plan.busy_until, world.now)), 4 * HOUR)
    if plan.victims > 0:
        row[7] = _half(float(plan.evicted_unallocated), float(job.gpus))
        row[8] = _half(float(plan.evicted_funded), float(job.gpus))
        row[9] = _half(float(plan.largest_victim), 8.0)
        row[10] = plan.victim_outranks
        row[11] = _half(plan.victim_shortfall, world.gpus * HOUR / 10)
        row[12] = _half(plan.lost, HOUR)
        row[13] = _half(plan.lost, job.gpus * HOUR / 4)
    if plan.on_held_host and pool.holder != offer.job:
        size = _half(float(s.jobs[pool.holder].gpus), 16.0)
        if offer.verb == TAKE_OVER:
            hold_deadline(s, offer.pool)
            row[15], row[16], row[17] = 1.0, size, size * pool.cleared
        else:
            row[14] = size
    elif (
        pool.holder not in (NONE, offer.job) and plan.soft_leftover + job.gpus >= pool.gpus_per_host
    ):
        row[21] = _half(float(s.jobs[pool.holder].gpus), 16.0)
    row[18] = plan.victims > 0 and job.job_class == DEBUG
    row[19] = plan.victims > 0 and job.job_class == SMALL
    row[20] = row[0] * _half(job.gpus * _estimate(job), 16 * HOUR)


@inline
def _describe_spare(s: State, offer: Any, row: np.ndarray) -> None:
    job, pool = s.jobs[offer.job], s.pools[offer.pool]
    plan = summary(s, offer.verb, offer.job, offer.pool, offer.victims)
    row[0] = _half(s.groups[job.group].size, 3.0)
    row[1] = _half(float(s.world.now - job.queued_since), HOUR / 2)
    row[2] = _half(_estimate(job), 2 * HOUR)
    row[3] = _slowness(s, offer.pool)
    row[4] = plan.leftover / pool.gpus_per_host
    if plan.on_held_host:
        row[5] = 1 - _half(_time_to(s, hold_deadline(s, offer.pool)), HOUR)
    left = -job.gpus
    for p in range(len(s.pools)):
        left += s.pools[p].free
    row[6] = 1 - _half(float(left), 2.0)
    row[7] = 1 - _half(float(left), s.world.gpus / 100)
    row[8] = 1 - _half(float(pool.free - job.gpus), 1.0)
    row[9] = plan.soft_leftover + job.gpus >= pool.gpus_per_host
    row[10] = 1 - _half(float(pool.unallocated), 8.0)


@inline
def _describe_hold(s: State, offer: Any, row: np.ndarray) -> None:
    job, pool = s.jobs[offer.job], s.pools[offer.pool]
    row[0] = _half(float(job.gpus), 16.0)
    row[1] = _half(_time_to(s, ready_time(s, offer.job, offer.pool)), 4 * HOUR)
    row[2] = need_of(s, job.group, offer.pool).cleared
    row[3] = _slowness(s, offer.pool)
    if job.hold_pool != NONE:
        row[10], row[12] = 1.0, job.hold_pool != offer.pool
        row[11] = renewal_gain(s, offer.job, offer.pool)
    if pool.holder not in (NONE, offer.job):
        holder = s.jobs[pool.holder]
        row[4] = 1.0
        row[5] = _half(float(holder.gpus), 16.0)
        row[6] = _half(float(s.world.now - holder.queued_since), DAY)
        row[7] = _half(_time_to(s, hold_deadline(s, offer.pool)), 4 * HOUR)
        row[8] = pool.cleared
        row[9] = s.branches[holder.team].rank / s.world.teams


@kernel
def _describe_cluster(s: State, row: np.ndarray) -> None:
    world = s.world
    gpus = float(world.gpus)
    free = unallocated = exposed = soft_hosts = holds = 0
    fast = capacity = 0.0
    for p in range(len(s.pools)):
        pool = s.pools[p]
        free += pool.free
        unallocated += pool.unallocated
        holds += pool.holder != NONE
        fast += (pool.free + pool.unallocated) * pool.speed
        capacity += pool.gpus * pool.speed
        for h in range(pool.first_host, pool.end_host):
            host = s.hosts[h]
            exposed += host.exposed
            soft_hosts += host.soft * ((host.soft == pool.gpus_per_host) & (host.state == UP))
    since = world.now
    for index in range(world.active_count):
        group = s.groups[s.groups[index].active]
        if group.job_class != UNALLOCATED:
            since = min(since, s.jobs[group.head].queued_since)
    underserved = behind = 0.0
    for index in range(1, len(s.branches)):
        team = s.branches[index]
        gap = max(0.0, min(float(team.demand), team.share * world.available) - team.running)
        underserved += gap
        behind += gap * (team.week_owed > team.week_delivered)
    row[0] = _half(free / gpus, 0.05)
    row[1] = unallocated / gpus
    row[2] = exposed / gpus
    row[3] = soft_hosts / gpus
    row[4] = 1 - world.available / gpus
    row[5] = min(1.0, fast / capacity)
    row[6] = _half(float(world.queued_jobs[DEBUG]), gpus / 256)
    row[7] = _half(float(world.queued_jobs[SMALL]), gpus / 64)
    row[8] = _half(float(world.queued_gpus[LARGE]), gpus / 4)
    row[9] = _half(float(world.queued_gpus[LARGE]), gpus * 2)
    row[10] = _half(float(world.queued_gpus[UNALLOCATED]), gpus)
    row[11] = _half(float(world.now - since), DAY)
    row[12] = holds / len(s.pools)
    row[13] = world.fair_share_waits
    row[14] = _half(world.open_shortfall, gpus * HOUR)
    row[15] = _half(underserved, gpus / 20)
    row[16] = _half(behind, gpus / 20)
    row[17] = max(0.0, 1 - (world.week_end - world.now) / WEEK)
    row[18] = _half(world.startup + world.checkpoint_every / 2, HOUR / 4)
    row[19] = 1 - capacity / (gpus * world.top_speed)

"""What an agent sees. Every feature lies in [-1, 1], whatever the size of the cluster.

"Half at x" marks an unbounded amount a, shown as a / (|a| + x).
"""

from typing import Any

import numpy as np

from gpuyard.sim.compiling import inline, kernel
from gpuyard.sim.holds import hold_deadline, ready_time
from gpuyard.sim.hosts import need_of
from gpuyard.sim.placement import summary
from gpuyard.sim.records import DEBUG, HOLD, LARGE, NONE, SMALL, TAKE_OVER, UNALLOCATED, UP
from gpuyard.sim.state import State
from gpuyard.sim.usage import entitlement, usage

HOUR, DAY, WEEK = 3_600.0, 86_400.0, 604_800.0

CANDIDATE_FEATURES = {
    "starts_funded": "1 if it starts a funded job",
    "starts_unallocated": "1 if it starts an unallocated job",
    "holds": "1 if it holds hosts",
    "fair_share_pick": "1 if this is the move that fair share would make",
    "fifo_pick": "1 if this is the move that FIFO would make",
    "debug": "1 for a funded debug job",
    "large": "1 for any other funded job of 8 GPUs or more",
    "gang": "1 if the job takes several hosts",
    "size": "log2 of the job's GPUs, half at 8 GPUs",
    "pool_fraction": "the job's GPUs / the pool's",
    "wait": "this stay in the queue, half at 30 min",
    "long_wait": "the same for a funded job, half at 1 day",
    "estimate": "its estimate of the work left, half at 2 h; 1 if unknown",
    "protection": "its protected time, half at 2 h",
    "priority": "its priority, half at 1",
    "requeued": "1 if it has run before",
    "resumable": "1 if it survives an eviction",
    "constrained": "1 if some pool cannot run it",
    "overtakes": "1 if an older job of its group waits",
    "backlog": "the other jobs waiting in its group, half at 4",
    "team_rank": "the fraction of teams that rank ahead of its team",
    "team_usage": "its team's usage / share, half at 1",
    "team_running": "its team's running GPUs / share, half at 1",
    "team_shortfall": "owed less delivered this week, half at 2 h of the team's share",
    "slowness": "for a funded job, 1 - the pool's speed / the best speed",
    "slowness_x_work": "slowness x the job's estimated work, half at 16 GPU-hours",
    "leftover": "the fraction of its host left free",
    "soft_leftover": "the fraction of its host left free or with unallocated jobs",
    "breaks_host": "1 if it takes part of an empty host",
    "breaks_soft_host": "1 if a funded job takes part of a host that had no funded job",
    "on_held_host": "1 if it starts on a host held for another job",
    "evicted_unallocated": "unallocated GPUs evicted, half at the job's own GPUs",
    "evicted_funded": "funded GPUs evicted, half at the job's own GPUs",
    "largest_victim": "the GPUs of the largest funded victim, half at 8",
    "victim_outranks": "1 if a victim's team ranks ahead of the job's",
    "victim_shortfall": "the largest shortfall of a victim's team, half at 6 min of the cluster",
    "lost_work": "GPU time that the victims throw away, half at 1 GPU-hour",
    "lost_per_gpu": "the same for each of the job's GPUs, half at 15 min",
    "hold_time": "for a hold, the time to its deadline, half at 2 h",
    "hold_size": "for a hold, `size`",
    "ends_hold": "1 if it replaces another job's hold",
    "holder_size": "where it ends or uses another job's hold: that job's `size`",
    "holder_wait": "likewise, that job's stay in the queue, half at 12 h",
    "holder_near": "likewise, 1 - the time to that hold's deadline, half at 1 h",
}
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
TEAM_AT, PLACE_AT, PLAN_AT, HOLD_AT = (
    list(CANDIDATE_FEATURES).index(name) for name in ("team_rank", "slowness", "leftover", "hold_time")
)


@kernel
def describe(s: State, rows: np.ndarray, cluster: np.ndarray) -> None:
    """Write a row for each offer, and the cluster's row."""
    for at in range(s.world.offer_count):
        offer, row = s.offers[at], rows[at]
        for column in range(TEAM_AT, ROW):
            row[column] = 0.0
        _describe_job(s, offer, row)
        if s.jobs[offer.job].job_class != UNALLOCATED:
            _describe_funded(s, offer, row)
        _describe_place(s, offer, row)
    _describe_cluster(s, cluster)


@inline
def _half(amount: float, at: float) -> float:
    return np.float32(amount) / (np.float32(abs(amount)) + np.float32(at))


@inline
def _describe_job(s: State, offer: Any, row: np.ndarray) -> None:
    job = s.jobs[offer.job]
    group = s.groups[job.group]
    funded, wait = job.job_class != UNALLOCATED, float(s.world.now - job.queued_since)
    row[0] = funded and offer.verb != HOLD
    row[1] = not funded
    row[2] = offer.verb == HOLD
    row[3] = offer.fair_share
    row[4] = offer.fifo
    row[5] = job.job_class == DEBUG
    row[6] = job.job_class == LARGE
    row[7] = need_of(s, job.group, offer.pool).hosts > 1
    row[8] = _half(group.size, 3.0)
    row[9] = job.gpus / s.pools[offer.pool].gpus
    row[10] = _half(wait, HOUR / 2)
    row[11] = _half(wait, DAY) * funded
    row[12] = _half(job.estimate, 2 * HOUR) if job.estimate > 0 else 1.0
    row[13] = _half(float(job.protection), 2 * HOUR)
    row[14] = _half(float(job.priority), 1.0)
    row[15] = job.first_start != NONE
    row[16] = job.resumable
    row[17] = group.constrained
    row[18] = offer.job != group.head
    row[19] = _half(group.length - 1.0, 4.0)


@inline
def _describe_funded(s: State, offer: Any, row: np.ndarray) -> None:
    world, job = s.world, s.jobs[offer.job]
    team = s.branches[job.team]
    share = max(team.share * world.gpus, 1e-6)
    row[TEAM_AT] = team.rank / world.teams
    row[TEAM_AT + 1] = _half(float(usage(s, job.team)), max(entitlement(s, job.team), 1e-6))
    row[TEAM_AT + 2] = _half(float(team.running), share)
    row[TEAM_AT + 3] = _half(team.week_owed - team.week_delivered, share * 2 * HOUR)
    slowness = 1 - s.pools[offer.pool].speed / world.top_speed
    work = job.gpus * (job.estimate if job.estimate > 0 else 2 * HOUR)
    row[PLACE_AT] = slowness
    row[PLACE_AT + 1] = slowness * _half(work, 16 * HOUR)


@inline
def _describe_place(s: State, offer: Any, row: np.ndarray) -> None:
    world, job, pool = s.world, s.jobs[offer.job], s.pools[offer.pool]
    others_hold = pool.holder != NONE and pool.holder != offer.job
    if offer.verb == HOLD:
        delay = max(0, ready_time(s, offer.job, offer.pool) - world.now)
        row[HOLD_AT] = _half(float(delay), 2 * HOUR)
        row[HOLD_AT + 1] = _half(s.groups[job.group].size, 3.0)
    else:
        plan = summary(s, offer.verb, offer.job, offer.pool, offer.victims)
        others_hold &= plan.on_held_host
        row[PLAN_AT] = plan.leftover / pool.gpus_per_host
        row[PLAN_AT + 1] = plan.soft_leftover / pool.gpus_per_host
        row[PLAN_AT + 2] = plan.breaks_host
        row[PLAN_AT + 3] = plan.breaks_soft_host and job.job_class != UNALLOCATED
        row[PLAN_AT + 4] = others_hold
        if plan.victims > 0:
            row[PLAN_AT + 5] = _half(float(plan.evicted_unallocated), float(job.gpus))
            row[PLAN_AT + 6] = _half(float(plan.evicted_funded), float(job.gpus))
            row[PLAN_AT + 7] = _half(float(plan.largest_victim), 8.0)
            row[PLAN_AT + 8] = plan.victim_outranks
            row[PLAN_AT + 9] = _half(plan.victim_shortfall, world.gpus * HOUR / 10)
            row[PLAN_AT + 10] = _half(plan.lost, HOUR)
            row[PLAN_AT + 11] = _half(plan.lost, job.gpus * HOUR / 4)
    if others_hold:
        holder = s.jobs[pool.holder]
        delay = max(0, hold_deadline(s, offer.pool) - world.now)
        row[HOLD_AT + 2] = offer.verb in (HOLD, TAKE_OVER)
        row[HOLD_AT + 3] = _half(s.groups[holder.group].size, 3.0)
        row[HOLD_AT + 4] = _half(float(world.now - holder.queued_since), 12 * HOUR)
        row[HOLD_AT + 5] = 1 - _half(float(delay), HOUR)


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

"""Where a funded job would start, whom it would evict, and what it would do to a hold."""

import numpy as np

from gpuyard.scenarios.durations import DAY, HOUR
from gpuyard.sim.jit.decorators import inline
from gpuyard.sim.observation.features.section import Section
from gpuyard.sim.observation.features.terms import (
    Candidate,
    at_risk,
    estimate_or_guess,
    pool_slowness,
    queued_for,
    saturate,
    saturate_gpus,
)
from gpuyard.sim.rules.holds import hold_deadline
from gpuyard.sim.tables.records import DEBUG, LARGE, NONE, SMALL, TAKE_OVER
from gpuyard.sim.tables.state import State

SECTION = Section("a funded start")
feature = SECTION.feature


@inline
def _uses_held_gpus(c: Candidate) -> bool:
    return c.plan.on_held_host and c.pool.holder != c.move.job


@inline
def _holder_size(s: State, c: Candidate) -> float:
    return saturate_gpus(s, s.jobs[c.pool.holder].gpus, 16.0)


@feature("1 - the pool's speed / the best speed")
def slowness(s: State, c: Candidate) -> float:
    return pool_slowness(c)


@feature("slowness x size")
def slowness_x_size(s: State, c: Candidate) -> float:
    return pool_slowness(c) * saturate(c.group.size, 3.0)


@feature("slowness x estimate")
def slowness_x_estimate(s: State, c: Candidate) -> float:
    return pool_slowness(c) * saturate(estimate_or_guess(c.job), 2 * HOUR)


@feature("the fraction of its host left free")
def leftover(s: State, c: Candidate) -> float:
    return c.plan.leftover / c.pool.gpus_per_host


@feature("the fraction of its host left free or with unallocated jobs")
def soft_leftover(s: State, c: Candidate) -> float:
    return c.plan.soft_leftover / c.pool.gpus_per_host


@feature("1 if it takes part of a host that had no funded job")
def breaks_soft_host(s: State, c: Candidate) -> float:
    return c.plan.breaks_soft_host


@feature("how much longer it should run than its host's funded jobs, half at 4 h")
def outlasts_host(s: State, c: Candidate) -> float:
    end = s.world.now + estimate_or_guess(c.job) / c.need.speed
    return saturate(max(0.0, end - max(c.plan.busy_until, s.world.now)), 4 * HOUR)


@feature("unallocated GPUs evicted, half at the job's own GPUs")
def evicted_unallocated(s: State, c: Candidate) -> float:
    return saturate(float(c.plan.evicted_unallocated), float(c.job.gpus))


@feature("funded GPUs evicted, half at the job's own GPUs")
def evicted_funded(s: State, c: Candidate) -> float:
    return saturate(float(c.plan.evicted_funded), float(c.job.gpus))


@feature("the GPUs of the largest funded victim, half at 8")
def largest_victim(s: State, c: Candidate) -> float:
    return saturate_gpus(s, c.plan.largest_victim, 8.0)


@feature("1 if a victim's team ranks ahead of the job's")
def victim_outranks(s: State, c: Candidate) -> float:
    return c.plan.victim_outranks


@feature("the largest shortfall of a victim's team, half at 6 min of the cluster")
def victim_shortfall(s: State, c: Candidate) -> float:
    return saturate(c.plan.victim_shortfall, s.world.gpus / s.world.unit * HOUR / 10)


@feature("GPU time that the victims throw away, half at 1 GPU-hour")
def lost_work(s: State, c: Candidate) -> float:
    return saturate(c.plan.lost, HOUR * s.world.unit)


@feature("the same for each of the job's GPUs, half at 15 min")
def lost_per_gpu(s: State, c: Candidate) -> float:
    return saturate(c.plan.lost, c.job.gpus * HOUR / 4)


@feature("where it uses GPUs held for another job: that job's GPUs, half at 16")
def backfills(s: State, c: Candidate) -> float:
    return _holder_size(s, c) if _uses_held_gpus(c) and c.move.verb != TAKE_OVER else 0


@feature("1 if it ends another job's hold in order to start")
def takes_over(s: State, c: Candidate) -> float:
    return _uses_held_gpus(c) and c.move.verb == TAKE_OVER


@feature("then, that job's GPUs, half at 16")
def taken_size(s: State, c: Candidate) -> float:
    return _holder_size(s, c) if takes_over(s, c) else 0


@feature("then, taken_size x the fraction of the held GPUs clear of funded jobs")
def taken_cleared(s: State, c: Candidate) -> float:
    if not takes_over(s, c):
        return 0
    hold_deadline(s, c.move.pool)  # brings `cleared` up to date
    return _holder_size(s, c) * c.pool.cleared


@feature("1 if it starts a debug job that must wait for victims to leave")
def delays_debug(s: State, c: Candidate) -> float:
    return c.plan.victims > 0 and c.job.job_class == DEBUG


@feature("the same for any other job of under 8 GPUs")
def delays_small(s: State, c: Candidate) -> float:
    return c.plan.victims > 0 and c.job.job_class == SMALL


@feature("slowness x the job's GPUs times its estimate, half at 16 GPU-hours")
def slowness_x_work(s: State, c: Candidate) -> float:
    work = c.job.gpus * estimate_or_guess(c.job)
    return pool_slowness(c) * saturate(work, 16 * HOUR * s.world.unit)


@feature("where it takes a host with no funded job beside a hold: that job's GPUs, half at 16")
def crowds_holder(s: State, c: Candidate) -> float:
    if c.plan.on_held_host or c.pool.holder in (NONE, c.move.job):
        return 0
    return _holder_size(s, c) if c.plan.soft_leftover + c.job.gpus >= c.pool.gpus_per_host else 0


@feature(
    "for a large job: 1 - the free, unallocated and unprotected GPUs that it leaves, half "
    "at 2% of the cluster"
)
def last_room(s: State, c: Candidate) -> float:
    if c.job.job_class != LARGE:
        return 0
    left = -c.job.gpus
    for p in range(len(s.pools)):
        left += s.pools[p].free + s.pools[p].unallocated + s.pools[p].exposed
    return 1 - saturate(float(max(0, left)), s.world.gpus / 50)


@feature("last_room x evicted_funded")
def evicts_last_room(s: State, c: Candidate) -> float:
    return float(np.float32(last_room(s, c))) * evicted_funded(s, c)


@feature("where it ends another job's hold: that job's stay in the queue, half at 1 day")
def taken_wait(s: State, c: Candidate) -> float:
    return saturate(queued_for(s, s.jobs[c.pool.holder]), DAY) if takes_over(s, c) else 0


@feature("then, that job's team_at_risk")
def taken_at_risk(s: State, c: Candidate) -> float:
    return at_risk(s, s.jobs[c.pool.holder]) if takes_over(s, c) else 0

"""An unallocated job, and the room that starting it would leave."""

from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.observation.features.section import Section
from gpuyard.sim.observation.features.terms import (
    Candidate,
    estimate_or_guess,
    free_gpus,
    pool_slowness,
    queued_for,
    saturate,
    saturate_gpus,
    time_to,
)
from gpuyard.sim.rules.holds import hold_deadline
from gpuyard.sim.tables.state import State

SECTION = Section("an unallocated start")
feature = SECTION.feature


@feature("log2 of the job's GPUs, half at 8 GPUs")
def spare_size(s: State, c: Candidate) -> float:
    return saturate(c.group.size, 3.0)


@feature("this stay in the queue, half at 30 min")
def spare_wait(s: State, c: Candidate) -> float:
    return saturate(queued_for(s, c.job), HOUR / 2)


@feature("its estimate, half at 2 h; 0.5 if unknown")
def spare_estimate(s: State, c: Candidate) -> float:
    return saturate(estimate_or_guess(c.job), 2 * HOUR)


@feature("1 - the pool's speed / the best speed")
def spare_slowness(s: State, c: Candidate) -> float:
    return pool_slowness(c)


@feature("the fraction of its host left free")
def spare_leftover(s: State, c: Candidate) -> float:
    return c.plan.leftover / c.pool.gpus_per_host


@feature("on held GPUs: 1 - the time to the hold's deadline, half at 1 h")
def spare_on_held(s: State, c: Candidate) -> float:
    if not c.plan.on_held_host:
        return 0
    return 1 - saturate(time_to(s, hold_deadline(s, c.move.pool)), HOUR)


@feature("1 - the GPUs that it leaves free in the cluster, half at 2")
def spare_last_gpus(s: State, c: Candidate) -> float:
    return 1 - saturate_gpus(s, free_gpus(s) - c.job.gpus, 2.0)


@feature("the same, half at 1% of the cluster")
def spare_headroom(s: State, c: Candidate) -> float:
    return 1 - saturate(float(free_gpus(s) - c.job.gpus), s.world.gpus / 100)


@feature("1 - the GPUs that it leaves free in its pool, half at 1")
def spare_last_in_pool(s: State, c: Candidate) -> float:
    return 1 - saturate_gpus(s, c.pool.free - c.job.gpus, 1.0)


@feature("1 if its host has no funded job")
def spare_soft_host(s: State, c: Candidate) -> float:
    return c.plan.soft_leftover + c.job.gpus >= c.pool.gpus_per_host


@feature("1 - the pool's GPUs under unallocated jobs, half at 8")
def spare_exposure(s: State, c: Candidate) -> float:
    return 1 - saturate_gpus(s, c.pool.unallocated, 8.0)

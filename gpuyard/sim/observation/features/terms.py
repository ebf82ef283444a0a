"""What a candidate's features are given, and the amounts that several of them use."""

from typing import Any, NamedTuple

import numpy as np

from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.jit.decorators import inline
from gpuyard.sim.tables.bundles import funded_families, waiting_family
from gpuyard.sim.tables.records import UNALLOCATED
from gpuyard.sim.tables.state import State


class Candidate(NamedTuple):
    """The engine's records for one move. `tables.records` lists their fields."""

    move: Any  # its row of `s.candidates`: the verb, and the numbers of the job and the pool
    job: Any
    group: Any
    team: Any
    pool: Any
    need: Any  # what the job takes in this pool
    plan: Any  # its hosts and victims; a hold has no plan, and must not read this
    cluster: np.ndarray  # the cluster's features


@inline
def saturate(amount: float, half_at: float) -> Any:
    """An unbounded amount, brought into (-1, 1)."""
    return np.float32(amount) / (np.float32(abs(amount)) + np.float32(half_at))


@inline
def saturate_gpus(s: State, count: int, half_at: float) -> float:
    """For a count in the engine's parts of a GPU, and `half_at` in whole GPUs."""
    return saturate(float(count), half_at * s.world.unit)


@inline
def estimate_or_guess(job: Any) -> float:
    return job.estimate if job.estimate > 0 else 2 * HOUR


@inline
def queued_for(s: State, job: Any) -> float:
    return float(s.world.now - job.queued_since)


@inline
def time_to(s: State, deadline: int) -> float:
    return float(max(0, deadline - s.world.now))


@inline
def pool_slowness(c: Candidate) -> Any:
    return np.float32(1 - c.need.speed / c.group.top_speed)


@inline
def free_gpus(s: State) -> int:
    free = 0
    for p in range(len(s.pools)):
        free += s.pools[p].free
    return free


@inline
def shortfall_of(s: State, team: Any) -> Any:
    share = max(team.share * s.world.gpus, 1e-6)
    return saturate(team.week_owed - team.week_delivered, share / s.world.unit * 6 * HOUR)


@inline
def at_risk(s: State, job: Any) -> float:
    team = s.branches[job.team]
    owed = min(float(job.gpus), max(0.0, team.share * s.world.gpus - team.running))
    return saturate(owed, 8.0 * s.world.unit) * min(1.0, 1 + shortfall_of(s, team))


@inline
def rank_in_team(s: State, j: int) -> float:
    job, levels = s.jobs[j], 0
    first, end = (0, 0) if job.job_class == UNALLOCATED else funded_families(s, job.team)
    last = job.priority
    for index in range(first, end):
        priority = s.jobs[s.bundles[waiting_family(s, index)].oldest].priority
        if priority != last:
            levels, last = levels + (priority < job.priority) - (priority > job.priority), priority
    return saturate(float(levels), 1.0)

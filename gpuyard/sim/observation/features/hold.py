"""A new hold, and the hold that it would replace."""

from gpuyard.scenarios.durations import DAY, HOUR
from gpuyard.sim.observation.features.section import Section
from gpuyard.sim.observation.features.terms import (
    Candidate,
    at_risk,
    pool_slowness,
    queued_for,
    saturate,
    saturate_gpus,
    time_to,
)
from gpuyard.sim.rules import moves
from gpuyard.sim.rules.holds import hold_deadline, ready_time
from gpuyard.sim.tables.records import NONE
from gpuyard.sim.tables.state import State

SECTION = Section("a hold")
feature = SECTION.feature


@feature("the job's GPUs, half at 16")
def hold_size(s: State, c: Candidate) -> float:
    return saturate_gpus(s, c.job.gpus, 16.0)


@feature("the time to its deadline, half at 4 h")
def hold_time(s: State, c: Candidate) -> float:
    return saturate(time_to(s, ready_time(s, c.move.job, c.move.pool)), 4 * HOUR)


@feature("the fraction of the GPUs to hold that are clear of funded jobs")
def hold_cleared(s: State, c: Candidate) -> float:
    ready_time(s, c.move.job, c.move.pool)  # brings `cleared` up to date
    return c.need.cleared


@feature("1 - the pool's speed / the best speed")
def hold_slowness(s: State, c: Candidate) -> float:
    return pool_slowness(c)


@feature("1 if it replaces another job's hold")
def replaces(s: State, c: Candidate) -> float:
    return c.pool.holder not in (NONE, c.move.job)


@feature("then, that job's GPUs, half at 16")
def replaced_size(s: State, c: Candidate) -> float:
    return saturate_gpus(s, s.jobs[c.pool.holder].gpus, 16.0) if replaces(s, c) else 0


@feature("then, that job's stay in the queue, half at 1 day")
def replaced_wait(s: State, c: Candidate) -> float:
    return saturate(queued_for(s, s.jobs[c.pool.holder]), DAY) if replaces(s, c) else 0


@feature("then, the time to that hold's deadline, half at 4 h")
def replaced_time(s: State, c: Candidate) -> float:
    return saturate(time_to(s, hold_deadline(s, c.move.pool)), 4 * HOUR) if replaces(s, c) else 0


@feature("then, the fraction of its GPUs that are clear of funded jobs")
def replaced_cleared(s: State, c: Candidate) -> float:
    if not replaces(s, c):
        return 0
    hold_deadline(s, c.move.pool)  # brings `cleared` up to date
    return c.pool.cleared


@feature("then, the fraction of teams that rank ahead of that job's team")
def replaced_rank(s: State, c: Candidate) -> float:
    return s.branches[s.jobs[c.pool.holder].team].rank / s.world.teams if replaces(s, c) else 0


@feature("1 if the job has a hold already, which this one replaces")
def renews(s: State, c: Candidate) -> float:
    return c.job.hold_pool != NONE


@feature("then, how much more of the GPUs to hold are clear of funded jobs")
def renewal_gain(s: State, c: Candidate) -> float:
    return moves.renewal_gain(s, c.move.job, c.move.pool) if renews(s, c) else 0


@feature("then, 1 if that hold is in another pool")
def moves_pool(s: State, c: Candidate) -> float:
    return renews(s, c) and c.job.hold_pool != c.move.pool


@feature("where it replaces another job's hold: that job's team_at_risk")
def replaced_at_risk(s: State, c: Candidate) -> float:
    return at_risk(s, s.jobs[c.pool.holder]) if replaces(s, c) else 0

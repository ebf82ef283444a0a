"""A funded job and its team, whether the move starts the job or holds hosts for it."""

from gpuyard.scenarios.durations import DAY, HOUR, MINUTE
from gpuyard.sim.accounting.usage import entitlement, usage
from gpuyard.sim.jit.decorators import inline
from gpuyard.sim.observation.features.columns import RELEASED_CLUSTER
from gpuyard.sim.observation.features.section import Section
from gpuyard.sim.observation.features.terms import (
    Candidate,
    at_risk,
    estimate_or_guess,
    queued_for,
    rank_in_team,
    saturate,
    shortfall_of,
)
from gpuyard.sim.tables.records import DEBUG, HOLD, LARGE, LARGE_GPUS, NONE
from gpuyard.sim.tables.state import State

SECTION = Section("a funded job")
feature = SECTION.feature


PRESSURE, CLAIMED = map(RELEASED_CLUSTER.split().index, ("pressure", "claimed"))


@inline
def _is_small_start(s: State, c: Candidate) -> bool:
    return c.move.verb != HOLD and c.job.gpus < LARGE_GPUS * s.world.unit


@feature("1 for a debug job")
def debug(s: State, c: Candidate) -> float:
    return c.job.job_class == DEBUG


@feature("1 for any other job of 8 GPUs or more")
def large(s: State, c: Candidate) -> float:
    return c.job.job_class == LARGE


@feature("1 if the job takes several hosts")
def gang(s: State, c: Candidate) -> float:
    return c.need.hosts > 1


@feature("log2 of the job's GPUs, half at 8 GPUs")
def size(s: State, c: Candidate) -> float:
    return saturate(c.group.size, 3.0)


@feature("the job's GPUs / the pool's")
def pool_fraction(s: State, c: Candidate) -> float:
    return c.job.gpus / c.pool.gpus


@feature("this stay in the queue, half at 30 min")
def wait(s: State, c: Candidate) -> float:
    return saturate(queued_for(s, c.job), HOUR / 2)


@feature("the same, half at 1 day")
def long_wait(s: State, c: Candidate) -> float:
    return saturate(queued_for(s, c.job), DAY)


@feature("its estimate of the work left, half at 2 h; 0.5 if unknown")
def estimate(s: State, c: Candidate) -> float:
    return saturate(estimate_or_guess(c.job), 2 * HOUR)


@feature("1 if it has no estimate")
def no_estimate(s: State, c: Candidate) -> float:
    return c.job.estimate == 0


@feature("its protected time, half at 2 h")
def protection(s: State, c: Candidate) -> float:
    return saturate(float(c.job.protection), 2 * HOUR)


@feature("its priority, half at 1; `train` leaves it out, since its scale is a site's own")
def priority(s: State, c: Candidate) -> float:
    return saturate(float(c.job.priority), 1.0)


@feature("1 if it has run before")
def requeued(s: State, c: Candidate) -> float:
    return c.job.first_start != NONE


@feature("1 if it would not survive an eviction")
def fragile(s: State, c: Candidate) -> float:
    return not c.job.resumable


@feature("1 if some pool cannot run it")
def constrained(s: State, c: Candidate) -> float:
    return c.group.constrained


@feature("1 if an older job of its group waits")
def overtakes(s: State, c: Candidate) -> float:
    return c.move.job != c.group.head


@feature("the other jobs waiting in its group, half at 4")
def backlog(s: State, c: Candidate) -> float:
    return saturate(c.group.length - 1.0, 4.0)


@feature("the fraction of teams that rank ahead of its team")
def team_rank(s: State, c: Candidate) -> float:
    return c.team.rank / s.world.teams


@feature("its team's usage / share, half at 1")
def team_usage(s: State, c: Candidate) -> float:
    return saturate(float(usage(s, c.team)), max(entitlement(s, c.team), 1e-6))


@feature("its team's running GPUs / share, half at 1")
def team_running(s: State, c: Candidate) -> float:
    return saturate(float(c.team.running), max(c.team.share * s.world.gpus, 1e-6))


@feature("owed less delivered this week, half at 6 h of the team's share")
def team_shortfall(s: State, c: Candidate) -> float:
    return shortfall_of(s, c.team)


@feature("the job's GPUs that its team is owed now, half at 8, x how little it is ahead")
def team_at_risk(s: State, c: Candidate) -> float:
    return at_risk(s, c.job)


@feature("large x estimate")
def large_x_estimate(s: State, c: Candidate) -> float:
    return large(s, c) * estimate(s, c)


@feature("pressure, for a start")
def pressed_start(s: State, c: Candidate) -> float:
    return c.cluster[PRESSURE] * (c.move.verb != HOLD)


@feature("pressure x team_shortfall")
def pressed_shortfall(s: State, c: Candidate) -> float:
    return c.cluster[PRESSURE] * team_shortfall(s, c)


@feature("pressure x team_running")
def pressed_running(s: State, c: Candidate) -> float:
    return c.cluster[PRESSURE] * team_running(s, c)


@feature("pressure x size")
def pressed_size(s: State, c: Candidate) -> float:
    return c.cluster[PRESSURE] * size(s, c)


@feature("for a start of under 8 GPUs: this stay in the queue, half at 2 min")
def small_wait(s: State, c: Candidate) -> float:
    return _is_small_start(s, c) * saturate(queued_for(s, c.job), 2 * MINUTE)


@feature("pressure, for a start of under 8 GPUs")
def pressed_small(s: State, c: Candidate) -> float:
    return _is_small_start(s, c) * c.cluster[PRESSURE]


@feature("for a start of a large job on one host: this stay in the queue, half at 2 min")
def host_wait(s: State, c: Candidate) -> float:
    applies = c.move.verb != HOLD and not _is_small_start(s, c) and not gang(s, c)
    return applies * saturate(queued_for(s, c.job), 2 * MINUTE)


@feature("gang x long_wait")
def gang_wait(s: State, c: Candidate) -> float:
    return gang(s, c) * long_wait(s, c)


@feature("claimed x team_shortfall")
def claimed_shortfall(s: State, c: Candidate) -> float:
    return c.cluster[CLAIMED] * team_shortfall(s, c)


@feature("claimed, for a start of under 8 GPUs")
def claimed_small(s: State, c: Candidate) -> float:
    return _is_small_start(s, c) * c.cluster[CLAIMED]


@feature("its team's waiting priorities below its own, less those above, half at 1")
def priority_rank(s: State, c: Candidate) -> float:
    return rank_in_team(s, c.move.job)


@feature("where its estimate is a prediction: how many jobs that rests on, x how alike they were")
def prediction_trust(s: State, c: Candidate) -> float:
    return s.predictions[c.move.job].trust if s.world.predicts else 0


@feature("the work that its earlier stays have kept, half at 2 h")
def work_so_far(s: State, c: Candidate) -> float:
    return saturate(s.predictions[c.move.job].done, 2 * HOUR) if requeued(s, c) else 0


@feature("the part of its GPUs that its team is owed now x the team's risk of a shortfall")
def owed_risk(s: State, c: Candidate) -> float:
    owed = min(1.0, max(0.0, c.team.share * s.world.gpus - c.team.running) / c.job.gpus)
    # Near a logistic fit to how often teams ended their week short, on training seeds.
    return owed * min(1.0, 0.2 * (1.0 + team_shortfall(s, c)) ** 3)


@feature("owed_risk, for a hold")
def held_risk(s: State, c: Candidate) -> float:
    return owed_risk(s, c) if c.move.verb == HOLD else 0


@feature("this stay in the queue / 14 days, up to 1")
def days_waited(s: State, c: Candidate) -> float:
    return min(1.0, queued_for(s, c.job) / (14 * DAY))


@feature("1 - its estimate, half at 15 min")
def brief(s: State, c: Candidate) -> float:
    return 1 - saturate(estimate_or_guess(c.job), 15 * MINUTE)

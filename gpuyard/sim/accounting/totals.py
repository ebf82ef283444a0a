"""The sums over time behind the measures and the losses. The warm-up is left out of them."""

from gpuyard.scenarios.durations import HOUR, WEEK
from gpuyard.sim.accounting.losses import accrue_losses
from gpuyard.sim.accounting.usage import count_charged
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.records import LARGE, UNALLOCATED
from gpuyard.sim.tables.state import State

SLOWDOWN_BOUND_S = 10


@inline
def measured(s: State, start: int, end: int) -> int:
    """The seconds from `start` to `end` that lie after the warm-up."""
    return max(0, end - max(start, s.world.warmup))


@kernel
def count_demand(s: State, j: int, sign: int) -> None:
    """A job enters (1) or leaves (-1) the cluster."""
    job = s.jobs[j]
    s.world.demand += sign * job.gpus
    if job.job_class != UNALLOCATED:
        s.branches[job.team].demand += sign * job.gpus
    if not job.stateless:  # a replica has no completion time
        s.world.present += sign
        s.world.present_per_second += sign / _expected_run_time(s, j)


@inline
def _expected_run_time(s: State, j: int) -> float:
    return max(s.predictions[j].stated or HOUR, SLOWDOWN_BOUND_S)


@kernel
def count_completion(s: State, j: int, is_cut_short: bool) -> None:
    """A job's time in the cluster is over. Until now its slowdown went by its estimate, so that no
    loss tells of a true duration. One that is cut short is charged the work that it had left, so
    that losing a job never beats running it."""
    world, job = s.world, s.jobs[j]
    if job.stateless or world.now < world.warmup:
        return
    stay, left = measured(s, job.submit, world.now), job.work * is_cut_short
    run_time = max(s.predictions[j].done + job.work, SLOWDOWN_BOUND_S)
    world.undone_time += left
    world.slowdown_correction += (stay + left) / run_time - stay / _expected_run_time(s, j)


@kernel
def count_queued(s: State, j: int, sign: int) -> None:
    """A job's wait begins (1) or ends (-1). A wait includes the delay before the start."""
    world, job = s.world, s.jobs[j]
    world.queued_jobs[job.job_class] += sign
    world.queued_gpus[job.job_class] += sign * job.gpus
    if job.job_class == LARGE:
        world.large_queued[int(s.groups[job.group].gang)] += sign
    if sign > 0:
        job.queued_since = world.now
    if job.job_class != UNALLOCATED:
        world.funded_queued += sign
        world.longest_wait = max(world.longest_wait, measured(s, job.queued_since, world.now))


@kernel
def count_running(s: State, j: int, sign: int) -> None:
    """A stay on GPUs begins (1) or ends (-1)."""
    job = s.jobs[j]
    s.world.occupied += sign * job.occupies
    if job.job_class == UNALLOCATED:
        s.world.occupied_unallocated += sign * job.occupies
    else:
        s.branches[job.team].running += sign * job.occupies
        if s.world.half_life > 0:
            count_charged(s, job.team, job.pool, sign * job.occupies)


@kernel
def pass_time(s: State, until: int) -> None:
    """Move the clock, with every level held as it is."""
    world = s.world
    world.now = max(world.now, min(world.warmup, until))
    while world.now < until:
        end = min(until, world.week_end)
        _accrue(s, float(end - world.now))
        world.now = end
        if end == world.week_end:
            settle_week(s)


@kernel
def settle_week(s: State) -> None:
    """Time delivered beyond what was owed in one week makes up for no other week."""
    world = s.world
    for index in range(len(s.branches)):
        team = s.branches[index]
        team.owed += team.week_owed
        team.delivered += team.week_delivered
        team.settled += min(team.week_owed, team.week_delivered)
        team.week_owed = team.week_delivered = 0.0
    world.closed_shortfall += world.open_shortfall
    world.open_shortfall = 0.0
    world.week_end += WEEK


@kernel
def _accrue(s: State, seconds: float) -> None:
    world = s.world
    accrue_losses(s, seconds)
    world.large_jobs_queued_time += world.queued_jobs[LARGE] * seconds
    seconds /= world.unit  # the other levels are in GPUs
    world.available_time += world.available * seconds
    world.occupied_time += world.occupied * seconds
    world.unallocated_time += world.occupied_unallocated * seconds
    world.demand_time += world.demand * seconds
    if world.funded_queued > 0:
        world.fragmented_time += (world.available - world.occupied) * seconds
    shortfall = 0.0
    available = world.available
    for index in range(1, len(s.branches)):
        team = s.branches[index]
        team.week_owed += min(float(team.demand), team.share * available) * seconds
        team.week_delivered += team.running * seconds
        shortfall += max(0.0, team.week_owed - team.week_delivered)
    world.open_shortfall = shortfall

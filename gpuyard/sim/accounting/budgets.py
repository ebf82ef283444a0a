"""Budgets that change mid-run, and caps on the GPUs that a budget's funded jobs have at once."""

from gpuyard.sim.accounting.limits import count_against_limits, is_limited
from gpuyard.sim.accounting.usage import account
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.records import NEVER, NONE, UNALLOCATED
from gpuyard.sim.tables.state import State


@kernel
def change_budgets(s: State) -> None:
    world = s.world
    while world.changes_past < len(s.changes) and s.changes[world.changes_past].at <= world.now:
        change = s.changes[world.changes_past]
        branch = account(s, change.branch, change.pool)
        branch.weight, branch.share = change.weight, change.share
        world.changes_past += 1
        world.ranked_at = NONE


@kernel
def count_placed(s: State, j: int, sign: int) -> None:
    job = s.jobs[j]
    if len(s.limits) > 0:
        count_against_limits(s, j, sign)
    if job.job_class == UNALLOCATED:
        s.branches[job.team].placed_unallocated += sign * job.occupies
        return
    team = job.team
    while team > 0:
        s.branches[team].placed += sign * job.occupies
        team = s.branches[team].parent
    if s.world.capped:
        s.world.funded_stale = -1


@kernel
def room_under_caps(s: State, team: int) -> int:
    room = NEVER
    while team > 0:
        room = min(room, s.branches[team].cap - s.branches[team].placed)
        team = s.branches[team].parent
    return room


@inline
def is_capped(s: State, j: int, gpus: int) -> bool:
    """Whether a budget's cap, or a limit, keeps a waiting job from taking so many GPUs.

    Evicting cannot make room under either: the job's victims still count.
    """
    job = s.jobs[j]
    return s.world.capped and (
        (job.job_class != UNALLOCATED and room_under_caps(s, job.team) < gpus)
        or is_limited(s, job.group, gpus)
    )

"""Rule 7: usage over a sliding window, and the ranks that follow from it.

Between two events a branch's usage is a straight line, kept in exact integers. While a job is
protected, each second that it is charged was already counted ahead, so the line stays flat.
"""

import numpy as np

from gpuyard.sim.compiling import inline, kernel
from gpuyard.sim.hosts import touch
from gpuyard.sim.records import LOG_BEGIN, LOG_STOP, NONE
from gpuyard.sim.state import State


@kernel
def charge(s: State, team: int, gpu_seconds: int, rate: int, since: int) -> None:
    """Add `gpu_seconds` to a team's usage, and `rate` more for every second after `since`."""
    while team > 0:
        branch = s.branches[team]
        branch.usage_base += gpu_seconds - rate * since
        branch.usage_rate += rate
        team = branch.parent
    if gpu_seconds != 0:
        s.world.ranked_at = NONE


@inline
def usage(s: State, branch: int) -> int:
    """In GPU-seconds. Call `refresh_ranks` first."""
    return s.branches[branch].usage_base + s.branches[branch].usage_rate * s.world.now


@inline
def entitlement(s: State, branch: int) -> float:
    """A branch's share of the GPU time in the window so far."""
    world = s.world
    return s.branches[branch].share * (world.gpus * min(world.now - world.origin, world.window))


@inline
def outranks(s: State, team: int, other: int) -> bool:
    """Whether `team` ranks strictly higher than `other` where their paths part."""
    branches = s.branches
    while branches[team].parent != branches[other].parent:
        if branches[team].depth >= branches[other].depth:
            team = branches[team].parent
        else:
            other = branches[other].parent
    return branches[team].rank < branches[other].rank


@kernel
def refresh_ranks(s: State) -> None:
    """Bring every branch's `rank` and `over` up to date."""
    world = s.world
    if world.ranked_at == world.now:
        return
    world.ranked_at = world.now
    _expire(s)
    changed = False
    for index in range(1, len(s.branches)):
        branch = s.branches[index]
        used = usage(s, index)
        branch.ratio = used / branch.weight if branch.weight > 0 else np.inf
        if branch.is_team:
            # The margin keeps rounding in the share from tipping a team that is exactly at it.
            over = used > entitlement(s, index) * (1 + 1e-12)
            changed |= over != branch.over
            branch.over = over
    for index in range(len(s.branches)):
        if not s.branches[index].is_team:
            changed |= _rank_children(s, index)
    if changed:
        for pool in range(len(s.pools)):
            touch(s, pool)


@kernel
def _expire(s: State) -> None:
    """Time leaves the window as it entered it, one window later."""
    world = s.world
    while world.log_expired < world.log_count:
        entry = s.log[world.log_expired]
        if entry.time + world.window > world.now:
            break
        world.log_expired += 1
        if entry.kind == LOG_BEGIN or entry.kind == LOG_STOP:
            job = s.jobs[entry.job]
            if job.protection > 0:
                rate = -entry.value if entry.kind == LOG_BEGIN else entry.value
                charge(s, job.team, 0, rate, entry.time + world.window)


@kernel
def _rank_children(s: State, parent: int) -> bool:
    """Sort one family, which is nearly sorted already. Returns whether a rank changed."""
    branches = s.branches
    first, end = branches[parent].first_child, branches[parent].end_child
    for place in range(first + 1, end):
        child = branches[place].sorted_sibling
        at = place
        while (
            at > first and branches[branches[at - 1].sorted_sibling].ratio > branches[child].ratio
        ):
            branches[at].sorted_sibling = branches[at - 1].sorted_sibling
            at -= 1
        branches[at].sorted_sibling = child
    changed = False
    rank = ahead = branches[parent].rank
    ratio = -1.0
    for place in range(first, end):
        branch = branches[branches[place].sorted_sibling]
        if branch.ratio > ratio:
            rank, ratio = ahead, branch.ratio
        changed |= branch.rank != rank
        branch.rank = rank
        ahead += branch.teams
    return changed

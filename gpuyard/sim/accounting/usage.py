"""Rule 7: usage, over a sliding window or with a half-life, and the ranks that follow from it.

Between two events a branch's usage is a straight line, kept in exact integers. While a job is
protected, each second that it is charged was already counted ahead, so the line stays flat.
Where budgets are per pool, each pool has a ledger of its own beside the whole cluster's.
"""

import math
from typing import Any

import numpy as np

from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.hosts import invalidate
from gpuyard.sim.tables.records import LOG_BEGIN, LOG_STOP, NONE
from gpuyard.sim.tables.state import State


@inline
def _ledger(s: State, p: int) -> tuple[Any, int]:
    """The table with a pool's tree, or for NONE the whole cluster's, and the row of its root."""
    if s.world.per_pool and p != NONE:
        return s.ledgers, p * len(s.branches)
    return s.branches, 0


@inline
def account(s: State, branch: int, p: int) -> Any:
    table, root = _ledger(s, p)
    return table[root + branch]


@kernel
def charge(s: State, team: int, p: int, gpu_seconds: int, rate: int, since: int) -> None:
    """Add `gpu_seconds` to a team's usage, and `rate` more for every second after `since`."""
    while team > 0:
        for own in range(1 + (s.world.per_pool and p != NONE)):
            branch = account(s, team, p if own else NONE)
            branch.usage_base += gpu_seconds - rate * since
            branch.usage_rate += rate
        team = s.branches[team].parent
    if gpu_seconds != 0:
        s.world.ranked_at = NONE


@kernel
def count_charged(s: State, team: int, p: int, gpus: int) -> None:
    while team > 0:
        for own in range(1 + s.world.per_pool):
            account(s, team, p if own else NONE).charged += gpus
        team = s.branches[team].parent


@kernel
def decay(s: State, seconds: int) -> None:
    """Under a half-life, as time passes: usage keeps the decayed charges, to a whole second."""
    life = s.world.half_life / math.log(2)
    lost = -math.expm1(-seconds / life)
    for table in (s.branches, s.ledgers):
        for index in range(len(table)):
            branch = table[index]
            before = round(branch.decayed)
            branch.decayed += (branch.charged * life - branch.decayed) * lost
            branch.usage_base += round(branch.decayed) - before - branch.charged * seconds


@inline
def usage(s: State, branch: Any) -> int:
    """In GPU-seconds. Call `refresh_ranks` first."""
    return branch.usage_base + branch.usage_rate * s.world.now


@inline
def usage_span(s: State) -> float:
    """The seconds that one GPU would be charged, had it been in use all along."""
    world = s.world
    if world.half_life == 0:
        return float(min(world.now - world.origin, world.window))
    life = world.half_life / math.log(2)
    return float(round(-life * math.expm1(-(world.now - world.origin) / life)))


@inline
def entitlement(s: State, branch: Any) -> float:
    """A branch's share of the GPU time in the window so far."""
    return branch.share * (branch.capacity * usage_span(s))


@inline
def outranks(s: State, team: int, other: int, p: int) -> bool:
    """Whether `team` ranks strictly higher than `other` where their paths part."""
    branches = s.branches
    while branches[team].parent != branches[other].parent:
        if branches[team].depth >= branches[other].depth:
            team = branches[team].parent
        else:
            other = branches[other].parent
    return account(s, team, p).rank < account(s, other, p).rank


@kernel
def refresh_ranks(s: State) -> None:
    """Bring every branch's `rank` and `over` up to date."""
    world = s.world
    if world.ranked_at == world.now:
        return
    world.ranked_at = world.now
    _expire(s)
    changed = False
    for p in range(NONE, len(s.pools) if world.per_pool else 0):
        changed |= _rank_tree(s, p)
    if changed:
        for p in range(len(s.pools)):
            invalidate(s, p)


@kernel
def _rank_tree(s: State, p: int) -> bool:
    (table, root), span, changed = _ledger(s, p), usage_span(s), False
    for index in range(root + 1, root + len(s.branches)):
        branch = table[index]
        used = usage(s, branch)
        branch.ratio = used / branch.weight if branch.weight > 0 else np.inf
        if branch.is_team:
            # The margin keeps rounding in the share from tipping a team that is exactly at it.
            over = used > branch.share * (branch.capacity * span) * (1 + 1e-12)
            changed |= over != branch.over
            branch.over = over
    for index in range(len(s.branches)):
        if not s.branches[index].is_team:
            changed |= _rank_children(s, p, index)
    return changed


@kernel
def _expire(s: State) -> None:
    """Time leaves the window as it entered it, one window later."""
    world = s.world
    if world.half_life > 0:
        world.log_expired = world.log_count
    while world.log_expired < world.log_count:
        entry = s.log[world.log_expired]
        if entry.time + world.window > world.now:
            break
        world.log_expired += 1
        if entry.kind == LOG_BEGIN or entry.kind == LOG_STOP:
            job = s.jobs[entry.job]
            if job.protection > 0:
                rate = -entry.value if entry.kind == LOG_BEGIN else entry.value
                charge(s, job.team, entry.pool, 0, rate, entry.time + world.window)


@kernel
def _rank_children(s: State, p: int, parent: int) -> bool:
    """Sort one family, which is nearly sorted already. Returns whether a rank changed."""
    table, root = _ledger(s, p)
    first, end = root + table[root + parent].first_child, root + table[root + parent].end_child
    for place in range(first + 1, end):
        child = table[place].sorted_sibling
        at = place
        while at > first and table[table[at - 1].sorted_sibling].ratio > table[child].ratio:
            table[at].sorted_sibling = table[at - 1].sorted_sibling
            at -= 1
        table[at].sorted_sibling = child
    changed = False
    rank = ahead = table[root + parent].rank
    ratio = -1.0
    for place in range(first, end):
        branch = table[table[place].sorted_sibling]
        if branch.ratio > ratio:
            rank, ratio = ahead, branch.ratio
        changed |= branch.rank != rank
        branch.rank = rank
        ahead += branch.teams
    return changed

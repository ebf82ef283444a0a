"""The queue: a list of waiting jobs for each group, oldest first.

Jobs are numbered in order of submit time and then row, so the lower number is the older job.
"""

from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.bundles import update_bundles
from gpuyard.sim.tables.estimate_heap import insert, is_shorter, remove
from gpuyard.sim.tables.records import NEVER, NONE, WAITING
from gpuyard.sim.tables.state import State

LONG_QUEUE = 16


@kernel
def enqueue(s: State, j: int) -> None:
    """An arrival goes last, and a job that comes back goes where its age puts it."""
    job = s.jobs[j]
    group = s.groups[job.group]
    job.status = WAITING
    before, after = group.tail, NONE
    if j < group.tail:
        before, after = NONE, group.head
        while after < j:
            before, after = after, s.jobs[after].next
    _link(s, job.group, before, j)
    _link(s, job.group, j, after)
    group.length += 1
    limit = NEVER
    if len(s.terms) > 0:
        limit = 0 if s.terms[j].until < NEVER else s.terms[j].time_limit
    group.least_protection = min(group.least_protection, job.protection)
    group.least_limit = min(group.least_limit, limit)
    if group.length == 1:
        group.shortest, group.assessed_at = j, NONE
        group.least_protection, group.least_limit = job.protection, limit
        _activate(s, job.group)
    elif group.heaped:
        group.shortest = insert(s, group.shortest, j)
    elif group.shortest != NONE and is_shorter(s, j, group.shortest):
        group.shortest = j
    index_group(s, job.group)


@kernel
def dequeue(s: State, j: int) -> None:
    job = s.jobs[j]
    group = s.groups[job.group]
    _link(s, job.group, job.previous, job.next)
    group.length -= 1
    if group.heaped:
        group.shortest, group.heaped = remove(s, group.shortest, j), group.length > 0
    elif group.shortest == j:
        group.shortest = NONE
    if group.length == 0:
        _deactivate(s, job.group)
    index_group(s, job.group)


@inline
def index_group(s: State, g: int) -> None:
    alone = s.bundles[s.groups[g].bundle].parent == NONE
    update_bundles(s, g, NONE if alone else shortest(s, g))


@kernel
def shortest(s: State, g: int) -> int:
    """A group's job with the lowest estimate, or its oldest if none has one."""
    group = s.groups[g]
    if group.shortest == NONE:
        best, j, group.heaped = NONE, group.head, group.length > LONG_QUEUE
        while j != NONE:
            if group.heaped:
                best = insert(s, best, j)
            elif best == NONE or is_shorter(s, j, best):
                best = j
            j = s.jobs[j].next
        group.shortest = best
    return group.shortest


@inline
def _link(s: State, g: int, before: int, after: int) -> None:
    if before == NONE:
        s.groups[g].head = after
    else:
        s.jobs[before].next = after
    if after == NONE:
        s.groups[g].tail = before
    else:
        s.jobs[after].previous = before


@inline
def _activate(s: State, g: int) -> None:
    at = s.world.active_count
    s.groups[at].active, s.groups[g].place = g, at
    s.world.active_count += 1


@inline
def _deactivate(s: State, g: int) -> None:
    s.world.active_count -= 1
    at, last = s.groups[g].place, s.groups[s.world.active_count].active
    s.groups[at].active, s.groups[last].place = last, at

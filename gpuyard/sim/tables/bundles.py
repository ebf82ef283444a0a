"""An index of the queue, so that a decision's time hardly grows with the number of groups.

A family is a run of groups with the same team, priority, class and GPUs. They differ in what else
they ask for, such as CPUs and memory, so a real log has thousands in one family. Its groups are the
leaves of a binary tree of bundles. Each bundle knows the oldest job below it and the least that any
asks for, so a search skips a bundle whose oldest is too young, or whose least does not fit.

A tree's rows are in preorder: a bundle of n groups has the 2n - 1 rows from its own.
"""

from typing import Any

from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.estimate_heap import is_shorter
from gpuyard.sim.tables.records import NEVER, NONE, UNALLOCATED
from gpuyard.sim.tables.state import State


@inline
def waiting_family(s: State, index: int) -> int:
    """The root of one of the `world.family_count` families with jobs, in the order of groups."""
    return s.bundles[index].active


@kernel
def funded_families(s: State, team: int) -> tuple[int, int]:
    """The range of a team's waiting families of funded jobs. Their priorities fall."""
    first, end = 0, s.world.family_count
    while first < end:
        middle = (first + end) >> 1
        if _owner(s, middle) < team:
            first = middle + 1
        else:
            end = middle
    while end < s.world.family_count and _owner(s, end) == team:
        end += 1
    return first, end


@inline
def _owner(s: State, index: int) -> int:
    """A waiting family's team. The unallocated ones come after all teams."""
    group = s.groups[s.bundles[waiting_family(s, index)].first]
    return NEVER if group.job_class == UNALLOCATED else group.team


@inline
def next_bundle(s: State, b: int) -> int:
    """The next to visit once a search is done with all below `b`, or NONE.

    A search begins at a root. It skips each bundle, or else tries the group of its oldest job and
    goes on from that group's leaf. So it comes to every group that it does not skip, once.
    """
    bundle = s.bundles[b]
    while bundle.parent != NONE:
        parent = s.bundles[bundle.parent]
        if parent.oldest == bundle.oldest and s.bundles[bundle.sibling].oldest != NEVER:
            return bundle.sibling
        bundle = parent
    return NONE


@inline
def contains(s: State, bundle: Any, j: int) -> bool:
    return j != NONE and bundle.first <= s.jobs[j].group < bundle.first + bundle.size


@inline
def least_need(s: State, bundle: Any, p: int) -> Any:
    """A need that fits wherever any of a bundle's does. It lasts until the next call."""
    need = s.family_needs[bundle.family * len(s.pools) + p]
    need.cpus, need.memory = bundle.cpus, bundle.memory
    if need.hosts > 1:
        need.cpus, need.memory = bundle.cpus // need.hosts, bundle.memory // need.hosts
    return need


@kernel
def update_bundles(s: State, g: int, shortest: int) -> None:
    """A group's jobs have changed. One that is alone in its family need not give its `shortest`."""
    group = s.groups[g]
    b = group.bundle
    leaf = s.bundles[b]
    before, leaf.oldest, leaf.assessed = leaf.oldest, NEVER, 0
    if group.length > 0:
        leaf.oldest = leaf.earliest = group.head
        leaf.shortest, leaf.queued_since = shortest, s.jobs[group.head].queued_since
        leaf.pools, leaf.least_protection = group.pools, group.least_protection
        leaf.least_limit, leaf.most_gpu_memory = group.least_limit, group.gpu_memory
        leaf.has_inference = len(s.terms) > 0 and s.terms[group.head].inference
    while s.bundles[b].parent != NONE:
        bundle = s.bundles[b]
        b = bundle.parent
        before = s.bundles[b].oldest
        _combine(s, s.bundles[b], bundle, s.bundles[bundle.sibling])
    if before == NEVER:
        _activate(s, b)
    elif s.bundles[b].oldest == NEVER:
        _deactivate(s, b)


@inline
def _combine(s: State, parent: Any, left: Any, right: Any) -> None:
    one = right if left.oldest == NEVER else left
    other = left if right.oldest == NEVER else right
    parent.oldest, parent.assessed = min(one.oldest, other.oldest), 0
    if parent.oldest == NEVER:
        return
    earlier = s.jobs[one.earliest].submit <= s.jobs[other.earliest].submit
    parent.earliest = one.earliest if earlier else other.earliest
    shorter = is_shorter(s, one.shortest, other.shortest)
    parent.shortest = one.shortest if shorter else other.shortest
    parent.queued_since = min(one.queued_since, other.queued_since)
    parent.least_protection = min(one.least_protection, other.least_protection)
    parent.least_limit = min(one.least_limit, other.least_limit)
    parent.cpus, parent.memory = min(one.cpus, other.cpus), min(one.memory, other.memory)
    parent.pools = one.pools | other.pools
    parent.most_gpu_memory = max(one.most_gpu_memory, other.most_gpu_memory)
    parent.has_inference = one.has_inference | other.has_inference


@inline
def _activate(s: State, root: int) -> None:
    at = s.world.family_count
    s.world.family_count += 1
    while at > 0 and s.bundles[at - 1].active > root:
        s.bundles[at].active = s.bundles[at - 1].active
        at -= 1
    s.bundles[at].active = root


@inline
def _deactivate(s: State, root: int) -> None:
    s.world.family_count -= 1
    for at in range(s.world.family_count):
        if s.bundles[at].active >= root:
            s.bundles[at].active = s.bundles[at + 1].active

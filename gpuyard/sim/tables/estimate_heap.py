"""A long queue's jobs by estimate, as a pairing heap. Each function returns the new root."""

from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.records import NONE
from gpuyard.sim.tables.state import State


@inline
def is_shorter(s: State, j: int, other: int) -> bool:
    ours, theirs = s.jobs[j].estimate, s.jobs[other].estimate
    return (ours == 0, ours, j) < (theirs == 0, theirs, other)


@kernel
def insert(s: State, root: int, j: int) -> int:
    s.heap[j].child = NONE
    return _meld(s, root, j)


@kernel
def remove(s: State, root: int, j: int) -> int:
    node, heap = s.heap[j], s.heap
    if j == root:
        root = NONE
    else:
        if heap[node.before].child == j:
            heap[node.before].child = node.sibling
        else:
            heap[node.before].sibling = node.sibling
        if node.sibling != NONE:
            heap[node.sibling].before = node.before
    first, pairs = node.child, NONE
    while first != NONE:
        second = heap[first].sibling
        rest = NONE if second == NONE else heap[second].sibling
        pair = _meld(s, first, second)
        heap[pair].sibling, pairs, first = pairs, pair, rest
    below = NONE
    while pairs != NONE:
        pair, pairs = pairs, heap[pairs].sibling
        below = _meld(s, below, pair)
    return _meld(s, root, below)


@kernel
def _meld(s: State, top: int, other: int) -> int:
    if top == NONE or other == NONE:
        return max(top, other)
    if is_shorter(s, other, top):
        top, other = other, top
    child = s.heap[top].child
    s.heap[other].before, s.heap[other].sibling, s.heap[top].child = top, child, other
    if child != NONE:
        s.heap[child].before = other
    return top

"""Sorting without allocating: fill the first rows of `s.sortables`, then sort them in place."""

from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.state import State


@inline
def put(s: State, at: int, key: int, tie: int, item: int) -> None:
    row = s.sortables[at]
    row.key, row.tie, row.item = key, tie, item


@inline
def sort(s: State, count: int) -> None:
    if count > 1:
        _sort(s, count)


@kernel
def _sort(s: State, count: int) -> None:
    """By key, tie and item. Shell's sort: an insertion sort for the usual handful of rows."""
    rows = s.sortables
    gap = 1
    while gap * 9 < count:
        gap = 3 * gap + 1
    while gap > 0:
        for first in range(gap, count):
            moving = (rows[first].key, rows[first].tie, rows[first].item)
            at = first
            while at >= gap:
                before = rows[at - gap]
                if (before.key, before.tie, before.item) <= moving:
                    break
                put(s, at, before.key, before.tie, before.item)
                at -= gap
            put(s, at, moving[0], moving[1], moving[2])
        gap //= 3

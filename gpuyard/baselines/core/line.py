"""The line that an ordered baseline goes through: a binary heap of jobs and bundles, by key."""

from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.state import State

Place = tuple[float, float, int]  # a sort key, and the job that breaks ties


@kernel
def join(s: State, place: Place, bundle: int) -> None:
    """Add the job of `place`, or with a `bundle` all of that, none of which comes before it."""
    at = s.world.line_length
    s.world.line_length += 1
    while at > 0 and place < _place(s, (at - 1) >> 1):
        parent = (at - 1) >> 1
        _put(s, at, _place(s, parent), s.line[parent].bundle)
        at = parent
    _put(s, at, place, bundle)


@kernel
def take_first(s: State) -> tuple[int, int]:
    """The job and the bundle that were joined with the lowest place."""
    first = s.line[0].job, s.line[0].bundle
    s.world.line_length -= 1
    at, length = 0, s.world.line_length
    place, bundle = _place(s, length), s.line[length].bundle
    while 2 * at + 1 < length:
        child = 2 * at + 1
        child += child + 1 < length and _place(s, child + 1) < _place(s, child)
        if place < _place(s, child):
            break
        _put(s, at, _place(s, child), s.line[child].bundle)
        at = child
    _put(s, at, place, bundle)
    return first


@inline
def _place(s: State, at: int) -> Place:
    row = s.line[at]
    return row.key, row.tie, row.job


@inline
def _put(s: State, at: int, place: Place, bundle: int) -> None:
    row = s.line[at]
    row.key, row.tie, row.job = place
    row.bundle = bundle

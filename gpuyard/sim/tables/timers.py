"""What is due next. Each job and each host has at most one timer, in one heap."""

from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.tables.records import NEVER, NONE
from gpuyard.sim.tables.state import State

# The order within an instant. Jobs give up last, so that they may start at their last moment.
JOB_PHASE, HOST_PHASE, UNBLOCK_PHASE, GIVE_UP_PHASE = range(4)
PHASES = 4


@kernel
def set_timer(s: State, owner: int, time: int, phase: int) -> None:
    at = s.timers[owner].place
    if at == NONE:
        at = s.world.timer_count
        s.world.timer_count += 1
    _settle(s, at, time * PHASES + phase, owner)


@inline
def set_stay_timer(s: State, j: int) -> None:
    job = s.jobs[j]
    set_timer(s, j, min(job.end, job.protected_until) if job.protected else job.end, JOB_PHASE)


@kernel
def cancel_timer(s: State, owner: int) -> None:
    at = s.timers[owner].place
    if at == NONE:
        return
    s.timers[owner].place = NONE
    s.world.timer_count -= 1
    if at < s.world.timer_count:
        last = s.timers[s.world.timer_count]
        _settle(s, at, last.key, last.owner)


@kernel
def next_timer(s: State) -> int:
    return s.timers[0].key // PHASES if s.world.timer_count else NEVER


@inline
def is_due(s: State, phase: int) -> bool:
    """Whether a timer is due now, up to and including `phase`."""
    return s.world.timer_count > 0 and s.timers[0].key <= s.world.now * PHASES + phase


@kernel
def pop_timer(s: State) -> int:
    """Remove the first timer, and return its owner."""
    owner = s.timers[0].owner
    cancel_timer(s, owner)
    return owner


@kernel
def _settle(s: State, at: int, key: int, owner: int) -> None:
    """Move the gap at `at` to where (key, owner) belongs, and put the timer there."""
    heap, count = s.timers, s.world.timer_count
    while at > 0 and (key, owner) < (heap[(at - 1) >> 1].key, heap[(at - 1) >> 1].owner):
        parent = (at - 1) >> 1
        _store(s, at, heap[parent].key, heap[parent].owner)
        at = parent
    while 2 * at + 1 < count:
        child = 2 * at + 1
        if child + 1 < count:
            left, right = heap[child], heap[child + 1]
            child += (right.key, right.owner) < (left.key, left.owner)
        if (key, owner) < (heap[child].key, heap[child].owner):
            break
        _store(s, at, heap[child].key, heap[child].owner)
        at = child
    _store(s, at, key, owner)


@inline
def _store(s: State, at: int, key: int, owner: int) -> None:
    s.timers[at].key, s.timers[at].owner = key, owner
    s.timers[owner].place = at

"""`kai`: quotas first, then the surplus by weight and by how little a queue has used lately."""

import math
from typing import Any

from gpuyard.sim.accounting.usage import usage, usage_span
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.records import NONE
from gpuyard.sim.tables.state import State

SCALE = 2**20  # standings are whole numbers


@kernel
def prepare(s: State, o: Any) -> None:
    """Once an instant, set each branch's `value` to its fair share of the GPUs."""
    world = s.world
    if world.noted_at == world.now:
        return
    world.noted_at = world.now
    for index in range(len(s.notes)):
        note, branch = s.notes[index], s.branches[index]
        note.request, note.quota = branch.demand, int(o.quota * branch.share * world.available)
        note.used = usage(s, branch) / max(1.0, world.gpus * usage_span(s))
    for index in range(len(s.notes) - 1, 0, -1):
        s.notes[s.branches[index].parent].request += s.notes[index].request
    s.notes[0].value = world.available
    for index in range(len(s.notes)):
        if not s.branches[index].is_team:
            divide(s, index, o.k)


@kernel
def divide(s: State, parent: int, k: float) -> None:
    """A branch's GPUs among its children, again and again until all or none are left."""
    family = range(s.branches[parent].first_child, s.branches[parent].end_child)
    left = int(s.notes[parent].value)
    for index in family:
        s.notes[index].value = min(s.notes[index].request, s.notes[index].quota)
        left -= int(s.notes[index].value)
    while left > 0:
        weights = total = 0.0
        for index in family:
            weights += s.branches[index].weight * (s.notes[index].value < s.notes[index].request)
        if weights == 0:
            return
        for weighted in (k, 0.0):
            for index in family if total == 0 else range(0):
                note = s.notes[index]
                n = s.branches[index].weight * (note.value < note.request) / weights
                note.portion = max(0.0, n + weighted * (n - note.used))
                total += note.portion
        undivided = surplus = left
        for index in family:
            note = s.notes[index]
            exact = surplus * note.portion / total
            whole = math.floor(exact + 1e-9)
            note.portion = exact - whole if note.portion > 0 else -1.0
            undivided -= whole
            left -= _give(note, whole)
        for _ in range(undivided):
            best = family.start
            for index in family:
                best = index if s.notes[index].portion > s.notes[best].portion else best
            s.notes[best].portion = -1.0
            left -= _give(s.notes[best], 1)


@kernel
def _give(note: Any, gpus: int) -> int:
    given = min(gpus, note.request - int(note.value))
    note.value += given
    return given


@kernel
def key(s: State, j: int) -> tuple[float, float]:
    """Queues that stay within their fair share, then within their quota, then the least served."""
    job = s.jobs[j]
    note, having = s.notes[job.team], s.branches[job.team].placed + job.gpus
    served = having / (having + note.value)
    return 2 * (having > note.value) + (having > note.quota) + served, float(-job.priority)


@kernel
def eviction_order(s: State, j: int, victim: int) -> int:
    job, other = s.jobs[j], s.jobs[victim]
    if other.team == job.team:
        return 2 * SCALE if other.priority < job.priority else NONE
    ours, theirs = s.notes[job.team], s.notes[other.team]
    having, held = s.branches[job.team].placed + job.gpus, s.branches[other.team].placed
    reclaims = held > theirs.value or (having <= ours.quota and held > theirs.quota)
    if having > ours.value or not reclaims:
        return NONE
    return round(SCALE * theirs.value / (held + theirs.value))

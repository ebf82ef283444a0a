"""`kai`: quotas first, then the surplus by weight and by how little a queue has used lately."""

import math
from typing import Any

from pydantic import Field

from gpuyard.baselines.core.consolidation import mark_movable
from gpuyard.baselines.core.declaration import (
    EVICTS_LISTED,
    OrderedBaseline,
    OrderedSettings,
    Weight,
)
from gpuyard.sim.accounting.usage import usage, usage_span
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.records import NONE
from gpuyard.sim.tables.state import State

SCALE = 2**20  # an eviction order is made of whole numbers


class KaiSettings(OrderedSettings):
    """`quota` is the part of a team's share that it is guaranteed, and `k` weighs past usage."""

    quota: float = Field(default=0.5, ge=0, le=1)
    k: Weight = 1
    consolidation: bool = False
    evicts = EVICTS_LISTED
    by_age = True

    def traits(self) -> dict[str, float]:
        return super().traits() | {"victims_by_family": not self.consolidation}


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
def sort_key(s: State, o: Any, j: int) -> tuple[float, float]:
    """Queues that stay within their fair share, then within their quota, then the least served."""
    job = s.jobs[j]
    note, having = s.notes[job.team], s.branches[job.team].placed + job.gpus
    served = having / (having + note.value)
    return 2 * (having > note.value) + (having > note.quota) + served, float(-job.priority)


@kernel
def prepare_victims(s: State, o: Any, j: int) -> None:
    if o.consolidation:
        mark_movable(s, j)


@kernel
def eviction_order(s: State, o: Any, j: int, victim: int) -> int:
    """As KAI's actions run: moving a job, then reclaiming from another queue, then preempting."""
    job, other = s.jobs[j], s.jobs[victim]
    if o.consolidation and other.mark == s.world.mark:
        return 0
    if other.team == job.team:
        return 2 * SCALE if other.priority < job.priority else NONE
    ours, theirs = s.notes[job.team], s.notes[other.team]
    having, held = s.branches[job.team].placed + job.gpus, s.branches[other.team].placed
    reclaims = held > theirs.value or (having <= ours.quota and held > theirs.quota)
    if having > ours.value or not reclaims:
        return NONE
    return 1 + round(SCALE * theirs.value / (held + theirs.value))


BASELINE = OrderedBaseline(
    name="kai",
    description="KAI Scheduler's quotas and time-aware fair share",
    settings=KaiSettings,
    sort_key=sort_key,
    prepare=prepare,
    prepare_victims=prepare_victims,
    eviction_order=eviction_order,
    tuned="hold=true,consolidation=true,quota=0.4,k=10,placement=fragmentation",
)

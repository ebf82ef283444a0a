"""`slurm`: multifactor priority over Fair Tree, with teams where Slurm has users."""

import math
from typing import Any

from pydantic import Field

from gpuyard.baselines.core.declaration import (
    EVICTS_LISTED,
    EVICTS_NONE,
    OrderedBaseline,
    Settings,
    Weight,
)
from gpuyard.scenarios.durations import MINUTE, WEEK, Span
from gpuyard.scenarios.jobs import MAX_PRIORITY
from gpuyard.sim.accounting.usage import usage
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.records import DEBUG, NEVER, NONE
from gpuyard.sim.tables.sorting import put, sort
from gpuyard.sim.tables.state import State


class SlurmSettings(Settings):
    """`debug_weight` is what a debug QOS adds to a job's priority. With `preempt`, a job evicts
    those of a lower QOS, as under `PreemptType=preempt/qos`."""

    age_weight: Weight = 1000
    fair_share_weight: Weight = 10_000
    size_weight: Weight = 1000
    priority_weight: Weight = 1000
    debug_weight: Weight = 0
    max_age: Span = WEEK
    half_life: Span = WEEK
    period: Span = 5 * MINUTE
    favour_small: bool = False
    backfill: bool = True
    reservations: int = Field(default=20, ge=0, le=10_000)
    preempt: bool = False

    def traits(self) -> dict[str, float]:
        evicts = EVICTS_LISTED if self.preempt else EVICTS_NONE
        traits = {"hold": self.backfill, "strict": not self.backfill, "evicts": evicts}
        return {**traits, "by_age": True, "victims_by_family": True}


@kernel
def prepare(s: State, o: Any) -> None:
    """Decay the usage, and once in each `period` work the fair-share factors out again."""
    world, life = s.world, o.half_life / math.log(2)
    fresh, lost = world.noted_at == NONE, -math.expm1((world.noted_at - world.now) / life)
    for index in range(1, len(s.notes)):
        note, branch = s.notes[index], s.branches[index]
        # A snapshot has no history but its usage.
        note.used = (
            usage(s, branch) if fresh else note.used + (note.level * life - note.used) * lost
        )
        note.level = branch.placed
    if fresh or world.now // o.period != world.noted_at // o.period:
        fair_tree(s)
    world.noted_at = world.now


@kernel
def sort_key(s: State, o: Any, j: int) -> tuple[float, float]:
    job = s.jobs[j]
    size = job.gpus / s.world.gpus
    priority = (
        o.age_weight * min(1.0, (s.world.now - job.submit) / o.max_age)
        + o.fair_share_weight * s.notes[job.team].value
        + o.size_weight * (1 - size if o.favour_small else size)
        + o.priority_weight * job.priority
        + o.debug_weight * (job.job_class == DEBUG)
    )
    return -float(math.floor(priority + 1e-9)), 0.0


@kernel
def eviction_order(s: State, o: Any, j: int, victim: int) -> int:
    """The lowest QOS goes first."""
    return _qos(s, victim) if _qos(s, victim) < _qos(s, j) else NONE


@kernel
def _qos(s: State, j: int) -> int:
    """There is a QOS for each priority that a job may have, and the debug QOS is above them all."""
    job = s.jobs[j]
    return 2 * MAX_PRIORITY + 1 if job.job_class == DEBUG else job.priority + MAX_PRIORITY


@kernel
def fair_tree(s: State) -> None:
    """Set each team's `value`: its rank from the bottom / the number of teams.

    Sorting each depth by the parents' order, and then by level fair share, is the depth-first walk
    with tied accounts merged. A team above that depth ties with the best below its equals.
    """
    s.notes[0].order, s.notes[0].used = 0, 0.0
    for index in range(1, s.branches[0].end_child):
        s.notes[0].used += s.notes[index].used
    for depth in range(1, s.branches[len(s.branches) - 1].depth + 1):
        count = 0
        for index in range(1, len(s.branches)):
            branch = s.branches[index]
            if branch.depth == depth:
                put(s, count, s.notes[branch.parent].order, _overuse(s, index), index)
                count += 1
            elif branch.depth < depth and branch.is_team:
                put(s, count, s.notes[index].order, NONE, index)
                count += 1
        sort(s, count)
        ahead = order = 0
        last = (NONE, NONE)
        for at in range(count):
            row = s.sortables[at]
            if row.key != last[0] or (row.tie != last[1] and last[1] != NONE):
                order = ahead
            last = (row.key, row.tie)
            s.notes[row.item].order = order
            s.notes[row.item].value = 1 - order / s.world.teams
            ahead += s.branches[row.item].teams


@kernel
def _overuse(s: State, index: int) -> int:
    """1 / level fair share, as a whole number to sort by."""
    branch = s.branches[index]
    if branch.share == 0:
        return NEVER
    parent, family = s.branches[branch.parent], s.notes[branch.parent].used
    used = s.notes[index].used / family if family > 0 else 0.0
    return round(min(used * parent.share / branch.share, 2.0**26) * 2**32)


BASELINE = OrderedBaseline(
    name="slurm",
    description="Slurm's multifactor priority, Fair Tree and backfill",
    settings=SlurmSettings,
    sort_key=sort_key,
    prepare=prepare,
    eviction_order=eviction_order,
    tuned="age_weight=1200,size_weight=3900,favour_small=true,priority_weight=3300,"
    "debug_weight=41000,half_life=1d,reservations=0,preempt=true,placement=fragmentation",
)

"""`slurm`: multifactor priority over Fair Tree, with teams where Slurm has users."""

import math
from typing import Any

from gpuyard.sim.accounting.usage import usage
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.records import NEVER, NONE
from gpuyard.sim.tables.sorting import put, sort
from gpuyard.sim.tables.state import State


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
def key(s: State, o: Any, j: int) -> tuple[float, float]:
    job = s.jobs[j]
    size = job.gpus / s.world.gpus
    priority = (
        o.age_weight * min(1.0, (s.world.now - job.submit) / o.max_age)
        + o.fair_share_weight * s.notes[job.team].value
        + o.size_weight * (1 - size if o.favour_small else size)
        + o.priority_weight * job.priority
    )
    return -float(math.floor(priority + 1e-9)), 0.0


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

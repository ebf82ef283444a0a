"""`kueue`: fair sharing in one cohort. Each team is a ClusterQueue, whose nominal quota is its
share of the GPUs. Borrowing is counted over the whole cluster, where Kueue counts it in each pool.

With `admission_fair_sharing`, the teams are instead LocalQueues of one ClusterQueue, weighted by
their shares. The team that has used the least lately goes first, and only priority evicts.
"""

from typing import Any

from gpuyard.baselines.core.declaration import (
    EVICTS_LISTED,
    OrderedBaseline,
    OrderedSettings,
)
from gpuyard.scenarios.durations import MINUTE, WEEK, Span
from gpuyard.sim.accounting.usage import usage, usage_span
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.records import NONE
from gpuyard.sim.tables.state import State

SCALE = 2**20  # an eviction order is made of whole numbers


class KueueSettings(OrderedSettings):
    """`half_life` and `period` are Kueue's `usageHalfLifeTime` and `usageSamplingInterval`."""

    admission_fair_sharing: bool = False
    half_life: Span = WEEK
    period: Span = 5 * MINUTE
    evicts = EVICTS_LISTED
    by_age = victims_by_family = True


@kernel
def share_value(s: State, team: int, more: int) -> float:
    """1000 x borrowed / lendable, were the team to have so many `more` GPUs."""
    branch, gpus = s.branches[team], s.world.gpus
    return round(1000 * max(0.0, branch.placed + more - branch.share * gpus) / gpus, 6)


@kernel
def prepare(s: State, o: Any) -> None:
    """Keep each team's `used`: a moving average of its GPUs, plus a penalty for each admission."""
    world = s.world
    if not o.admission_fair_sharing:
        return
    samples = world.now // o.period - world.noted_at // o.period
    alpha, forgotten = (
        1 - 0.5 ** (o.period / o.half_life),
        1 - 0.5 ** (samples * o.period / o.half_life),
    )
    for team in range(1, len(s.notes)):
        note, branch = s.notes[team], s.branches[team]
        if world.noted_at == NONE:  # a snapshot has no history but its usage
            note.used = usage(s, branch) / max(1.0, usage_span(s))
        else:
            note.used += forgotten * (note.level - note.used)
            note.used += alpha * max(0, branch.placed - note.level)
        note.level = branch.placed
    world.noted_at = world.now


@kernel
def _weighted_usage(s: State, team: int) -> float:
    """From 0 to 1, and 1 for a team with no share."""
    used, due = s.notes[team].used, s.branches[team].share * s.world.gpus
    return used / (used + due) if due > 0 else 1.0


@kernel
def sort_key(s: State, o: Any, j: int) -> tuple[float, float]:
    job = s.jobs[j]
    if o.admission_fair_sharing:
        return _weighted_usage(s, job.team), float(-job.priority)
    return share_value(s, job.team, job.gpus), float(-job.priority)


@kernel
def eviction_order(s: State, o: Any, j: int, victim: int) -> int:
    """Victims that the first strategy allows go first, and among them the biggest borrower's."""
    job, other = s.jobs[j], s.jobs[victim]
    if o.admission_fair_sharing:
        heaviest_first = round((1 - _weighted_usage(s, other.team)) * SCALE)
        return heaviest_first if other.priority < job.priority else NONE
    if other.team == job.team:
        return 4000 * SCALE if other.priority < job.priority else NONE
    ours, theirs = share_value(s, job.team, job.gpus), share_value(s, other.team, 0)
    if theirs > 0 and ours <= share_value(s, other.team, -other.occupies):
        return round((1000 - theirs) * SCALE)
    return round((3000 - theirs) * SCALE) if ours < theirs else NONE


BASELINE = OrderedBaseline(
    name="kueue",
    description="Kueue's fair sharing: whoever borrows least goes first",
    settings=KueueSettings,
    sort_key=sort_key,
    prepare=prepare,
    eviction_order=eviction_order,
    tuned="hold=true,admission_fair_sharing=true,half_life=3d,period=30m,placement=fragmentation",
)

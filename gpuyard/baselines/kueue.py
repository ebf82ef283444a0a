"""`kueue`: fair sharing in one cohort. A team's nominal quota is its share of the GPUs."""

from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.records import NONE
from gpuyard.sim.tables.state import State

SCALE = 2**20  # standings are whole numbers


@kernel
def share_value(s: State, team: int, more: int) -> float:
    """1000 x borrowed / lendable, were the team to have so many `more` GPUs."""
    branch, gpus = s.branches[team], s.world.gpus
    return round(1000 * max(0.0, branch.placed + more - branch.share * gpus) / gpus, 6)


@kernel
def key(s: State, j: int) -> tuple[float, float]:
    job = s.jobs[j]
    return share_value(s, job.team, job.gpus), float(-job.priority)


@kernel
def eviction_order(s: State, j: int, victim: int) -> int:
    """Victims that the first strategy allows go first, and among them the biggest borrower's."""
    job, other = s.jobs[j], s.jobs[victim]
    if other.team == job.team:
        return 4000 * SCALE if other.priority < job.priority else NONE
    ours, theirs = share_value(s, job.team, job.gpus), share_value(s, other.team, 0)
    if theirs > 0 and ours <= share_value(s, other.team, -other.occupies):
        return round((1000 - theirs) * SCALE)
    return round((3000 - theirs) * SCALE) if ours < theirs else NONE

"""What the jobs of a bundle can do at best. Each answer is true if it is true of any one job, and
may be true of none, so a search may skip a bundle where it is false."""

from typing import Any

from gpuyard.sim.accounting.budgets import room_under_caps
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.rules.feasibility import fitting_pools, has_room
from gpuyard.sim.rules.holds import any_may_pass
from gpuyard.sim.tables.bundles import contains, least_need
from gpuyard.sim.tables.records import UNALLOCATED
from gpuyard.sim.tables.state import State


@inline
def may_use(s: State, bundle: Any, p: int) -> bool:
    """Whether they can ever run in a pool, and their budget's cap leaves room for that now."""
    if not bundle.pools >> p & 1:
        return False
    job = s.jobs[bundle.oldest]
    if not s.world.capped or job.job_class == UNALLOCATED:
        return True
    need = least_need(s, bundle, p)
    return room_under_caps(s, job.team) >= need.hosts * need.gpus


@inline
def may_fit(s: State, bundle: Any) -> bool:
    """In any pool, if its hold were not there. For a single group the answer is exact."""
    return fitting_pools(s, bundle.first) != 0 if bundle.size == 1 else _least_fits(s, bundle)


@kernel
def may_start(s: State, bundle: Any, p: int) -> bool:
    """In a pool that they `may_use`."""
    need, j = least_need(s, bundle, p), bundle.oldest
    anywhere, beside = has_room(s, j, p, need)
    if beside or not anywhere:
        return beside
    if s.world.preemption and s.jobs[j].job_class == UNALLOCATED:
        return True
    if contains(s, bundle, s.pools[p].holder):
        return True
    seconds = s.jobs[bundle.shortest].estimate / need.speed
    return any_may_pass(s, j, p, seconds, bundle.least_limit, bundle.least_protection)


@kernel
def _least_fits(s: State, bundle: Any) -> bool:
    for p in range(len(s.pools)):
        if may_use(s, bundle, p) and has_room(s, bundle.oldest, p, least_need(s, bundle, p))[0]:
            return True
    return False

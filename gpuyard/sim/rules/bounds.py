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
    j = bundle.oldest
    anywhere, beside = _least_has_room(s, bundle, p)
    if beside or not anywhere:
        return beside
    if s.world.preemption and s.jobs[j].job_class == UNALLOCATED:
        return True
    if contains(s, bundle, s.pools[p].holder):
        return True
    seconds = s.jobs[bundle.shortest].estimate / least_need(s, bundle, p).speed
    return any_may_pass(s, j, p, seconds, bundle.least_limit, bundle.least_protection)


@kernel
def _least_fits(s: State, bundle: Any) -> bool:
    for p in range(len(s.pools)):
        if may_use(s, bundle, p) and _least_has_room(s, bundle, p)[0]:
            return True
    return False


@inline
def _least_has_room(s: State, bundle: Any, p: int) -> tuple[bool, bool]:
    """It may take a look at every host, so the answer is kept until the pool changes."""
    j = bundle.oldest
    if s.world.as_listed:
        return has_room(s, j, p, least_need(s, bundle, p))
    if bundle.assessed_at != s.world.refreshes:
        funded = s.jobs[j].job_class != UNALLOCATED
        for each in range(len(s.pools)):
            pool = s.pools[each]
            if (pool.funded_stale_at if funded else pool.unallocated_stale_at) > bundle.assessed_at:
                bundle.assessed &= ~(1 << each)
        bundle.assessed_at = s.world.refreshes
    if not bundle.assessed >> p & 1:
        anywhere, beside = has_room(s, j, p, least_need(s, bundle, p))
        bundle.assessed |= 1 << p
        bundle.fits = bundle.fits & ~(1 << p) | anywhere << p
        bundle.fits_beside_hold = bundle.fits_beside_hold & ~(1 << p) | beside << p
    return bundle.fits >> p & 1 == 1, bundle.fits_beside_hold >> p & 1 == 1

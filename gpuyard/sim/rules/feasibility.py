"""Whether a waiting job can start now. It is worked out for whole groups, where things changed."""

from gpuyard.sim.accounting.budgets import is_capped
from gpuyard.sim.accounting.usage import refresh_ranks
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.rules.eviction import can_clear
from gpuyard.sim.rules.holds import first_to_pass, hold_deadline, is_spared, passes_hold
from gpuyard.sim.tables.hosts import is_open, need_of
from gpuyard.sim.tables.records import NONE, UNALLOCATED
from gpuyard.sim.tables.state import State


@kernel
def refresh(s: State) -> None:
    """Bring ranks and fits up to date. Every decision starts with this."""
    world = s.world
    if world.active_count > 0 and s.groups[s.groups[0].active].job_class != UNALLOCATED:
        refresh_ranks(s)
    for index in range(world.active_count):
        g = s.groups[index].active
        group = s.groups[g]
        stale = world.unallocated_stale if group.job_class == UNALLOCATED else world.funded_stale
        assess(s, g, stale | group.unassessed)
    world.funded_stale = world.unallocated_stale = 0


@inline
def assess(s: State, g: int, pools: int) -> None:
    """Work out afresh whether a group fits, in the pools whose bits are set."""
    group = s.groups[g]
    pools &= group.pools
    if pools:
        group.unassessed = 0
        group.fits &= ~pools
        group.fits_beside_hold &= ~pools
        for p in range(len(s.pools)):
            if pools >> p & 1 and (group.job_class != UNALLOCATED or s.pools[p].free > 0):
                _assess_in(s, g, p)


@inline
def fits(s: State, g: int, p: int) -> bool:
    """Whether a group's jobs could start in a pool, if its hold were not there."""
    return s.groups[g].fits >> p & 1 == 1


@inline
def can_start(s: State, j: int, p: int) -> bool:
    """Whether a waiting job can start in a pool, as far as its hold allows."""
    g = s.jobs[j].group
    return fits(s, g, p) and (s.groups[g].fits_beside_hold >> p & 1 == 1 or passes_hold(s, j, p))


@inline
def first_to_start(s: State, j: int, p: int) -> int:
    """The first job of a group, from `j` on, that `can_start` in a pool, or NONE."""
    if j == NONE or not fits(s, s.jobs[j].group, p):
        return NONE
    return j if s.groups[s.jobs[j].group].fits_beside_hold >> p & 1 else first_to_pass(s, j, p)


@inline
def _assess_in(s: State, g: int, p: int) -> None:
    pool, group, need = s.pools[p], s.groups[g], need_of(s, g, p)
    if group.job_class == UNALLOCATED and pool.free < need.hosts * need.gpus:
        return
    if is_capped(s, group.head, need.hosts * need.gpus):
        return
    anywhere = beside = 0
    for h in range(pool.first_host, pool.end_host):
        host = s.hosts[h]
        most = host.free if group.job_class == UNALLOCATED else host.soft + host.exposed
        if most >= need.gpus and is_open(s, h, need) and can_clear(s, group.head, host, need):
            if pool.holder != NONE:
                hold_deadline(s, p)
            anywhere += 1
            beside += is_spared(host, need)
            if beside == need.hosts:
                break
    group.fits |= (anywhere >= need.hosts) << p
    group.fits_beside_hold |= (beside >= need.hosts) << p

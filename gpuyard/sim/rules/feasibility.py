"""Whether a waiting job can start now. It is worked out for a whole group, when first asked."""

from typing import Any

from gpuyard.sim.accounting.budgets import is_capped
from gpuyard.sim.accounting.usage import refresh_ranks
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.rules.eviction import can_clear
from gpuyard.sim.rules.holds import first_to_pass, hold_deadline, is_spared, passes_hold
from gpuyard.sim.rules.refusals import is_refused, note_refusal
from gpuyard.sim.tables.bundles import waiting_family
from gpuyard.sim.tables.host_index import CLEARABLE, FREE, next_host_with
from gpuyard.sim.tables.hosts import is_open, is_reserved, need_of
from gpuyard.sim.tables.records import NONE, UNALLOCATED
from gpuyard.sim.tables.state import State


@kernel
def refresh(s: State) -> None:
    """Bring ranks up to date, and forget the fits that may have changed. Every decision starts
    with this."""
    world = s.world
    if world.family_count > 0:
        first = s.groups[s.bundles[waiting_family(s, 0)].first]
        if first.job_class != UNALLOCATED:
            refresh_ranks(s)
    world.refreshes += 1
    for p in range(len(s.pools)):
        pool = s.pools[p]
        if world.funded_stale >> p & 1:
            pool.funded_stale_at = world.refreshes
        if world.unallocated_stale >> p & 1:
            pool.unallocated_stale_at = world.refreshes
    world.funded_stale = world.unallocated_stale = 0


@inline
def fitting_pools(s: State, g: int) -> int:
    """A bit for each pool where a group's jobs could start, if its hold were not there."""
    group = s.groups[g]
    if group.assessed_at != s.world.refreshes:
        assess(s, g)
    return group.fits


@kernel
def assess(s: State, g: int) -> None:
    """Work out afresh whether a group fits, in the pools that have changed since `assessed_at`."""
    group = s.groups[g]
    funded = group.job_class != UNALLOCATED
    for p in range(len(s.pools)):
        pool, need = s.pools[p], need_of(s, g, p)
        stale_at = pool.funded_stale_at if funded else pool.unallocated_stale_at
        if stale_at <= group.assessed_at or not group.pools >> p & 1:
            continue
        anywhere = beside = False
        if not is_capped(s, group.head, need.hosts * need.gpus):
            anywhere, beside = has_room(s, group.head, p, need)
        group.fits = group.fits & ~(1 << p) | anywhere << p
        group.fits_beside_hold = group.fits_beside_hold & ~(1 << p) | beside << p
    group.assessed_at = s.world.refreshes


@inline
def fits(s: State, g: int, p: int) -> bool:
    return fitting_pools(s, g) >> p & 1 == 1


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


@kernel
def fits_as_listed(s: State, j: int, p: int, anywhere: bool) -> bool:
    """Whether a start is still feasible with only the listed victims, and hosts."""
    s.world.as_listed = True
    with_held, beside = has_room(s, j, p, need_of(s, s.jobs[j].group, p))
    s.world.as_listed = False
    return with_held if anywhere else beside


@kernel
def has_room(s: State, j: int, p: int, need: Any) -> tuple[bool, bool]:
    """Whether a job can clear enough hosts for `need`: among all, and beside the pool's hold."""
    pool, funded = s.pools[p], s.jobs[j].job_class != UNALLOCATED
    if not funded and pool.free < need.hosts * need.gpus:
        return False, False
    remembers = funded and not s.world.as_listed
    if remembers and is_refused(s, j, p, need):
        return False, False
    anywhere, beside, h = 0, 0, NONE
    while beside < need.hosts:
        h = next_host_with(s, pool, CLEARABLE if funded else FREE, need.gpus, h)
        if h == NONE:
            break
        host = s.hosts[h]
        if is_open(s, h, need) and not is_reserved(s, host) and can_clear(s, j, host, need):
            if host.held:
                hold_deadline(s, p)
            anywhere += 1
            beside += is_spared(host, need)
    if remembers and anywhere < need.hosts:
        note_refusal(s, j, p, need, anywhere)
    return anywhere >= need.hosts, beside >= need.hosts

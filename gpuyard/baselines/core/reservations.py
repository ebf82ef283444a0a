"""Slurm's backfill plan. Each job that cannot start reserves whole hosts, from when they should be
ready until it should end, and a job behind it starts only on hosts that it should leave in time.

Most passes end before any job asks for such hosts, so a reservation is only noted until one does.
"""

from typing import Any

from gpuyard.scenarios.durations import DAY
from gpuyard.sim.accounting.end_times import estimated_end
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.rules.holds import host_ready_time
from gpuyard.sim.tables.bundles import least_need
from gpuyard.sim.tables.hosts import is_open, need_of
from gpuyard.sim.tables.records import NEVER, NONE
from gpuyard.sim.tables.state import State

WINDOW = DAY  # Slurm's default: it plans no further ahead


@inline
def clear(s: State) -> None:
    s.world.reserved = s.world.reserved_hosts_for = 0


@kernel
def reserve(s: State, j: int) -> None:
    world = s.world
    if world.reserved - world.reserved_hosts_for == len(world.reserving):
        _catch_up(s)
    world.reserving[world.reserved - world.reserved_hosts_for] = j
    world.reserved += 1


@kernel
def bar_hosts(s: State, j: int, p: int) -> bool:
    """Keep a start that is planned as listed off the hosts that are reserved before it would end.

    Returns whether there are any.
    """
    world = s.world
    if world.reserved == 0 or s.jobs[j].hold_pool == p:
        world.listed_end = 0
        return False
    _catch_up(s)
    world.listed_end = estimated_end(s, j, p, world.now + world.dispatch_delay)
    return s.pools[p].reserved_from < world.listed_end


@kernel
def bar_hosts_to_all(s: State, bundle: Any, p: int) -> None:
    """The same, for the hosts that are barred to every job of a bundle."""
    world, estimate = s.world, s.jobs[bundle.shortest].estimate
    _catch_up(s)
    seconds = bundle.least_limit
    if estimate > 0:
        seconds = min(seconds, world.startup + int(estimate / least_need(s, bundle, p).speed))
    world.listed_end = min(world.now + world.dispatch_delay + seconds, NEVER)


@kernel
def _catch_up(s: State) -> None:
    world = s.world
    if world.reserved_hosts_for == 0:
        for h in range(len(s.hosts)):
            s.hosts[h].reserved_from, s.hosts[h].reserved_until = NEVER, 0
        for p in range(len(s.pools)):
            s.pools[p].reserved_from = NEVER
    for index in range(world.reserved - world.reserved_hosts_for):
        _reserve_hosts(s, world.reserving[index])
    world.reserved_hosts_for = world.reserved


@kernel
def _reserve_hosts(s: State, j: int) -> None:
    best, start, g = NONE, s.world.now + WINDOW, s.jobs[j].group
    for p in range(len(s.pools)):
        time = _soonest(s, j, p, start - 1) if need_of(s, g, p).hosts > 0 else NEVER
        if time < start:
            best, start = p, time
    if best == NONE:
        return
    pool, end = s.pools[best], estimated_end(s, j, best, start)
    pool.reserved_from = min(pool.reserved_from, start)
    for at in range(pool.first_host, pool.first_host + need_of(s, g, best).hosts):
        host = s.hosts[s.chosen_hosts[at]]
        host.reserved_from, host.reserved_until = min(host.reserved_from, start), end


@kernel
def _soonest(s: State, j: int, p: int, limit: int) -> int:
    """When enough of a pool's hosts should be ready, or NEVER if that is after `limit`.

    They are in `s.chosen_hosts` from the pool's `first_host` on, soonest first.
    """
    pool, need, chosen = s.pools[p], need_of(s, s.jobs[j].group, p), s.chosen_hosts
    first = end = pool.first_host
    last = first + need.hosts - 1
    for h in range(first, pool.end_host):
        if limit < s.world.now or end + pool.end_host - h <= last:
            break
        host = s.hosts[h]
        if host.reserved_until > limit or not is_open(s, h, need):
            continue
        ready = host_ready_time(s, j, host, need, limit)
        if ready > limit:
            continue
        host.price, at = max(s.world.now, ready, host.reserved_until), min(end, last)
        while at > first and s.hosts[chosen[at - 1]].price > host.price:
            chosen[at] = chosen[at - 1]
            at -= 1
        chosen[at], end = h, min(end, last) + 1
        if end > last:
            limit = s.hosts[chosen[last]].price - 1
    return limit + 1 if end > last else NEVER

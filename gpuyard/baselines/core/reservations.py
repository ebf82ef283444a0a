"""Slurm's backfill plan. Each job that cannot start reserves whole hosts, from when they should be
ready until it should end, and a job behind it starts only on hosts that it should leave in time.
"""

from gpuyard.scenarios.durations import DAY
from gpuyard.sim.accounting.end_times import estimated_end
from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.holds import host_ready_time
from gpuyard.sim.tables.hosts import is_open, need_of
from gpuyard.sim.tables.records import NEVER, NONE
from gpuyard.sim.tables.state import State

WINDOW = DAY  # Slurm's default: it plans no further ahead


@kernel
def clear(s: State) -> None:
    for h in range(len(s.hosts)):
        s.hosts[h].reserved_from, s.hosts[h].reserved_until = NEVER, 0


@kernel
def reserve(s: State, j: int) -> None:
    pool, start = NONE, s.world.now + WINDOW
    for p in range(len(s.pools)):
        if need_of(s, s.jobs[j].group, p).hosts > 0:
            time = _soonest(s, j, p)
            if time < start:
                pool, start = p, time
    if pool == NONE:
        return
    _soonest(s, j, pool)
    for h in range(s.pools[pool].first_host, s.pools[pool].end_host):
        host = s.hosts[h]
        if host.price == NONE:
            host.reserved_from = min(host.reserved_from, start)
            host.reserved_until = estimated_end(s, j, pool, start)


@kernel
def bar_hosts(s: State, j: int, p: int, reserved: bool) -> bool:
    """Keep a start that is planned as listed off the hosts that are reserved before it would end.

    Returns whether there are any. `reserved` says whether this pass has made a reservation yet.
    """
    world = s.world
    if not reserved or s.jobs[j].hold_pool == p:
        world.listed_end = 0
        return False
    world.listed_end = estimated_end(s, j, p, world.now + world.dispatch_delay)
    barred = False
    for h in range(s.pools[p].first_host, s.pools[p].end_host):
        barred |= s.hosts[h].reserved_from < world.listed_end
    return barred


@kernel
def _soonest(s: State, j: int, p: int) -> int:
    """When enough of a pool's hosts should be ready. Those get a `price` of NONE."""
    hosts, need = range(s.pools[p].first_host, s.pools[p].end_host), need_of(s, s.jobs[j].group, p)
    limit = s.world.now + WINDOW
    for h in hosts:
        host = s.hosts[h]
        host.price = NEVER
        if host.reserved_until < limit and is_open(s, h, need):
            ready = host_ready_time(s, j, host, need, limit)
            host.price = max(s.world.now, ready, host.reserved_until)
    time = 0
    for _ in range(need.hosts):
        best = NONE
        for h in hosts:
            price = s.hosts[h].price
            best = h if price != NONE and (best == NONE or price < s.hosts[best].price) else best
        time, s.hosts[best].price = s.hosts[best].price, NONE
    return time

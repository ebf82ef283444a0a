"""On which hosts a waiting job starts, and with which victims.

A plan is made in `s.chosen_hosts` and `s.victims`. Each host gets a price, lower being better:
free GPUs by best fit (or as a baseline asks), then hosts where only unallocated jobs leave, then
the others.
"""

from typing import Any

from gpuyard.sim.compiling import inline, kernel
from gpuyard.sim.eviction import (
    can_clear,
    choose_victims,
    eviction_level,
    room_after_victims,
    wasted_by_evicting,
)
from gpuyard.sim.fragmentation import growth
from gpuyard.sim.holds import hold_deadline, is_spared, passes_hold
from gpuyard.sim.hosts import covers, free_room, is_open, job_on, need_of, soft_room
from gpuyard.sim.racks import best_in_racks, spans_racks
from gpuyard.sim.records import (
    AS_LISTED,
    BEST_FIT,
    BY_LOST_WORK,
    NEVER,
    NONE,
    SPREAD,
    TAKE_OVER,
    UNALLOCATED,
)
from gpuyard.sim.state import State
from gpuyard.sim.time_slices import WHOLE, quietest_gpu
from gpuyard.sim.usage import outranks

FIELD = 20  # bits for each count of GPUs in a price
EVICTING = 1 << (2 * FIELD)  # every price from here up has victims


@kernel
def summary(s: State, verb: int, j: int, p: int, rule: int) -> Any:
    """The summary of a feasible start's plan. Jobs of one group share it until the pool changes,
    or, since what victims lose grows with time, until the clock moves."""
    anywhere = verb == TAKE_OVER or passes_hold(s, j, p)
    row = s.plans[(s.jobs[j].group * len(s.pools) + p) * 2 + rule]
    key = 2 * s.pools[p].changes + anywhere
    if row.key != key or (row.victims > 0 and row.made_at != s.world.now):
        row.key, row.made_at = key, s.world.now
        row.price = plan(s, j, p, rule, anywhere)
        _summarise(s, j, p, row)
    return row


@kernel
def plan(s: State, j: int, p: int, rule: int, anywhere: bool) -> int:
    """Plan a start that is known to be feasible, on held GPUs too if `anywhere`.

    Returns the price of its dearest host.
    """
    s.world.as_listed = rule == AS_LISTED
    price = _plan(s, j, p, rule, anywhere)
    s.world.as_listed = False
    return price


@kernel
def fits_as_listed(s: State, j: int, p: int, anywhere: bool) -> bool:
    """Whether a start is still feasible with only the listed victims, and hosts."""
    need, count = need_of(s, s.jobs[j].group, p), 0
    if not anywhere:
        hold_deadline(s, p)
    s.world.as_listed = True
    for h in range(s.pools[p].first_host, s.pools[p].end_host):
        count += _usable(s, h, need, anywhere) and can_clear(s, j, s.hosts[h], need)
    s.world.as_listed = False
    return count >= need.hosts


@kernel
def _plan(s: State, j: int, p: int, rule: int, anywhere: bool) -> int:
    world, need = s.world, need_of(s, s.jobs[j].group, p)
    world.mark += 1
    world.victim_count = 0
    if not anywhere:
        hold_deadline(s, p)
    if need.hosts == 1:
        return _plan_one_host(s, j, p, rule, anywhere)
    free, soft = _price_free_hosts(s, p, need, anywhere)
    if free >= need.hosts:
        return _take_cheapest(s, p, need)
    dearest, shared, stale = 0, False, True
    for index in range(need.hosts):
        if stale:
            _price_hosts(s, j, p, rule, anywhere, soft >= need.hosts)
        h = _cheapest(s, p, need.hosts - index)
        dearest = max(dearest, s.hosts[h].price)
        s.chosen_hosts[index], s.hosts[h].price = h, NONE
        stale = _mark_victims(s, j, s.hosts[h], need, rule)
        shared |= stale
    if shared:
        _spare_needless(s, p, need, anywhere)
    return dearest


@kernel
def _plan_one_host(s: State, j: int, p: int, rule: int, anywhere: bool) -> int:
    """The same choice for the usual job, in one pass for each kind of room."""
    pool, need = s.pools[p], need_of(s, s.jobs[j].group, p)
    best, lowest = NONE, NEVER
    for h in range(pool.first_host, pool.end_host if pool.free >= need.gpus else 0):
        host = s.hosts[h]
        if host.free >= need.gpus and covers(free_room(host), need):
            price = _fit(s, host, host.free, need)
            if price < lowest and _usable(s, h, need, anywhere):
                best, lowest = h, price
    for gentle in (True, False):
        for h in range(pool.first_host, pool.end_host if best == NONE else 0):
            host = s.hosts[h]
            if host.soft + (0 if gentle else host.exposed) < need.gpus:
                continue
            if rule != BY_LOST_WORK:
                missing, leftover = max(0, need.gpus - host.free), max(0, host.soft - need.gpus)
                if EVICTING + (missing << FIELD) + leftover >= lowest:
                    continue  # it could not be cheaper whatever its victims
            if _usable(s, h, need, anywhere) and _can_take(s, j, host, need, gentle):
                price = _price(s, j, host, need, rule)
                if price < lowest:
                    best, lowest = h, price
    s.chosen_hosts[0] = best
    if _mark_victims(s, j, s.hosts[best], need, rule):
        _spare_needless(s, p, need, anywhere)
    return lowest


@inline
def _fit(s: State, host: Any, free: int, need: Any) -> int:
    left = free - need.gpus
    if s.world.placement == BEST_FIT:
        return (left << FIELD) + max(0, host.soft - need.gpus)
    if s.world.placement == SPREAD:
        return (host.gpus - left) << FIELD
    return (round((1 + growth(s, host, free, need.gpus)) * 2 ** (FIELD - 2)) << FIELD) + left


@inline
def _can_take(s: State, j: int, host: Any, need: Any, gentle: bool) -> bool:
    return covers(soft_room(host), need) or (not gentle and can_clear(s, j, host, need))


@inline
def _usable(s: State, h: int, need: Any, anywhere: bool) -> bool:
    if s.world.as_listed and s.hosts[h].reserved_from < s.world.listed_end:
        return False
    return is_open(s, h, need) and (anywhere or is_spared(s.hosts[h], need))


@kernel
def _price_free_hosts(s: State, p: int, need: Any, anywhere: bool) -> tuple[int, int]:
    """Price the hosts with room once the marked victims leave.

    Returns their number, and the number that would have room without their unallocated jobs.
    """
    free = soft = 0
    for h in range(s.pools[p].first_host, s.pools[p].end_host):
        host = s.hosts[h]
        host.price = NEVER
        if host.soft + host.exposed < need.gpus or not _usable(s, h, need, anywhere):
            continue
        soft += covers(soft_room(host), need)
        if s.world.victim_count == 0 and host.free < need.gpus:
            continue
        room = room_after_victims(s, host)
        if covers(room, need):
            host.price = _fit(s, host, room[0], need)
            free += 1
    return free, soft


@kernel
def _price_hosts(s: State, j: int, p: int, rule: int, anywhere: bool, gentle: bool) -> None:
    """Price the hosts not yet chosen. If `gentle`, only those that lose no funded job."""
    need = need_of(s, s.jobs[j].group, p)
    for h in range(s.pools[p].first_host, s.pools[p].end_host):
        host = s.hosts[h]
        if host.soft + (0 if gentle else host.exposed) < need.gpus:
            continue
        if host.price == NONE or not _usable(s, h, need, anywhere):
            continue
        if _can_take(s, j, host, need, gentle):
            host.price = _price(s, j, host, need, rule)


@kernel
def _price(s: State, j: int, host: Any, need: Any, rule: int) -> int:
    count, room = choose_victims(s, j, host, need, rule)
    level = gpus = wasted = 0
    for index in range(count):
        victim = s.sortables[index].item
        level = max(level, eviction_level(s, victim))
        gpus += s.jobs[victim].occupies
        wasted += wasted_by_evicting(s, victim)
    if count == 0:
        return (room[0] - need.gpus) << FIELD
    if rule != BY_LOST_WORK:
        leftover = max(0, host.soft - need.gpus)
        return level * EVICTING + (gpus << FIELD) + leftover
    return min(level, 2) * EVICTING + min(wasted, EVICTING - 1)


@kernel
def _cheapest(s: State, p: int, missing: int) -> int:
    best, lowest = NONE, NEVER
    for h in range(s.pools[p].first_host, s.pools[p].end_host):
        price = s.hosts[h].price
        if price < lowest and price != NONE:
            best, lowest = h, price
    if s.pools[p].rack:
        return best_in_racks(s, p, missing, (lowest // EVICTING + 1) * EVICTING)
    return best


@kernel
def _take_cheapest(s: State, p: int, need: Any) -> int:
    price = 0
    for index in range(need.hosts):
        h = _cheapest(s, p, need.hosts - index)
        price = s.hosts[h].price
        s.chosen_hosts[index], s.hosts[h].price = h, NONE
    return price


@kernel
def _mark_victims(s: State, j: int, host: Any, need: Any, rule: int) -> bool:
    """Add a host's victims to the plan. Returns whether one of them frees other hosts too."""
    count, _ = choose_victims(s, j, host, need, rule)
    shared = False
    for index in range(count):
        victim = s.sortables[index].item
        s.jobs[victim].mark = s.world.mark
        s.victims[s.world.victim_count] = victim
        s.world.victim_count += 1
        shared |= s.jobs[victim].width > 1
    return shared


@kernel
def _spare_needless(s: State, p: int, need: Any, anywhere: bool) -> None:
    """A victim on several hosts may make room enough without those chosen before it."""
    world = s.world
    for index in range(world.victim_count - 1, -1, -1):
        victim = s.jobs[s.victims[index]]
        victim.mark = NONE
        if _price_free_hosts(s, p, need, anywhere)[0] >= need.hosts:
            world.victim_count -= 1
            s.victims[index] = s.victims[world.victim_count]
        else:
            victim.mark = world.mark
    _price_free_hosts(s, p, need, anywhere)
    _take_cheapest(s, p, need)


@kernel
def _summarise(s: State, j: int, p: int, row: Any) -> None:
    job = s.jobs[j]
    row.victims = s.world.victim_count
    row.signature = row.evicted_unallocated = row.evicted_funded = row.largest_victim = 0
    row.lost = row.victim_shortfall = 0.0
    row.victim_outranks = False
    for index in range(row.victims):
        v = s.victims[index]
        victim = s.jobs[v]
        row.signature += (v + 1) * (v * 0x9E3779B1 ^ 0x7F4A7C15)
        row.lost += wasted_by_evicting(s, v)
        if victim.job_class == UNALLOCATED:
            row.evicted_unallocated += victim.occupies
            continue
        team = s.branches[victim.team]
        row.evicted_funded += victim.occupies
        row.largest_victim = max(row.largest_victim, victim.occupies)
        row.victim_outranks |= outranks(s, victim.team, job.team, p)
        row.victim_shortfall = max(row.victim_shortfall, team.week_owed - team.week_delivered)
    need, whole = need_of(s, job.group, p), s.pools[p].gpus_per_host
    row.on_held_host = False
    for index in range(need.hosts):
        row.on_held_host |= s.hosts[s.chosen_hosts[index]].held
    host = s.hosts[s.chosen_hosts[0]]
    row.leftover = room_after_victims(s, host)[0] - need.gpus
    row.soft_leftover = max(row.leftover, host.soft - need.gpus)
    row.busy_until = 0
    for index in range(host.job_count):
        other = s.jobs[job_on(s, host, index)]
        if other.job_class != UNALLOCATED and other.mark != s.world.mark:
            row.busy_until = max(row.busy_until, other.estimated_end)
    row.breaks_soft_host = host.soft == whole and need.gpus < whole
    row.spans_racks = spans_racks(s, p, need.hosts)
    if s.pools[p].time_slices:
        row.neighbours = quietest_gpu(s, host, s.world.mark)[1] / WHOLE

"""On which hosts a waiting job starts, and with which victims.

A plan is made in `s.chosen_hosts` and `s.victims`. Each host gets a price, lower being better:
free GPUs by best fit (or as a baseline asks), then hosts where only unallocated jobs leave, then
the others.
"""

from typing import Any

from gpuyard.sim.extensions.racks import best_in_racks
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.rules.eviction import (
    can_clear,
    choose_victims,
    eviction_level,
    room_after_victims,
    wasted_by_evicting,
)
from gpuyard.sim.rules.fragmentation import growth
from gpuyard.sim.rules.holds import hold_deadline, is_spared
from gpuyard.sim.tables.host_index import CLEARABLE, FREE, SOFT, next_host_with
from gpuyard.sim.tables.hosts import (
    covers,
    free_room,
    is_open,
    is_reserved,
    job_on,
    need_of,
    next_host,
    soft_room,
)
from gpuyard.sim.tables.records import (
    AS_LISTED,
    BEST_FIT,
    BY_LOST_WORK,
    NEVER,
    NONE,
    SPREAD,
    UNALLOCATED,
)
from gpuyard.sim.tables.state import State

FIELD = 20  # bits for each count of GPUs in a price
EVICTING = 1 << (2 * FIELD)  # every price from here up has victims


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
def _plan(s: State, j: int, p: int, rule: int, anywhere: bool) -> int:
    world, need = s.world, need_of(s, s.jobs[j].group, p)
    world.mark += 1
    world.victim_count = 0
    if not anywhere:
        hold_deadline(s, p)
    if need.hosts == 1:
        return _plan_one_host(s, j, p, rule, anywhere)
    if s.pools[p].rack:
        _forget_prices(s, p)
    free, soft = _price_free_hosts(s, p, need, anywhere)
    if free >= need.hosts:
        return _take_cheapest(s, p, need)
    dearest, shared, stale = 0, False, True
    for index in range(need.hosts):
        if stale:
            _price_hosts(s, j, need, rule, soft >= need.hosts, index > 0)
        h = _cheapest(s, p, need.hosts - index)
        dearest = max(dearest, s.hosts[h].price)
        s.chosen_hosts[index], s.hosts[h].price = h, NONE
        stale = mark_victims(s, j, s.hosts[h], need, rule)
        shared |= stale
    if shared:
        _spare_needless(s, p, need, anywhere)
    return dearest


@kernel
def _plan_one_host(s: State, j: int, p: int, rule: int, anywhere: bool) -> int:
    """The same choice for the usual job, in one pass for each kind of room."""
    pool, need = s.pools[p], need_of(s, s.jobs[j].group, p)
    best, lowest, h = NONE, NEVER, NONE
    while lowest > 0 and pool.free >= need.gpus:
        h = next_host_with(s, pool, FREE, need.gpus, h)
        if h == NONE:
            break
        host = s.hosts[h]
        if covers(free_room(host), need):
            price = _fit(s, host, host.free, need)
            if price < lowest and is_usable(s, h, need, anywhere):
                best, lowest = h, price
    for kind in range(SOFT, CLEARABLE + 1):
        if best != NONE:
            break
        gentle, h = kind == SOFT, NONE
        while True:
            h = next_host_with(s, pool, kind, need.gpus, h)
            if h == NONE:
                break
            host = s.hosts[h]
            if host.soft + (0 if gentle else host.exposed) < need.gpus:
                continue
            if _least_price(s, host, need, rule, gentle) >= lowest:
                continue
            if is_usable(s, h, need, anywhere) and _can_take(s, j, host, need, gentle):
                price = _price(s, j, host, need, rule)
                if price < lowest:
                    best, lowest = h, price
    s.chosen_hosts[0] = best
    if mark_victims(s, j, s.hosts[best], need, rule):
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
def is_usable(s: State, h: int, need: Any, anywhere: bool) -> bool:
    host = s.hosts[h]
    return is_open(s, h, need) and not is_reserved(s, host) and (anywhere or is_spared(host, need))


@kernel
def _forget_prices(s: State, p: int) -> None:
    """For code that reads the prices of other hosts than those in `s.priced_hosts`."""
    for h in range(s.pools[p].first_host, s.pools[p].end_host):
        s.hosts[h].price = NEVER


@kernel
def _price_free_hosts(s: State, p: int, need: Any, anywhere: bool) -> tuple[int, int]:
    """List in `s.priced_hosts` those that a plan might use, and price the ones with room once the
    marked victims leave.

    Returns their number, and the number that would have room without their unallocated jobs.
    """
    free, soft, count, h = 0, 0, 0, NONE
    while True:
        h = next_host_with(s, s.pools[p], CLEARABLE, need.gpus, h)
        if h == NONE:
            break
        host = s.hosts[h]
        if host.soft + host.exposed < need.gpus or not is_usable(s, h, need, anywhere):
            continue
        s.priced_hosts[count], host.price = h, NEVER
        count += 1
        soft += covers(soft_room(host), need)
        room = room_after_victims(s, host)
        if covers(room, need):
            host.price = _fit(s, host, room[0], need)
            free += 1
    s.world.priced_count = count
    return free, soft


@kernel
def _price_hosts(s: State, j: int, need: Any, rule: int, gentle: bool, again: bool) -> None:
    """Price the hosts not yet chosen. If `gentle`, only those that lose no funded job, and if
    `again`, only those that have lost a victim."""
    for index in range(s.world.priced_count):
        host = s.hosts[s.priced_hosts[index]]
        if host.price == NONE or (again and host.mark != s.world.mark):
            continue
        if _can_take(s, j, host, need, gentle):
            host.price = _price(s, j, host, need, rule)


@inline
def _price(s: State, j: int, host: Any, need: Any, rule: int) -> int:
    # Where the job takes the whole host there is nothing to choose, and so nothing to sort.
    whole = need.gpus == host.gpus
    count, left = host.job_count, 0
    if not whole:
        count, room = choose_victims(s, j, host, need, rule)
        left = room[0] - need.gpus
    level = amount = 0
    for index in range(count):
        victim = job_on(s, host, index) if whole else s.sortables[index].item
        if s.jobs[victim].mark != s.world.mark:
            level = max(level, eviction_level(s, victim))
            amount += (
                wasted_by_evicting(s, victim) if rule == BY_LOST_WORK else s.jobs[victim].occupies
            )
    if level == 0:
        return left << FIELD
    if rule == BY_LOST_WORK:
        return min(level, 2) * EVICTING + min(amount, EVICTING - 1)
    return level * EVICTING + (amount << FIELD) + max(0, host.soft - need.gpus)


@inline
def _least_price(s: State, host: Any, need: Any, rule: int, gentle: bool) -> int:
    """What a host without free room costs at least, whatever its victims."""
    if rule != BY_LOST_WORK:
        missing, leftover = max(0, need.gpus - host.free), max(0, host.soft - need.gpus)
        return EVICTING + (missing << FIELD) + leftover
    least = EVICTING - 1 if need.gpus < host.gpus else 0
    for index in range(host.job_count if least else 0):
        other = s.jobs[job_on(s, host, index)]
        if other.job_class == UNALLOCATED or not (gentle or other.protected):
            least = min(least, wasted_by_evicting(s, job_on(s, host, index)))
    return EVICTING + least


@kernel
def _cheapest(s: State, p: int, missing: int) -> int:
    best, lowest = NONE, NEVER
    for index in range(s.world.priced_count):
        h = s.priced_hosts[index]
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
def mark_victims(s: State, j: int, host: Any, need: Any, rule: int) -> bool:
    """Add a host's victims to the plan. Returns whether one of them frees other hosts too."""
    count, _ = choose_victims(s, j, host, need, rule)
    shared = False
    for index in range(count):
        mark_victim(s, s.sortables[index].item)
        shared |= s.jobs[s.sortables[index].item].width > 1
    return shared


@inline
def mark_victim(s: State, victim: int) -> None:
    s.jobs[victim].mark = s.world.mark
    s.victims[s.world.victim_count] = victim
    s.world.victim_count += 1
    h = s.jobs[victim].host
    while h != NONE:
        s.hosts[h].mark = s.world.mark
        h = next_host(s, victim, h)


@kernel
def choose_cleared_hosts(s: State, p: int, need: Any, anywhere: bool) -> bool:
    """The best of the hosts that have room once the marked victims leave, if there are enough."""
    _forget_prices(s, p)
    is_enough = _price_free_hosts(s, p, need, anywhere)[0] >= need.hosts
    if is_enough:
        _take_cheapest(s, p, need)
    return is_enough


@kernel
def _spare_needless(s: State, p: int, need: Any, anywhere: bool) -> None:
    """A victim on several hosts may make room enough without those chosen before it."""
    _forget_prices(s, p)
    world, cleared = s.world, _price_free_hosts(s, p, need, anywhere)[0]
    for index in range(world.victim_count - 1, -1, -1):
        victim = s.victims[index]
        s.jobs[victim].mark = NONE
        lost, h = 0, s.jobs[victim].host
        while h != NONE:
            host = s.hosts[h]
            if host.price != NEVER and not covers(room_after_victims(s, host), need):
                lost += 1
            h = next_host(s, victim, h)
        if cleared - lost < need.hosts:
            s.jobs[victim].mark = world.mark
            continue
        world.victim_count -= 1
        s.victims[index] = s.victims[world.victim_count]
        cleared = _price_free_hosts(s, p, need, anywhere)[0]
    _take_cheapest(s, p, need)

"""Racks. A gang that spans them is slowed, so among hosts that are as easy to get it keeps to as
few as it can. It never evicts a job for that."""

from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.tables.records import NEVER, NONE
from gpuyard.sim.tables.state import State


@kernel
def spans_racks(s: State, p: int, width: int) -> bool:
    """For the first `width` of `s.chosen_hosts`."""
    pool = s.pools[p]
    for index in range(1, width if pool.rack else 0):
        ours, first = s.chosen_hosts[index] - pool.first_host, s.chosen_hosts[0] - pool.first_host
        if ours // pool.rack != first // pool.rack:
            return True
    return False


@kernel
def best_in_racks(s: State, p: int, missing: int, limit: int) -> int:
    """Of the hosts priced below `limit`, the cheapest in the best rack: one that the job is in
    already, else the tightest that has all `missing`, else the one with the most."""
    pool, best, best_terms = s.pools[p], NONE, (0, 0, 0)
    for first in range(pool.first_host, pool.end_host, pool.rack):
        cheapest, lowest, chosen, count = NONE, NEVER, 0, 0
        for h in range(first, min(first + pool.rack, pool.end_host)):
            price = s.hosts[h].price
            chosen += price == NONE
            if NONE < price < limit:
                count += 1
                if price < lowest:
                    cheapest, lowest = h, price
        terms = (chosen, min(count, missing), -count)
        if count > 0 and terms > best_terms:
            best, best_terms = cheapest, terms
    return best

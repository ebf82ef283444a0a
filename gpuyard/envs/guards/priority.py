"""`priority`: a funded job does not start where a waiting job of its own team, with a higher
priority, could start in its place: now, and on a host that it would take.

A larger job that would also have to evict funded jobs needs more than that place. Counting it would
keep a team's debug jobs waiting for as long as the policy spares those victims.
"""

from gpuyard.sim.jit.decorators import kernel
from gpuyard.sim.rules.bounds import may_fit
from gpuyard.sim.rules.eviction import can_clear
from gpuyard.sim.rules.feasibility import first_to_start, fits
from gpuyard.sim.rules.moves import Move, victims_of
from gpuyard.sim.rules.plans import plan_summary
from gpuyard.sim.tables.bundles import funded_families, next_bundle, waiting_family
from gpuyard.sim.tables.hosts import is_open, need_of
from gpuyard.sim.tables.records import BY_RANK, HOLD, NONE, TAKE_OVER, UNALLOCATED
from gpuyard.sim.tables.state import State


@kernel
def allows(s: State, move: Move) -> bool:
    verb, j, _, _ = move
    if verb == HOLD or s.jobs[j].job_class == UNALLOCATED:
        return True
    first, end = funded_families(s, s.jobs[j].team)
    for index in range(first, end):
        b = waiting_family(s, index)
        if s.jobs[s.bundles[b].oldest].priority <= s.jobs[j].priority:
            break
        while b != NONE:
            if may_fit(s, s.bundles[b]):
                other = s.bundles[b].oldest
                if _could_take_its_place(s, other, move):
                    return False
                b = s.groups[s.jobs[other].group].bundle
            b = next_bundle(s, b)
    return True


@kernel
def _could_take_its_place(s: State, head: int, move: Move) -> bool:
    """For any job of the group with this head."""
    verb, j, p, _ = move
    g = s.jobs[head].group
    # If the move ends the pool's hold, the other job could end it too.
    ends_hold = verb == TAKE_OVER or s.pools[p].holder == j
    if not (fits(s, g, p) if ends_hold else first_to_start(s, head, p) != NONE):
        return False
    if (
        s.jobs[head].gpus > s.jobs[j].gpus
        and plan_summary(s, TAKE_OVER, head, p, BY_RANK).evicted_funded
    ):
        return False
    victims_of(s, move)  # chooses its hosts
    need = need_of(s, g, p)
    for index in range(need_of(s, s.jobs[j].group, p).hosts):
        h = s.chosen_hosts[index]
        if is_open(s, h, need) and can_clear(s, head, s.hosts[h], need):
            return True
    return False

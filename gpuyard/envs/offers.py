"""Listing the moves that an agent chooses among, less those that its guards take off.

In each pool, a group offers its oldest and its shortest job, with each choice of victims that
differs, and its oldest job that may backfill on held GPUs. A group that can start nowhere
offers a hold in each pool whose hold was not placed at this instant. A job that has a hold offers
to renew it, in any pool where more of the hosts that it would get are clear by now.
"""

from typing import Any

from gpuyard.envs.guards import allows
from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.observation.candidates import add_candidate, flag_picks, move_at
from gpuyard.sim.rules.bounds import may_fit, may_start, may_use
from gpuyard.sim.rules.feasibility import can_start, fits, fitting_pools
from gpuyard.sim.rules.holds import first_to_pass
from gpuyard.sim.rules.moves import Move, can_hold, renewal_gain
from gpuyard.sim.rules.plans import plan_summary
from gpuyard.sim.tables.bundles import contains, next_bundle, waiting_family
from gpuyard.sim.tables.queues import shortest
from gpuyard.sim.tables.records import (
    BY_LOST_WORK,
    BY_RANK,
    HOLD,
    NEVER,
    NONE,
    START,
    TAKE_OVER,
    UNALLOCATED,
    WAIT,
)
from gpuyard.sim.tables.sorting import put, sort
from gpuyard.sim.tables.state import State


@kernel
def anything_fits(s: State) -> bool:
    """Whether any waiting job could start now, if need be by taking over a hold."""
    for index in range(s.world.family_count):
        b = waiting_family(s, index)
        if s.groups[s.bundles[b].first].job_class == UNALLOCATED:
            break  # fair share starts whichever of these it can
        while b != NONE:
            if may_fit(s, s.bundles[b]):
                g = s.jobs[s.bundles[b].oldest].group
                if fitting_pools(s, g):
                    return True
                b = s.groups[g].bundle
            b = next_bundle(s, b)
    return False


@kernel
def list_candidates(s: State, fair_share: Move, fifo: Move, limit: int) -> None:
    """The two baselines' moves come first, so that they are never cut."""
    world = s.world
    world.candidate_count = 0
    if fair_share[0] != WAIT:
        add_candidate(s, fair_share, NONE)
    if fifo[0] != WAIT and fifo != fair_share and allows(s, fifo):
        add_candidate(s, fifo, NONE)
    picks = world.candidate_count
    world.turns = world.turns or limit
    while not (world.handed_over or _add_offers(s, picks, limit)):
        world.turns *= 2
    if world.candidate_count > limit:
        _go_round_the_teams(s, picks, limit)
    flag_picks(s, fair_share, fifo)


@kernel
def _add_offers(s: State, picks: int, limit: int) -> bool:
    """List the first `world.turns` offers of each team. Returns whether that is enough: there are
    no others, or none of them would be among the `limit` that are kept."""
    world, open_to_holds = s.world, 0
    for p in range(len(s.pools)):
        open_to_holds |= (s.pools[p].held_at != world.now) << p
    world.candidate_count = listed = first = picks
    team, complete = NONE, True
    for index in range(world.family_count):
        b = waiting_family(s, index)
        end, group = b + 2 * s.bundles[b].size - 1, s.groups[s.bundles[b].first]
        owner = 0 if group.job_class == UNALLOCATED else group.team
        if owner != team:
            team, first = owner, world.candidate_count
        while b < end and world.candidate_count - first < world.turns:
            bundle, before = s.bundles[b], world.candidate_count
            if bundle.oldest == NEVER or not (
                bundle.size == 1 or _may_offer(s, bundle, open_to_holds)
            ):
                b += 2 * bundle.size - 1
                continue
            b, g = b + 1, bundle.first
            if bundle.size > 1:
                continue
            if not (fitting_pools(s, g) != 0 and _add_starts(s, g, picks)) and owner != 0:
                _add_holds(s, g, picks)
            for at in range(before, world.candidate_count):
                s.candidates[at].turn = at - first
                listed += at - first < world.turns
        complete &= b == end
    return complete or listed >= limit


@kernel
def _may_offer(s: State, bundle: Any, open_to_holds: int) -> bool:
    funded = s.jobs[bundle.oldest].job_class != UNALLOCATED
    for p in range(len(s.pools)):
        if funded and contains(s, bundle, s.pools[p].holder) and open_to_holds != 0:
            return True
        if may_use(s, bundle, p) and (
            open_to_holds >> p & 1 == 1 and allows(s, (HOLD, bundle.oldest, p, BY_RANK))
            if funded
            else may_start(s, bundle, p)
        ):
            return True
    return funded and may_fit(s, bundle)


@inline
def _add(s: State, move: Move, picks: int) -> None:
    for at in range(picks):
        if move_at(s, at) == move:
            return
    if move[0] == HOLD or allows(s, move):  # a hold is checked before it is worked out
        add_candidate(s, move, 0)


@kernel
def _add_starts(s: State, g: int, picks: int) -> bool:
    """Returns whether the group's oldest job can start."""
    head, startable = s.groups[g].head, False
    for p in range(len(s.pools)):
        if not fits(s, g, p):
            continue
        short = shortest(s, g)
        _add_start(s, head, p, picks)
        if short != head:
            _add_start(s, short, p, picks)
        if can_start(s, head, p):
            startable = True
            continue
        j = first_to_pass(s, s.jobs[head].next, p)
        if j not in (NONE, short):
            _add_start(s, j, p, picks)
    return startable


@kernel
def _add_start(s: State, j: int, p: int, picks: int) -> None:
    verb = START if can_start(s, j, p) else TAKE_OVER
    if verb == TAKE_OVER and s.jobs[j].job_class == UNALLOCATED:
        return
    _add(s, (verb, j, p, BY_RANK), picks)
    by_rank = plan_summary(s, verb, j, p, BY_RANK)
    if (
        by_rank.lost > 0
        and plan_summary(s, verb, j, p, BY_LOST_WORK).signature != by_rank.signature
    ):
        _add(s, (verb, j, p, BY_LOST_WORK), picks)


@kernel
def _add_holds(s: State, g: int, picks: int) -> None:
    j = s.groups[g].head
    while j != NONE:
        has_hold = s.jobs[j].hold_pool != NONE
        for p in range(len(s.pools)):
            if s.pools[p].held_at == s.world.now or fits(s, g, p):
                continue
            if not allows(s, (HOLD, j, p, BY_RANK)):
                continue
            if renewal_gain(s, j, p) > 0 if has_hold else can_hold(s, j, p):
                _add(s, (HOLD, j, p, BY_RANK), picks)
        j = s.jobs[j].next if has_hold else NONE


@kernel
def _go_round_the_teams(s: State, picks: int, limit: int) -> None:
    """Keep each team's first offer, then each team's second, and so on, up to `limit`. In the last
    round, older jobs go first."""
    count, offers_in = s.world.candidate_count, s.sortables
    for turn in range(count):
        offers_in[turn].key = 0
    for at in range(picks, count):
        offers_in[s.candidates[at].turn].key += 1
    last, left = 0, limit - picks
    while offers_in[last].key <= left:
        last, left = last + 1, left - offers_in[last].key
    tied = 0
    for at in range(picks, count):
        if s.candidates[at].turn == last:
            put(s, tied, s.candidates[at].job, 0, at)
            tied += 1
    sort(s, tied)
    for place in range(left, tied):
        s.candidates[s.sortables[place].item].turn += 1
    s.world.candidate_count, s.world.turns = picks, last + last // 8 + 2
    for at in range(picks, count):
        if s.candidates[at].turn <= last:
            add_candidate(s, move_at(s, at), 0)

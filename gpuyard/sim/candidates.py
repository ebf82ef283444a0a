"""The moves that an agent chooses among, listed in `s.offers`.

In each pool, a group offers its oldest and its shortest job, with each choice of victims that
differs, and its oldest job that may backfill on held GPUs. A group that can start nowhere
offers a hold in each pool whose hold was not placed at this instant. A job that has a hold offers
to renew it, in any pool where more of the hosts that it would get are clear by now.
"""

from gpuyard.sim.compiling import inline, kernel
from gpuyard.sim.fitting import can_start, fits
from gpuyard.sim.holds import first_to_pass
from gpuyard.sim.moves import Move, can_hold, can_take_over, renewal_gain
from gpuyard.sim.ordering import put, sort
from gpuyard.sim.queues import shortest
from gpuyard.sim.records import (
    BY_LOST_WORK,
    BY_RANK,
    HOLD,
    NONE,
    START,
    TAKE_OVER,
    UNALLOCATED,
    WAIT,
    WAITING,
)
from gpuyard.sim.state import State
from gpuyard.sim.summaries import summary


@kernel
def anything_fits(s: State) -> bool:
    """Whether any waiting job could start now, if need be by taking over a hold."""
    for index in range(s.world.active_count):
        g = s.groups[index].active
        if s.groups[g].job_class == UNALLOCATED:
            break  # fair share starts whichever of these it can
        if s.groups[g].fits:
            return True
    return False


@kernel
def list_offers(s: State, fair_share: Move, fifo: Move, limit: int) -> None:
    """The two baselines' moves come first, so that they are never cut."""
    world = s.world
    world.offer_count = 0
    if fair_share[0] != WAIT:
        add_offer(s, fair_share, NONE)
    if fifo[0] != WAIT and fifo != fair_share:
        add_offer(s, fifo, NONE)
    picks = world.offer_count
    team, first = NONE, picks
    for index in range(world.active_count):
        g = s.groups[index].active
        owner = 0 if s.groups[g].job_class == UNALLOCATED else s.groups[g].team
        if owner != team:
            team, first = owner, world.offer_count
        before = world.offer_count
        if not (s.groups[g].fits != 0 and _offer_starts(s, g, picks)) and owner != 0:
            _offer_holds(s, g, picks)
        for at in range(before, world.offer_count):
            s.offers[at].turn = at - first
    if world.offer_count > limit:
        _go_round_the_teams(s, limit)
    flag_picks(s, fair_share, fifo)


@kernel
def flag_picks(s: State, fair_share: Move, fifo: Move) -> None:
    for at in range(s.world.offer_count):
        s.offers[at].fair_share = move_at(s, at) == fair_share
        s.offers[at].fifo = move_at(s, at) == fifo


@inline
def add_offer(s: State, move: Move, turn: int) -> None:
    offer = s.offers[s.world.offer_count]
    offer.verb, offer.job, offer.pool, offer.victims = move
    offer.turn = turn
    s.world.offer_count += 1


@inline
def move_at(s: State, at: int) -> Move:
    offer = s.offers[at]
    return offer.verb, offer.job, offer.pool, offer.victims


@kernel
def is_legal(s: State, move: Move) -> bool:
    """For moves proposed from outside the engine."""
    verb, j, p, _ = move
    if not (0 <= j < len(s.jobs) and 0 <= p < len(s.pools) and s.jobs[j].status == WAITING):
        return False
    if verb == START:
        return can_start(s, j, p)
    return can_take_over(s, j, p) if verb == TAKE_OVER else verb == HOLD and can_hold(s, j, p)


@inline
def _offer(s: State, move: Move, picks: int) -> None:
    for at in range(picks):
        if move_at(s, at) == move:
            return
    add_offer(s, move, 0)


@kernel
def _offer_starts(s: State, g: int, picks: int) -> bool:
    """Returns whether the group's oldest job can start."""
    head, startable = s.groups[g].head, False
    for p in range(len(s.pools)):
        if not fits(s, g, p):
            continue
        short = shortest(s, g)
        _offer_start(s, head, p, picks)
        if short != head:
            _offer_start(s, short, p, picks)
        if can_start(s, head, p):
            startable = True
            continue
        j = first_to_pass(s, s.jobs[head].next, p)
        if j not in (NONE, short):
            _offer_start(s, j, p, picks)
    return startable


@kernel
def _offer_start(s: State, j: int, p: int, picks: int) -> None:
    verb = START if can_start(s, j, p) else TAKE_OVER
    if verb == TAKE_OVER and s.jobs[j].job_class == UNALLOCATED:
        return
    _offer(s, (verb, j, p, BY_RANK), picks)
    by_rank = summary(s, verb, j, p, BY_RANK)
    if by_rank.lost > 0 and summary(s, verb, j, p, BY_LOST_WORK).signature != by_rank.signature:
        _offer(s, (verb, j, p, BY_LOST_WORK), picks)


@kernel
def _offer_holds(s: State, g: int, picks: int) -> None:
    j = s.groups[g].head
    while j != NONE:
        has_hold = s.jobs[j].hold_pool != NONE
        for p in range(len(s.pools)):
            if s.pools[p].held_at == s.world.now or fits(s, g, p):
                continue
            if renewal_gain(s, j, p) > 0 if has_hold else can_hold(s, j, p):
                _offer(s, (HOLD, j, p, BY_RANK), picks)
        j = s.jobs[j].next if has_hold else NONE


@kernel
def _go_round_the_teams(s: State, limit: int) -> None:
    """Keep each team's first offer, then each team's second, and so on, up to `limit`."""
    count = s.world.offer_count
    for at in range(count):
        put(s, at, s.offers[at].turn, s.offers[at].job, at)
    sort(s, count)
    for place in range(limit, count):
        s.offers[s.sortables[place].item].verb = WAIT
    s.world.offer_count = 0
    for at in range(count):
        if s.offers[at].verb != WAIT:
            add_offer(s, move_at(s, at), 0)

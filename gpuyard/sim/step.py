"""One step of a run: the policy's move is made, or time passes."""

from gpuyard.sim.clock import advance
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.rules.holds import (
    hold_chosen_hosts,
    place_hold,
)
from gpuyard.sim.rules.lifecycle import dispatch, stop
from gpuyard.sim.rules.moves import Move, victims_of
from gpuyard.sim.tables.event_log import write
from gpuyard.sim.tables.records import (
    AS_NAMED,
    BY_EVICTION,
    HOLD,
    LOG_EVICT,
    LOG_MOVE,
    TAKE_OVER,
    WAIT,
)
from gpuyard.sim.tables.state import State


@entry
def make_move(s: State, move: Move) -> None:
    """Make a legal move. Call `refresh` first."""
    verb, j, p, rule = move
    world = s.world
    if verb == WAIT:
        advance(s)
        return
    write(s, LOG_MOVE, j, p, world.changes * 16 + verb * 4 + rule)
    world.changes += 1
    if verb == HOLD:
        place_hold(s, j, p, rule != AS_NAMED)
        return
    victims = victims_of(s, move)
    if verb == TAKE_OVER:
        hold_chosen_hosts(s, j, p)
    for index in range(victims):
        write(s, LOG_EVICT, s.victims[index], s.jobs[s.victims[index]].host, j)
        stop(s, s.victims[index], BY_EVICTION)
    dispatch(s, j, p, world.dispatch_delay + (world.eviction_delay if victims else 0))

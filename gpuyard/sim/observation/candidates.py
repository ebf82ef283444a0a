"""The moves that an agent chooses among, in `s.candidates`. `envs.offers` lists them."""

from gpuyard.sim.jit.decorators import inline, kernel
from gpuyard.sim.rules.feasibility import can_start
from gpuyard.sim.rules.moves import Move, can_hold, can_take_over
from gpuyard.sim.tables.records import HOLD, START, TAKE_OVER, WAITING
from gpuyard.sim.tables.state import State


@kernel
def flag_picks(s: State, fair_share: Move, fifo: Move) -> None:
    for at in range(s.world.candidate_count):
        s.candidates[at].fair_share = move_at(s, at) == fair_share
        s.candidates[at].fifo = move_at(s, at) == fifo


@inline
def add_candidate(s: State, move: Move, turn: int) -> None:
    candidate = s.candidates[s.world.candidate_count]
    candidate.verb, candidate.job, candidate.pool, candidate.victims = move
    candidate.turn = turn
    s.world.candidate_count += 1


@inline
def move_at(s: State, at: int) -> Move:
    candidate = s.candidates[at]
    return candidate.verb, candidate.job, candidate.pool, candidate.victims


@kernel
def is_legal(s: State, move: Move) -> bool:
    """For moves proposed from outside the engine."""
    verb, j, p, _ = move
    if not (0 <= j < len(s.jobs) and 0 <= p < len(s.pools) and s.jobs[j].status == WAITING):
        return False
    if verb == START:
        return can_start(s, j, p)
    return can_take_over(s, j, p) if verb == TAKE_OVER else verb == HOLD and can_hold(s, j, p)

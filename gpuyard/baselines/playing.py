"""Playing a whole run under a baseline, in compiled code."""

from gpuyard.baselines.fair_share import fair_share
from gpuyard.baselines.fair_share_plus import fair_share_plus
from gpuyard.baselines.fifo import fifo
from gpuyard.sim.candidates import move_at
from gpuyard.sim.compiling import entry, kernel
from gpuyard.sim.fitting import refresh
from gpuyard.sim.journal import log_is_full
from gpuyard.sim.moves import Move, make_move
from gpuyard.sim.records import WAIT
from gpuyard.sim.run import Run
from gpuyard.sim.state import State

BASELINES = {
    "fifo": "strictly by arrival; the head blocks the queue; no eviction",
    "fair-share": "the reference: our reading of Ai2's scheduler",
    "fair-share-plus": "debug jobs first, then small ones, and gangs gaining rank as they age",
}
MOVES_PER_CALL = 200_000  # Python sees Ctrl-C only between calls


def play_baseline(run: Run, name: str) -> None:
    which = list(BASELINES).index(name)
    while not run.state.world["done"]:
        run.state.grow_log()
        _play(run.state, which)


def baseline_action(state: State, name: str) -> int:
    """A baseline's move as an action. FIFO's and fair share's are always on offer; where
    another's is not, fair share's stands in."""
    return _nearest_action(state, list(BASELINES).index(name))


def baseline_move(state: State, name: str) -> Move:
    return _fresh_move(state, list(BASELINES).index(name))


@entry
def _fresh_move(s: State, which: int) -> Move:
    refresh(s)
    return _next_move(s, which)


@entry
def _play(s: State, which: int) -> None:
    for _ in range(MOVES_PER_CALL):
        if s.world.done or log_is_full(s):
            return
        make_move(s, _fresh_move(s, which))


@entry
def _nearest_action(s: State, which: int) -> int:
    move, fallback = _next_move(s, which), 0
    for at in range(s.world.offer_count):
        if move_at(s, at) == move:
            return 1 + at
        if s.offers[at].fair_share and move[0] != WAIT:
            fallback = 1 + at
    return fallback


@kernel
def _next_move(s: State, which: int) -> Move:
    return fifo(s) if which == 0 else fair_share(s) if which == 1 else fair_share_plus(s)

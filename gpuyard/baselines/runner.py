"""Playing a baseline in compiled code: a whole run, or one move.

The rivals have entries of their own, so that they are compiled only for those who use them.
"""

import numpy as np

from gpuyard.baselines.fair_share import fair_share
from gpuyard.baselines.fair_share_plus import fair_share_plus
from gpuyard.baselines.fifo import fifo
from gpuyard.baselines.options import FAIR_SHARE, FAIR_SHARE_PLUS, FIFO, settings_of
from gpuyard.baselines.ordered_scheduler import rival_move
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.rules.feasibility import refresh
from gpuyard.sim.rules.moves import Move
from gpuyard.sim.run import Run
from gpuyard.sim.step import make_move
from gpuyard.sim.tables.event_log import log_is_full
from gpuyard.sim.tables.records import WAIT
from gpuyard.sim.tables.state import State

MOVES_PER_CALL = 200_000  # Python sees Ctrl-C only between calls


def play_baseline(run: Run, name: str) -> None:
    settings = settings_of(name)
    run.state.world["placement"] = settings["placement"][0]
    play = _play_rival if settings["kind"][0] > FAIR_SHARE_PLUS else _play
    while not run.state.world["done"]:
        run.make_room()
        play(run.state, settings)


def baseline_move(state: State, name: str) -> Move:
    settings = settings_of(name)
    if state.world["placement"] != settings["placement"][0]:
        state.world["placement"] = settings["placement"][0]
        state.pools["changes"] += 1
    return (_rival_move if settings["kind"][0] > FAIR_SHARE_PLUS else _move)(state, settings)


def baseline_action(state: State, name: str) -> int:
    """A baseline's move as an action. FIFO's and fair share's are always on offer. Another's
    may be with other victims, and where it is not on offer at all, fair share's stands in."""
    move = baseline_move(state, name)
    candidates = state.candidates[: state.world["candidate_count"]]
    listed = candidates[["verb", "job", "pool", "victims"]].tolist()
    for length in (4, 3):
        for at, candidate in enumerate(listed):
            if candidate[:length] == move[:length]:
                return 1 + at
    return (
        1 + int(candidates["fair_share"].argmax())
        if move[0] != WAIT and candidates["fair_share"].any()
        else 0
    )


@entry
def _move(s: State, settings: np.ndarray) -> Move:
    refresh(s)
    kind = settings[0].kind
    if kind == FIFO:
        return fifo(s, True)
    return fair_share(s) if kind == FAIR_SHARE else fair_share_plus(s)


@entry
def _rival_move(s: State, settings: np.ndarray) -> Move:
    refresh(s)
    return rival_move(s, settings[0])


@entry
def _play(s: State, settings: np.ndarray) -> None:
    for _ in range(MOVES_PER_CALL):
        if s.world.done or log_is_full(s):
            return
        make_move(s, fifo(s, False) if settings[0].kind == FIFO else _move(s, settings))


@entry
def _play_rival(s: State, settings: np.ndarray) -> None:
    for _ in range(MOVES_PER_CALL):
        if s.world.done or log_is_full(s):
            return
        make_move(s, _rival_move(s, settings))

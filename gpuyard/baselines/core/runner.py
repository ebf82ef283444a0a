"""Playing a baseline in compiled code: a whole run, or one move.

The ordered baselines have entries of their own, so that they are compiled only when one is used.
"""

import numpy as np

from gpuyard.baselines.core import hooks
from gpuyard.baselines.core.declaration import OrderedBaseline
from gpuyard.baselines.core.ordered_scheduler import ordered_move
from gpuyard.baselines.core.registry import DECLARED, settings_of
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.rules.feasibility import refresh
from gpuyard.sim.rules.moves import Move
from gpuyard.sim.run import Run
from gpuyard.sim.step import make_move
from gpuyard.sim.tables.event_log import log_is_full
from gpuyard.sim.tables.records import NEVER, WAIT
from gpuyard.sim.tables.state import State

MOVES_PER_CALL = 10_000  # Python sees Ctrl-C only between calls


def play_baseline(run: Run, name: str, until: int = NEVER) -> None:
    """Play to the end of the run, or to its first decision at or after the time `until`."""
    settings = _apply_settings(run.state, name)
    play = _play_ordered if _is_ordered(settings) else _play_custom
    while not run.state.world["done"] and run.state.world["now"] < until:
        run.make_room()
        play(run.state, settings, until)


def baseline_move(state: State, name: str) -> Move:
    settings = _apply_settings(state, name)
    return (_ordered_move if _is_ordered(settings) else _custom_move)(state, settings)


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


def _apply_settings(state: State, name: str) -> np.ndarray:
    settings = settings_of(name)
    if state.world["placement"] != settings["placement"][0]:
        state.world["placement"] = settings["placement"][0]
        state.pools["changes"] += 1  # plans made with another placement are stale
    return settings


def _is_ordered(settings: np.ndarray) -> bool:
    return isinstance(list(DECLARED.values())[settings["kind"][0]], OrderedBaseline)


@entry
def _custom_move(s: State, settings: np.ndarray) -> Move:
    refresh(s)  # callers read ranks and fits, which a hook may leave stale
    return hooks.next_move(s, settings[0])


@entry
def _ordered_move(s: State, settings: np.ndarray) -> Move:
    return ordered_move(s, settings[0])


@entry
def _play_custom(s: State, settings: np.ndarray, until: int) -> None:
    for _ in range(MOVES_PER_CALL):
        if s.world.done or s.world.now >= until or log_is_full(s):
            return
        make_move(s, hooks.next_move(s, settings[0]))


@entry
def _play_ordered(s: State, settings: np.ndarray, until: int) -> None:
    for _ in range(MOVES_PER_CALL):
        if s.world.done or s.world.now >= until or log_is_full(s):
            return
        make_move(s, ordered_move(s, settings[0]))

"""A policy with guards, asked for one action by an environment that lacks some of them."""

from collections.abc import Callable, Sequence

import numpy as np

from gpuyard.envs.episode import observe
from gpuyard.envs.guards import guard_bits
from gpuyard.envs.spaces import Observation
from gpuyard.envs.transitions import LOOK, replace_candidates
from gpuyard.envs.view import View

MOVE = ["verb", "job", "pool", "victims"]


def guarded_action(
    guards: Sequence[str],
    decide: Callable[[Observation, View], int],
    observation: Observation,
    view: View,
) -> int:
    """What `decide` picks from the shorter list, as an action on the environment's own."""
    if not guards or not guard_bits(guards) & ~int(view._state.world["guards"]):
        return decide(observation, view)
    view._require_current("be acted on")
    state, world = view._state, view._state.world
    listed = state.candidates[: world["candidate_count"]].copy()
    moves = listed[MOVE].tolist()
    before = {
        key: world[key]
        for key in ("guards", "handed_over", "must_move", "can_wait", "candidate_count")
    }
    try:
        world["guards"] |= guard_bits(guards)
        if not replace_candidates(state, np.array(moves, np.int64).reshape(-1, 4), len(moves)):
            return 0
        action = decide(observe(view._run, LOOK, len(moves))[0], view)
        return action and 1 + moves.index(state.candidates[MOVE][action - 1].item())
    finally:
        state.candidates[: len(listed)] = listed
        for key, value in before.items():
            world[key] = value

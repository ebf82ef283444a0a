"""Rollouts whose actions come from the compiled network, a fork at a time."""

import numpy as np

from gpuyard.envs.transitions import MAX_CANDIDATES, act, reach_decision
from gpuyard.policies.sampling import sample_action
from gpuyard.policies.scorer import Scratch, Weights, score
from gpuyard.sim.jit.decorators import entry
from gpuyard.sim.observation.features import describe
from gpuyard.sim.run import Run
from gpuyard.sim.tables.event_log import log_is_full
from gpuyard.sim.tables.state import State
from gpuyard.training.rollouts.tape import Tape, Trajectory, is_full, record

DECISIONS_PER_CALL = 8192


def play_in_engine(run: Run, weights: Weights, tape: Tape, seed: int) -> tuple[Trajectory, Tape]:
    """Sample actions until the run's pause. The tape comes back, since it may have grown."""
    world, rng = run.state.world, np.random.default_rng(seed)
    scratch, began = Scratch.make(weights, MAX_CANDIDATES), world.copy()
    tape.used[:] = 0
    while not world["done"] and world["now"] < world["pause"]:
        run.make_room()
        tape = tape.with_room()
        _play(run.state, weights, scratch, rng.random(DECISIONS_PER_CALL), tape)
    return tape.trajectory(0, run, began), tape


@entry
def _play(s: State, weights: Weights, scratch: Scratch, uniforms: np.ndarray, tape: Tape) -> None:
    world = s.world
    reach_decision(s, MAX_CANDIDATES)
    for uniform in uniforms:
        if world.candidate_count == 0 or log_is_full(s) or is_full(tape, 0):
            return
        rows = scratch.rows[: world.candidate_count]
        describe(s, rows, scratch.cluster)
        score(weights, rows, scratch.cluster, world.can_wait, scratch)
        action = sample_action(scratch.scores, len(rows), uniform)
        record(s, tape, 0, rows, scratch.cluster, scratch.scores, action)
        act(s, action, MAX_CANDIDATES)

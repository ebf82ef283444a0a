"""Consecutive decisions of one environment, and the compiled loop that records them."""

from typing import NamedTuple

import numpy as np

from gpuyard.envs.transitions import MAX_CANDIDATES, act, reach_decision
from gpuyard.policies.sampling import sample_action
from gpuyard.policies.scorer import Scratch, Weights, score
from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.accounting.totals import read_losses
from gpuyard.sim.jit.decorators import entry, kernel
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS, describe
from gpuyard.sim.run import Run
from gpuyard.sim.tables.event_log import log_is_full
from gpuyard.sim.tables.records import LOSSES
from gpuyard.sim.tables.state import State
from gpuyard.training.rollouts.critic_features import CRITIC_COLUMNS, write_critic_features
from gpuyard.training.rollouts.tables import Table, Tables

# The cost counts large jobs' waits by the GPU, and the gate on `wait_p90` by the job.
COSTS = (*LOSSES, "large_jobs_queue")
LARGE_JOBS_QUEUE = len(LOSSES)
ROWS_PER_STEP = 48  # room for candidates; a trajectory with more ends early


class Observations(NamedTuple):
    """A row for each state. Their candidates' rows are packed end to end elsewhere."""

    counts: np.ndarray  # of candidates
    can_wait: np.ndarray
    cluster: np.ndarray
    critic_features: np.ndarray
    costs: np.ndarray  # so far, in the order of `COSTS`
    hours: np.ndarray

    @classmethod
    def zeros(cls, *shape: int) -> "Observations":
        return cls(
            np.zeros(shape, np.int64),
            np.ones(shape, bool),
            np.zeros((*shape, CLUSTER_COLUMNS), np.float32),
            np.zeros((*shape, CRITIC_COLUMNS), np.float32),
            np.zeros((*shape, len(COSTS))),
            np.zeros(shape),
        )


class Trajectory(NamedTuple):
    """`obs` has one more row than `actions`, for the state that the last action led to."""

    tables: Tables
    obs: Observations
    actions: np.ndarray
    logprobs: np.ndarray
    terminated: bool  # nothing follows the last state, so its value is 0


def finish(
    run: Run, tables: Tables, obs: Observations, actions: np.ndarray, logprobs: np.ndarray
) -> Trajectory:
    """Cut `obs` to the length of `actions`."""
    steps = len(actions)
    terminated = bool(run.state.world["done"]) and run.scenario.spec.horizon is None
    kept = Observations(*(column[: steps + 1] for column in obs))
    return Trajectory(tables, kept, actions, logprobs, terminated)


def play_in_engine(run: Run, weights: Weights, steps: int, rng: np.random.Generator) -> Trajectory:
    """Sample up to `steps` actions from the compiled network."""
    run.make_room()
    candidates = np.empty((steps * ROWS_PER_STEP + 2 * MAX_CANDIDATES, CANDIDATE_COLUMNS), "f4")
    obs, scratch = Observations.zeros(steps + 1), Scratch.make(weights, MAX_CANDIDATES)
    actions, logprobs = np.zeros(steps, np.int64), np.zeros(steps, np.float32)
    taken = _play(
        run.state, weights, scratch, rng.random(steps), candidates, obs, actions, logprobs
    )
    counts = obs.counts[:taken]
    tables = {"candidate": Table(candidates[: counts.sum()], counts)}
    return finish(run, tables, obs, actions[:taken], logprobs[:taken])


@kernel
def observe(s: State, candidates: np.ndarray, obs: Observations, row: int) -> None:
    world = s.world
    describe(s, candidates, obs.cluster[row])
    write_critic_features(s, obs.critic_features[row])
    read_losses(s, obs.costs[row])
    large_jobs = world.large_queued_time[0] + world.large_queued_time[1]
    obs.costs[row, LARGE_JOBS_QUEUE], obs.hours[row] = large_jobs / HOUR, world.now / HOUR
    obs.counts[row], obs.can_wait[row] = world.candidate_count, world.can_wait


@entry
def _play(
    s: State,
    weights: Weights,
    scratch: Scratch,
    chances: np.ndarray,
    candidates: np.ndarray,
    obs: Observations,
    actions: np.ndarray,
    logprobs: np.ndarray,
) -> int:
    world, step, used = s.world, 0, 0
    reach_decision(s, MAX_CANDIDATES)
    while True:
        observe(s, candidates[used:], obs, step)
        full = used + 2 * MAX_CANDIDATES > len(candidates) or log_is_full(s)
        if step == len(chances) or world.done or full:
            return step
        count = world.candidate_count
        score(weights, candidates[used : used + count], obs.cluster[step], world.can_wait, scratch)
        actions[step], logprobs[step] = sample_action(scratch.scores, count, chances[step])
        act(s, actions[step], MAX_CANDIDATES)
        step, used = step + 1, used + count

"""`View.fork`: an environment in the same visible state, with another future."""

import copy
import operator

import numpy as np

from gpuyard.baselines import play_baseline
from gpuyard.envs import rewards
from gpuyard.envs.cluster import ClusterEnv
from gpuyard.envs.episode import Episode
from gpuyard.envs.runs import with_lazy_jobs
from gpuyard.envs.transitions import update_can_wait
from gpuyard.errors import InputError
from gpuyard.metrics import outcome_of
from gpuyard.sim.accounting.losses import LOSSES
from gpuyard.sim.build.redraw import Redrawer
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import NEVER


def redrawn_env(episode: Episode, seed: int, seconds: int | None) -> ClusterEnv:
    if (seed := operator.index(seed)) < 0:
        raise InputError(f"seed: {seed} is negative")
    until = episode.time_in(seconds)
    if episode.blank_env is None:  # a policy that is being evaluated has no env
        episode.blank_env = ClusterEnv(episode.run.scenario, max_candidates=episode.max_candidates)
    fork = episode.fork(_redrawn_run(episode.run, seed, until))
    blank = fork.blank_env = copy.copy(episode.blank_env)
    # Each of these would tell the run's seed, or its jobs.
    blank.scenario, blank.spec = fork.run.scenario, None
    blank._np_random = blank._np_random_seed = None
    blank._is_redrawn = True
    if blank._reward is None:
        fork.progress["prices"] = _prices(episode, blank)
    env = copy.copy(blank)
    env._episode = fork
    return env


def _redrawn_run(run: Run, seed: int, until: int = NEVER) -> Run:
    cache = run.state.cache
    if "redrawer" not in cache:
        cache["redrawer"] = Redrawer(run.scenario, run.jobs, run.state)
    state, recipe = cache["redrawer"].fork(run.state, seed, until)
    update_can_wait(state)
    scenario = cache["redrawer"].scenario
    return with_lazy_jobs(
        run, recipe.table, scenario=scenario, seed=seed, state=state, recorded=False
    )


def _prices(episode: Episode, env: ClusterEnv) -> np.ndarray:
    """A job table's own prices come from fair share's run on all of it, future included.

    So its forks get theirs from fair share's run on a fork, renewed as the jobs so far double.
    """
    run = episode.run
    if run.scenario.is_generated and not episode.progress["prices"].any():
        episode.progress["prices"] = rewards.prices(run.scenario, env._goal)
    if run.scenario.is_generated or episode.blank_env._is_redrawn:
        return episode.progress["prices"]
    cache, key = run.state.cache, f"divisors {int(run.state.world['arrived']).bit_length()}"
    if key not in cache:
        play_baseline(reference := _redrawn_run(run, 0), "fair-share")
        world, cache[key] = reference.state.world, np.full(len(LOSSES), np.nan)
        if world["now"] > world["warmup"]:
            cache[key] = rewards.divisors_from([outcome_of(reference)])
    return env._goal.prices(cache[key])

"""For `View.fork`: a run in the same visible state, with another future."""

import numpy as np

from gpuyard.baselines import play_baseline
from gpuyard.envs import rewards
from gpuyard.envs.episode import Episode
from gpuyard.envs.runs import with_lazy_jobs
from gpuyard.envs.transitions import update_can_wait
from gpuyard.metrics import Objective, outcome_of
from gpuyard.sim.accounting.losses import LOSSES
from gpuyard.sim.build.redraw import Redrawer
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import NEVER


def redrawn_run(run: Run, seed: int, until: int = NEVER) -> Run:
    cache = run.state.cache
    if "redrawer" not in cache:
        cache["redrawer"] = Redrawer(run.scenario, run.jobs, run.state)
    state, recipe = cache["redrawer"].fork(run.state, seed, until)
    update_can_wait(state)
    scenario = cache["redrawer"].scenario
    return with_lazy_jobs(
        run, recipe.table, scenario=scenario, seed=seed, state=state, recorded=False
    )


def fork_prices(episode: Episode, goal: Objective) -> np.ndarray:
    """A job table's own prices come from fair share's run on all of it, future included.

    So its forks get theirs from fair share's run on a fork, renewed as the jobs so far double.
    """
    run = episode.run
    if run.scenario.is_generated and not episode.progress["prices"].any():
        episode.progress["prices"] = rewards.prices(run.scenario, goal)
    if run.scenario.is_generated or episode.blank_env._is_redrawn:
        return episode.progress["prices"]
    cache, key = run.state.cache, f"divisors {int(run.state.world['arrived']).bit_length()}"
    if key not in cache:
        play_baseline(reference := redrawn_run(run, 0), "fair-share")
        world, cache[key] = reference.state.world, np.full(len(LOSSES), np.nan)
        if world["now"] > world["warmup"]:
            cache[key] = rewards.divisors_from([outcome_of(reference)])
    return goal.prices(cache[key])

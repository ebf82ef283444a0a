"""What a learner practises on: the given scenarios, small versions of them, and random variants."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuyard.envs.rewards import prices
from gpuyard.eval.workers import Workers
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.durations import DAY, HOUR
from gpuyard.scenarios.generator.arrivals import Generator
from gpuyard.sim.tables.records import LARGE_GPUS, LOSSES
from gpuyard.training.options import Options
from gpuyard.training.variants import shrink, vary

# One small pool teaches from nothing far sooner than several do, so PPO spends this much of its
# budget there.
SMALL_UNTIL = 0.25
# PPO's horizons suit this many arrivals an hour. Where jobs come less often, a move's effects take
# longer to show, and there is less noise to hide them.
BUSY_ARRIVALS, LONGEST_TIME_SCALE = 20, 8


@dataclass(frozen=True)
class TrainingScenario:
    """A scenario, and the price in it of each of `COSTS`. Fair share's hour costs about 1."""

    scenario: Scenario
    prices: np.ndarray
    time_scale: float  # stretches PPO's horizons
    odds: float  # of being drawn
    small_odds: float  # the same, in the curriculum's first stage

    def without_warmup(self, horizon: int | None = None) -> Scenario:
        """The scenario measured from time 0 and, if its jobs are generated, with an earlier end."""
        scenario, changes = self.scenario, {"warmup": 0}
        if horizon and isinstance(drawn := scenario.workload, Generator):
            changes["horizon"] = horizon = min(horizon, drawn.horizon)
            shorter = Generator(drawn.settings, drawn.pools, drawn.shares, horizon)
            scenario = dataclasses.replace(scenario, workload=shorter)
        return dataclasses.replace(scenario, spec=scenario.spec.model_copy(update=changes))


@dataclass(frozen=True)
class Curriculum:
    scenarios: list[TrainingScenario]
    weights: np.ndarray  # the user's, for each of `COSTS`

    def odds(self, small: bool = False) -> np.ndarray:
        odds = np.array([each.small_odds if small else each.odds for each in self.scenarios])
        return odds / odds.sum()

    @functools.cached_property
    def relative_prices(self) -> np.ndarray:
        """A row for each scenario, near 0, to tell a critic how they differ."""
        table = np.array([each.prices * each.scenario.spec.gpus for each in self.scenarios])
        return np.log(table / np.maximum(table.mean(axis=0), 1e-12) + 0.05) / 2


def build_curriculum(
    scenarios: Sequence[Scenario], options: Options, workers: Workers
) -> Curriculum:
    rng = np.random.default_rng([options.seed, 2])
    generated = [scenario for scenario in scenarios if scenario.is_generated]
    varied = [vary(generated[index % len(generated)], rng) for index in range(options.variants)]
    tasks = []
    for each in scenarios:
        small = shrink(each) if options.starts_small else None
        tasks += [(each, 1 / len(scenarios), float(small is None))]
        tasks += [(small, 0.0, 1.0)] if small else []
    # The given scenarios together get as much practice as their variants together.
    tasks += [(each, 1 / len(varied), 0.0) for each in varied]
    weights = [options.weights.get(name, 1.0) for name in LOSSES]
    return Curriculum(list(workers.map(_priced, tasks)), np.array([*weights, 0]))


def _priced(scenario: Scenario, odds: float, small_odds: float) -> TrainingScenario:
    played = scenario.for_seed(0)
    end = played.spec.horizon or int(played.jobs()["submit"].to_numpy().max()) + DAY
    hourly = prices(scenario) * max(end - played.spec.warmup, HOUR) / HOUR
    # A large job's wait, counted by the job, is priced as a small job's.
    by_the_job = hourly[LOSSES.index("small_queue")] or LARGE_GPUS * hourly[-1]
    arrivals = len(played.jobs()) / (end / HOUR)
    time_scale = float(np.clip(np.sqrt(BUSY_ARRIVALS / arrivals), 1, LONGEST_TIME_SCALE))
    return TrainingScenario(scenario, np.append(hourly, by_the_job), time_scale, odds, small_odds)

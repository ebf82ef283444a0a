"""What a learner practises on: the given scenarios, small versions of them, and random variants."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuyard.envs.rewards import divisors, divisors_from, fair_share_outcome
from gpuyard.eval.workers import Workers
from gpuyard.metrics import Objective
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.durations import DAY, HOUR
from gpuyard.scenarios.generator.arrivals import Generator
from gpuyard.sim.tables.records import LARGE_GPUS
from gpuyard.training.options import Options
from gpuyard.training.variants import shrink, vary

# One small pool teaches from nothing far sooner than several do, so PPO spends this much of its
# budget there.
SMALL_UNTIL = 0.2
# PPO's horizons suit this many arrivals an hour. Where jobs come less often, a move's effects take
# longer to show, and there is less noise to hide them.
BUSY_ARRIVALS, LONGEST_TIME_SCALE = 20, 8
# A few bad weeks make up most of a loss, so the environment's four seeds can misprice one by half.
# Training takes as many as have about this many jobs.
PRICING_JOBS, PRICING_SEEDS = 750_000, (4, 16)


@dataclass(frozen=True)
class TrainingScenario:
    """A scenario, and the price in it of each of `LOSSES`. Fair share's hour costs about 1."""

    scenario: Scenario
    prices: np.ndarray
    arrivals: float  # an hour
    large_arrivals: float  # the GPUs of the large ones that are funded
    share: float  # of the episodes
    small_share: float  # the same, in the curriculum's first stage

    @property
    def time_scale(self) -> float:
        """Stretches PPO's horizons."""
        return min(max((BUSY_ARRIVALS / self.arrivals) ** 0.5, 1), LONGEST_TIME_SCALE)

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
    guards: tuple[str, ...]
    predicts: bool

    def probabilities(self, small: bool = False) -> np.ndarray:
        shares = np.array([each.small_share if small else each.share for each in self.scenarios])
        return shares / shares.sum()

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
    priced = workers.map(_priced, [(options.goal, *task) for task in tasks])
    return Curriculum(list(priced), options.guards, options.predicts)


def _priced(
    objective: Objective, scenario: Scenario, share: float, small_share: float
) -> TrainingScenario:
    played = scenario.for_seed(0)
    jobs = played.jobs()
    end = played.spec.horizon or int(jobs["submit"].to_numpy().max()) + DAY
    if scenario.is_generated or scenario.is_resampled:
        seeds = range(int(np.clip(PRICING_JOBS / len(jobs), *PRICING_SEEDS)))
        scale = divisors_from([fair_share_outcome(scenario, seed) for seed in seeds])
    else:
        scale = divisors(scenario)
    hourly = objective.prices(scale) * max(end - played.spec.warmup, HOUR) / HOUR
    large = jobs["gpus"].filter((jobs["gpus"] >= LARGE_GPUS) & jobs["min_runtime"].ne_missing(0))
    arrivals = len(jobs) / (end / HOUR), float(large.sum()) / (end / HOUR)
    return TrainingScenario(scenario, hourly, *arrivals, share, small_share)

"""Tune a rival's settings on training seeds. Every rival gets the same search and budget.

python -m benchmarks.tuning slurm|kueue|kai

It prints the settings to put in the baseline's file as `tuned`. The search is CMA-ES. All members
of a generation play the same fresh seed of half of the scenarios. At the end, the best member of
each of the last generations, the search's mean, the defaults and the settings in the baseline's
file meet on validation seeds.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import cma
import numpy as np

from gpuyard.eval.simulation import play
from gpuyard.metrics import Objective
from gpuyard.policies import load_policy
from gpuyard.scenarios import Scenario, load_scenario
from gpuyard.scenarios.sampling import for_training
from gpuyard.scenarios.seeds import VALIDATION_SEEDS

# The open scenarios that are cheap to play, from both tracks.
SCENARIOS = (
    *("ai2-88", "itp-07", "gangs", "thetagpu", "ai2-256", "itp-02"),
    *("bursty", "itp-06", "flaky", "itp-09", "inference-mix", "shared-gpus"),
)
GENERATIONS, POPULATION, PER_GENERATION, FINALISTS, FINAL_SEEDS = 20, 8, 6, 3, 4

Dimension = Callable[[float], Any]


def between(low: float, high: float, *, zero: bool = False) -> Dimension:
    """On a log scale, to two digits. With `zero`, the lowest sixth of the range is 0."""
    return lambda x: 0 if zero and x < 1 / 6 else f"{float(f'{low * (high / low) ** x:.2g}'):.10g}"


def one_of(*values: Any) -> Dimension:
    return lambda x: values[min(int(x * len(values)), len(values) - 1)]


FLAG = one_of("false", "true")
HALF_LIFE = one_of("1h", "6h", "1d", "3d", "7d", "14d", "30d")
PLACEMENT = one_of("spread", "best-fit", "fragmentation")
SPACES: dict[str, dict[str, Dimension]] = {
    "slurm": {  # only ratios of weights matter, so fair share's stays at 10,000
        "age_weight": between(100, 100_000, zero=True),
        "size_weight": between(100, 1_000_000, zero=True),
        "favour_small": FLAG,
        "priority_weight": between(10, 10_000, zero=True),
        "debug_weight": between(1000, 1_000_000, zero=True),
        "half_life": HALF_LIFE,
        "reservations": one_of(0, 0, 0, 1, 3, 20),
        "preempt": FLAG,
        "placement": PLACEMENT,
    },
    "kueue": {
        "hold": FLAG,
        "admission_fair_sharing": FLAG,
        "half_life": HALF_LIFE,
        "period": one_of("1m", "5m", "30m", "2h"),
        "placement": PLACEMENT,
    },
    "kai": {
        "hold": FLAG,
        "consolidation": FLAG,
        "quota": lambda x: round(x, 1),
        "k": between(0.1, 30, zero=True),
        "placement": PLACEMENT,
    },
}


def name_of(rival: str, point: Sequence[float]) -> str:
    values = zip(SPACES[rival].items(), np.clip(point, 0, 1).tolist(), strict=True)
    return f"{rival}:" + ",".join(f"{key}={value(x)}" for (key, value), x in values)


@functools.cache
def scenario_called(name: str) -> Scenario:
    """A log is resampled, so each generation meets a new arrangement of its training part."""
    return for_training(load_scenario(name))


@functools.cache
def outcome(scenario: str, policy: str, seed: int) -> Any:
    return play(scenario_called(scenario), load_policy(policy), seed)


def fitness(policy: str, scenarios: Sequence[str], seeds: Sequence[int]) -> float:
    """The mean log cost, as the leaderboard ranks, plus a price on going past a gate."""
    terms = []
    for name in scenarios:
        runs, reference = (
            [outcome(name, p, seed) for seed in seeds] for p in (policy, "fair-share")
        )
        tick = scenario_called(name).spec.rules.tick
        terms.append(Objective().standing(runs, reference, tick).fitness())
    return float(np.mean(terms))


def main(rival: str) -> None:
    options = {"popsize": POPULATION, "bounds": [0, 1], "seed": 1, "verbose": -9}
    search, best = cma.CMAEvolutionStrategy([0.5] * len(SPACES[rival]), 0.3, options), []
    for seed in range(GENERATIONS):
        scenarios = np.roll(SCENARIOS, -seed * PER_GENERATION)[:PER_GENERATION].tolist()
        points = search.ask()
        scores = [fitness(name_of(rival, point), scenarios, [seed]) for point in points]
        search.tell(points, scores)
        best.append(name_of(rival, points[int(np.argmin(scores))]))
        print(f"generation {seed}: {np.exp(min(scores)):.2f} {best[-1]}", flush=True)
    found = [*best[-FINALISTS:], name_of(rival, search.result.xfavorite)]
    finalists = dict.fromkeys([*found, rival, f"{rival}-tuned"])
    judged = {name: fitness(name, SCENARIOS, VALIDATION_SEEDS[:FINAL_SEEDS]) for name in finalists}
    for name in sorted(judged, key=judged.__getitem__):
        print(f"validation: {np.exp(judged[name]):.3f} {name}")


if __name__ == "__main__":
    main(sys.argv[1])

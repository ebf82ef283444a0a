"""What a learner practises on: the given scenarios, and randomised variants of them."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuyard.envs.rewards import prices
from gpuyard.eval.workers import Workers
from gpuyard.scenarios import Scenario, load_scenario
from gpuyard.scenarios.durations import DAY, HOUR
from gpuyard.scenarios.generator.arrivals import Generator

VARIANT_GPUS = (64, 640)
GPU_TYPES = (("H100", 1.0), ("B200", 1.6), ("B300", 2.0))


@dataclass(frozen=True)
class Lesson:
    """A scenario, and what each loss costs in it. Under fair share an hour costs about 1."""

    scenario: Scenario
    prices: np.ndarray
    odds: float  # of being drawn

    def shortened(self, warmup: int, horizon: int | None = None) -> Scenario:
        """The scenario with another warm-up and, if its jobs are generated, an earlier end."""
        scenario, changes = self.scenario, {"warmup": warmup}
        if horizon and isinstance(drawn := scenario.workload, Generator):
            changes["horizon"] = horizon = min(horizon, drawn.horizon)
            shorter = Generator(drawn.settings, drawn.pools, drawn.shares, horizon)
            scenario = dataclasses.replace(scenario, workload=shorter)
        return dataclasses.replace(scenario, spec=scenario.spec.model_copy(update=changes))


def build_curriculum(
    scenarios: Sequence[Scenario],
    variants: int,
    weights: Mapping[str, float],
    seed: int,
    workers: Workers,
) -> list[Lesson]:
    rng = np.random.default_rng([seed, 2])
    generated = [scenario for scenario in scenarios if scenario.is_generated]
    varied = [vary(generated[index % len(generated)], rng) for index in range(variants)]
    # The given scenarios together get as much practice as their variants together.
    tasks = [(each, weights, 1 / len(some)) for some in (scenarios, varied) for each in some]
    return list(workers.map(_lesson, tasks))


def draw_lesson(lessons: Sequence[Lesson], rng: np.random.Generator) -> int:
    odds = np.array([lesson.odds for lesson in lessons])
    return int(rng.choice(len(odds), p=odds / odds.sum()))


def vary(scenario: Scenario, rng: np.random.Generator) -> Scenario:
    """A generated scenario with another size, GPU mix, budget tree, load and kind of job."""
    spec = scenario.spec.model_dump(exclude={"events", "services", "budget_changes"})
    per_host = scenario.spec.cluster[0].gpus_per_host
    hosts = 2 ** rng.uniform(*np.log2(VARIANT_GPUS)) / per_host
    types = rng.permutation(len(GPU_TYPES))[: rng.integers(1, len(GPU_TYPES) + 1)]
    spec["cluster"] = [
        {
            "name": GPU_TYPES[kind][0].lower(),
            "gpu": GPU_TYPES[kind][0],
            "speed": GPU_TYPES[kind][1],
            "hosts": max(1, round(hosts * part)),
            "gpus_per_host": per_host,
        }
        for kind, part in zip(types, rng.dirichlet([5] * len(types)), strict=True)
    ]
    spec["budgets"] = _budgets(rng)
    settings = spec["workload"]["generate"]
    settings["funded_load"] *= rng.uniform(0.9, 1.08)
    settings["burstiness"] = rng.uniform(0.2, 0.7)
    settings["duration_median"] *= 2 ** rng.uniform(-1, 1)
    settings["duration_sigma"] = rng.uniform(1, 1.8)
    settings["debug_per_gpu_day"] *= 2 ** rng.uniform(-1, 1)
    tilt = rng.uniform(-0.3, 0.5)  # towards small jobs, or gangs
    settings["sizes"] = {gpus: odds * gpus**tilt for gpus, odds in settings["sizes"].items()}
    # Some clusters look like a plain job log: no spare work, no useful estimates, one protection.
    if rng.random() < 0.3:
        settings |= {
            "unallocated_load": 0,
            "estimated": 0,
            "high_priority": 0,
            "min_runtimes": [spec["rules"]["max_min_runtime"]],
        }
    return dataclasses.replace(load_scenario(spec), name=f"a variant of {scenario.name}")


def _budgets(rng: np.random.Generator) -> dict[str, Any]:
    shares = rng.lognormal(0, rng.uniform(0.3, 1.2), rng.integers(6, 40))
    teams = {f"team{index}": float(share) for index, share in enumerate(shares)}
    if rng.random() < 0.4:
        return teams
    names = np.array_split(list(teams), rng.integers(2, 6))
    families = [{str(name): teams[name] for name in family} for family in names]
    return {
        f"lab{index}": {"share": sum(family.values()), "children": family}
        for index, family in enumerate(families)
    }


def _lesson(scenario: Scenario, weights: Mapping[str, float], odds: float) -> Lesson:
    end = scenario.spec.horizon or int(scenario.jobs()["submit"].to_numpy().max()) + DAY
    hours = max(end - scenario.spec.warmup, HOUR) / HOUR
    return Lesson(scenario, prices(scenario, weights) * hours, odds)

"""How a policy does on the validation seeds, acting as it will when deployed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuyard.envs.rewards import fair_share_outcome
from gpuyard.eval.playing import Task, play_tasks
from gpuyard.eval.workers import Workers
from gpuyard.metrics import Measures, Outcome, cost_parts, mean_measures, outcome_of
from gpuyard.metrics.cost import gate_excess
from gpuyard.policies import Policy
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.durations import HOUR
from gpuyard.scenarios.seeds import VALIDATION_SEEDS
from gpuyard.sim.tables.records import LOSSES
from gpuyard.training.options import Options

LARGE_WAIT_AIM = 0.55
DECISIONS_PER_JOB = 4  # roughly; it only sets how often to validate


@dataclass(frozen=True)
class ValidationResult:
    """One scenario's result. `penalty` counts what an operator would mind and the cost may hide:
    a failed gate, a part above fair share's, and long waits for the largest jobs."""

    parts: np.ndarray
    cost: float
    measures: Measures
    penalty: float


def mean_parts(results: Sequence[ValidationResult]) -> list[float]:
    """Each part of the cost, over the scenarios that have it."""
    return np.ma.masked_invalid([each.parts for each in results]).mean(0).filled(np.nan).tolist()


def large_wait_ratio(measures: Measures, reference: Measures) -> float:
    """`large_wait_p90` against fair share's plus an hour, lest short waits decide."""
    ours, theirs = measures["large_wait_p90"], reference["large_wait_p90"]
    return 0 if ours is None or theirs is None else ours / (theirs + HOUR)


def measure_ratio(key: str, measures: Measures, reference: Measures) -> float:
    return ((measures[key] or 0) + 1) / ((reference[key] or 0) + 1)


class Validator:
    def __init__(self, scenarios: Sequence[Scenario], options: Options, workers: Workers) -> None:
        self.scenarios, self._workers, self._measure = scenarios, workers, options.measure
        seeds, weights = options.validation_seeds, options.weights
        self._weights = np.array([weights.get(name, 1.0) for name in LOSSES])
        self._tasks = [
            (scenario, seed)
            for scenario in scenarios
            for seed in scenario.independent_seeds(VALIDATION_SEEDS[:seeds])
        ]
        self._reference = self._split(list(workers.map(fair_share_outcome, self._tasks)))
        self.fair_share = [mean_measures(runs) for runs in self._reference]
        jobs = {scenario: len(scenario.jobs(VALIDATION_SEEDS[0])) for scenario in scenarios}
        self.steps = DECISIONS_PER_JOB * sum(jobs[scenario] for scenario, _ in self._tasks)

    def judge(self, policy: Policy) -> list[ValidationResult]:
        tasks = [Task(scenario, seed, outcome_of) for scenario, seed in self._tasks]
        results = []
        for index, runs in enumerate(self._split(list(play_tasks(policy, tasks, self._workers)))):
            parts, means = cost_parts(runs, self._reference[index]), mean_measures(runs)
            if self._measure != "cost":
                ratio = measure_ratio(self._measure, means, self.fair_share[index])
                results.append(ValidationResult(parts, ratio, means, 0))
                continue
            counted = self._weights * ~np.isnan(parts)
            cost = float(np.nansum(parts * counted) / (counted.sum() or 1))
            tick = self.scenarios[index].spec.rules.tick
            excess = gate_excess(means, self.fair_share[index], tick).values()
            penalty = sum(0.3 + min(over, 1) for over in excess if over > 0)
            penalty += np.nansum(np.maximum(parts - 1, 0) * (counted > 0)) / 2
            penalty += max(0, large_wait_ratio(means, self.fair_share[index]) - LARGE_WAIT_AIM) / 4
            results.append(ValidationResult(parts, cost, means, float(penalty)))
        return results

    def _split(self, runs: list[Outcome]) -> list[list[Outcome]]:
        pairs = list(zip(self._tasks, runs, strict=True))
        return [[run for (of, _), run in pairs if of is scenario] for scenario in self.scenarios]

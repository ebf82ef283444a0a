"""How a policy does on the validation seeds, acting as it will when deployed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuyard.envs.rewards import fair_share_outcome
from gpuyard.eval.playing import Task, play_tasks
from gpuyard.eval.workers import Workers
from gpuyard.metrics import Measures, Outcome, Standing, cost_parts, mean_measures, outcome_of
from gpuyard.policies import Policy
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.seeds import VALIDATION_SEEDS
from gpuyard.training.options import Options

DECISIONS_PER_JOB = 4  # roughly; it only sets how often to validate


@dataclass(frozen=True)
class ValidationResult:
    """One scenario's result."""

    standing: Standing
    parts: np.ndarray
    measures: Measures


def mean_parts(results: Sequence[ValidationResult]) -> list[float]:
    """Each part of the cost, over the scenarios that have it."""
    return np.ma.masked_invalid([each.parts for each in results]).mean(0).filled(np.nan).tolist()


class Validator:
    def __init__(self, scenarios: Sequence[Scenario], options: Options, workers: Workers) -> None:
        self.scenarios, self._workers, self._objective = scenarios, workers, options.goal
        self._tasks = [
            (scenario, seed)
            for scenario in scenarios
            for seed in scenario.independent_seeds(VALIDATION_SEEDS[: options.validation_seeds])
        ]
        self._reference = self._split(list(workers.map(fair_share_outcome, self._tasks)))
        self.fair_share = [mean_measures(runs) for runs in self._reference]
        jobs = {scenario: len(scenario.jobs(VALIDATION_SEEDS[0])) for scenario in scenarios}
        self.steps = DECISIONS_PER_JOB * sum(jobs[scenario] for scenario, _ in self._tasks)

    def judge(self, policy: Policy) -> list[ValidationResult]:
        tasks = [Task(scenario, seed, outcome_of) for scenario, seed in self._tasks]
        played = self._split(list(play_tasks(policy, tasks, self._workers)))
        return [
            ValidationResult(
                self._objective.standing(runs, reference, scenario.spec.rules.tick),
                np.where(self._objective.vector, cost_parts(runs, reference), np.nan),
                mean_measures(runs),
            )
            for scenario, runs, reference in zip(
                self.scenarios, played, self._reference, strict=True
            )
        ]

    def _split(self, runs: list[Outcome]) -> list[list[Outcome]]:
        pairs = list(zip(self._tasks, runs, strict=True))
        return [[run for (of, _), run in pairs if of is scenario] for scenario in self.scenarios]

"""Policies against fair share, on the same jobs."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpuyard.errors import InputError
from gpuyard.eval import summaries
from gpuyard.eval.assessment import Assessment, assess
from gpuyard.eval.details import Detail
from gpuyard.eval.methods import REFERENCE, as_list
from gpuyard.eval.plan import Plan, Trial
from gpuyard.eval.provenance import combined_hash
from gpuyard.eval.results import CostedSample, Entry, TrainingSeeds
from gpuyard.eval.samples import Samples, made_fair
from gpuyard.eval.statistics import difference
from gpuyard.metrics import Objective, Outcome, cost
from gpuyard.policies import Policy, load_policy
from gpuyard.scenarios import Scenario, ScenarioLike, load_scenario


class Contest:
    """Every method on one scenario. Making one adds its runs to the plan."""

    def __init__(
        self,
        plan: Plan,
        scenario: Scenario,
        methods: dict[str, list[Policy]],
        seeds: Sequence[int],
        in_detail: bool,
    ) -> None:
        methods = {REFERENCE: [load_policy(REFERENCE)]} | methods
        policies = [policy for trained in methods.values() for policy in trained]
        (self.samples,) = Samples.alike(made_fair([scenario], policies, seeds), seeds)
        self.trials = {
            name: [
                plan.add_trial(
                    self.samples,
                    policy,
                    teams=True,
                    causes=in_detail,
                    detail=in_detail and policy is trained[0],
                    data_hash=name == REFERENCE,
                )
                for policy in trained
            ]
            for name, trained in methods.items()
        }

    @property
    def details(self) -> dict[str, Detail]:
        """What a report draws of each method's first run."""
        firsts = {name: trials[0].main.played[0].detail for name, trials in self.trials.items()}
        return {name: detail for name, detail in firsts.items() if detail is not None}

    def entries(self, objective: Objective) -> dict[str, Entry]:
        """Once the plan has been played. Fair share's is among them."""
        scenario, (reference,) = self.samples.scenario, self.trials[REFERENCE]
        assessed = {
            name: dataclasses.replace(assess(trials, reference, objective), name=name)
            for name, trials in self.trials.items()
        }
        entries = {}
        for name, own in assessed.items():
            others = [other for other in assessed.values() if other is not own]
            trained = [trial.main for trial in self.trials[name]]
            entries[name] = Entry(
                **own.judgement().fields(),
                **self.samples.described.fields(),
                **summaries.describe_inputs(scenario).fields(),
                **summaries.means_of(trained).fields(),
                scenario=scenario.name,
                policy=name,
                description=scenario.spec.description,
                generated=scenario.is_seeded,
                windows=scenario.spec.workload.windows is not None,
                preemption=scenario.spec.rules.preemption,
                calibration=scenario.spec.calibration,
                data_hash=combined_hash(each.data_hash for each in reference.main.played),
                policy_sha256=[runs.policy.sha256 for runs in trained if runs.policy.sha256],
                versus={other.name: difference(own.cost, other.cost) for other in others},
                beats=[other.name for other in others if own.verdict(other=other) == "wins"],
                training_seeds=_training_seeds(own, self.trials[name]),
                teams=_mean_teams([run for runs in own.trained for run in runs]),
                team_metrics=summaries.team_means(trained),
                per_seed=_per_seed(own),
                recorded=summaries.recorded_waits(reference) if name == REFERENCE else None,
            )
        return entries


def load_scenarios(given: ScenarioLike | Sequence[ScenarioLike]) -> list[Scenario]:
    scenarios = [load_scenario(scenario) for scenario in as_list(given)]
    if not scenarios:
        raise InputError("scenarios: give at least one")
    names = [scenario.name for scenario in scenarios]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"scenarios: two are called {twice[0]!r}")
    return scenarios


def inputs_of(*sources: Scenario | Policy) -> list[Path]:
    return [path for source in sources for path in source.inputs]


def _training_seeds(method: Assessment, trials: list[Trial]) -> TrainingSeeds | None:
    if len(trials) == 1:
        return None
    costs = [estimate.value for estimate in method.estimates]
    return TrainingSeeds(
        policies=[trial.main.policy.name for trial in trials],
        costs=costs,
        sd=float(np.std(costs, ddof=1)),
        passes_gates=[
            not method.nothing_ran and all(gate.passed for gate in gates.values())
            for gates in method.gates_by_training_seed
        ],
    )


def _per_seed(method: Assessment) -> list[CostedSample]:
    """Means over the training seeds."""
    weights = method.objective.vector
    return [
        CostedSample(
            seed=base.seed,
            cost=float(np.mean([cost([run], [base], weights) for run in runs])),
            metrics=measures,
        )
        for measures, base, *runs in zip(
            method.per_seed, method.reference, *method.trained, strict=True
        )
    ]


def _mean_teams(runs: list[Outcome]) -> dict[str, dict[str, float]]:
    means = np.mean([list(run.teams.values()) for run in runs], axis=0).tolist()
    return {
        team: dict(zip(("owed", "settled", "delivered"), hours, strict=True))
        for team, hours in zip(runs[0].teams, means, strict=True)
    }

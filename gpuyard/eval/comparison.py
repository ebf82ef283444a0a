"""Policies against fair share, on the same jobs."""

import functools
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuyard.errors import InputError
from gpuyard.eval.details import Detail, detail_of
from gpuyard.eval.methods import REFERENCE, as_list
from gpuyard.eval.playing import Task, play_tasks
from gpuyard.eval.provenance import combined_hash, data_hash, versions
from gpuyard.eval.recorded import recorded_waits
from gpuyard.eval.samples import describe_samples, shaken_copies
from gpuyard.eval.statistics import difference
from gpuyard.eval.verdicts import Assessment
from gpuyard.eval.workers import Workers
from gpuyard.metrics import Outcome, cost, mean_measures, outcome_of
from gpuyard.policies import Policy, load_policy
from gpuyard.scenarios import Scenario, ScenarioLike, load_scenario
from gpuyard.sim.run import Run

FORMAT = 1


class Played(NamedTuple):
    """What is kept of one run."""

    outcome: Outcome
    detail: Detail | None
    data_hash: str


def compare_policies(
    scenarios: Sequence[Scenario],
    methods: dict[str, list[Policy]],
    seeds: Sequence[int],
    workers: Workers,
    *,
    in_detail: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> tuple[dict[str, Any], list[dict[str, Detail]]]:
    """What `results.json` holds, and with `in_detail`, what a report draws of the first seed."""
    everyone = {REFERENCE: [load_policy(REFERENCE)]} | methods
    runs = [_runs_of(scenario, seeds) for scenario in scenarios]
    done, total = itertools.count(1), sum(map(len, runs)) * sum(map(len, everyone.values()))

    def play(policy: Policy, tasks: list[Task[Played]]) -> list[Played]:
        kept = []
        for each in play_tasks(policy, tasks, workers):
            kept.append(each)
            if progress is not None:
                progress(next(done), total)
        return kept

    results: dict[str, Any] = {"format": FORMAT, "versions": versions(), "seeds": list(seeds)}
    results |= {"results": [], "reference": []}
    details: list[dict[str, Detail]] = []
    for scenario, own in zip(scenarios, runs, strict=True):
        played = {
            name: [
                play(policy, _tasks(own, in_detail and policy is policies[0], name == REFERENCE))
                for policy in policies
            ]
            for name, policies in everyone.items()
        }
        sampled = scenario.independent_seeds(seeds)
        entries = _entries(scenario, sampled, everyone, played)
        results["results"] += [entries[name] for name in methods]
        results["reference"].append(entries[REFERENCE] | recorded_waits(scenario, sampled))
        firsts = {name: each[0][0].detail for name, each in played.items()}
        details.append({name: detail for name, detail in firsts.items() if detail is not None})
    return results, details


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


def _runs_of(scenario: Scenario, seeds: Sequence[int]) -> list[tuple[Scenario, int]]:
    """Every independent sample as it is, and then all of them in each shaken copy."""
    copies = [scenario, *shaken_copies(scenario)]
    return list(itertools.product(copies, scenario.independent_seeds(seeds)))


def _tasks(runs: list[tuple[Scenario, int]], in_detail: bool, hashed: bool) -> list[Task[Played]]:
    unshaken = runs[0][0]
    return [
        Task(
            copy, seed, functools.partial(_read, in_detail and not at, hashed and copy is unshaken)
        )
        for at, (copy, seed) in enumerate(runs)
    ]


def _read(in_detail: bool, hashed: bool, run: Run) -> Played:
    digest = data_hash(run.scenario.spec, run.jobs) if hashed else ""
    return Played(outcome_of(run), detail_of(run) if in_detail else None, digest)


def _assess(
    name: str, trained: list[list[Played]], reference: list[Played], samples: int, tick: int
) -> Assessment:
    def by_copy(played: list[Played]) -> list[list[Outcome]]:
        outcomes = [each.outcome for each in played]
        return [outcomes[at : at + samples] for at in range(0, len(outcomes), samples)]

    (theirs, *theirs_shaken), (ours, *ours_shaken) = (
        by_copy(reference),
        zip(*map(by_copy, trained), strict=True),
    )
    shaken_costs = [
        float(np.mean([cost(runs, base) for runs in copy]))
        for copy, base in zip(ours_shaken, theirs_shaken, strict=True)
    ]
    return Assessment(name, ours, theirs, tick, shaken_costs)


def _entries(
    scenario: Scenario,
    seeds: Sequence[int],
    methods: dict[str, list[Policy]],
    played: dict[str, list[list[Played]]],
) -> dict[str, dict[str, Any]]:
    spec, (reference,) = scenario.spec, played[REFERENCE]
    about = {
        "scenario": scenario.name,
        "description": spec.description,
        "generated": scenario.is_seeded,
        "windows": spec.workload.windows is not None,
        "estimates": spec.rules.estimates,
        "preemption": spec.rules.preemption,
        "calibration": spec.calibration and spec.calibration.model_dump(mode="json"),
        "assumed": list(spec.assumed),
        "credit": scenario.credit,
        "data_hash": combined_hash(each.data_hash for each in reference),
    } | describe_samples(scenario, seeds)
    assessed = {
        name: _assess(name, trained, reference, len(seeds), spec.rules.tick)
        for name, trained in played.items()
    }
    entries = {}
    for name, own in assessed.items():
        others = [other for other in assessed.values() if other is not own]
        entries[name] = {
            **about,
            "policy": name,
            "policy_sha256": [policy.sha256 for policy in methods[name] if policy.sha256],
            **own.summary(),
            "versus": {other.name: difference(own.cost, other.cost) for other in others},
            "beats": [other.name for other in others if own.beats(other)],
            "training_seeds": _training_seeds(own, methods[name]),
            "metrics": own.measures,
            "teams": _mean_teams([run for runs in own.trained for run in runs]),
            "per_seed": _per_seed(own),
        }
    return entries


def _training_seeds(method: Assessment, policies: list[Policy]) -> dict[str, Any] | None:
    if len(policies) == 1:
        return None
    costs = [estimate.value for estimate in method.estimates]
    return {
        "policies": [policy.name for policy in policies],
        "costs": costs,
        "sd": float(np.std(costs, ddof=1)),
        "passes_gates": [
            not method.nothing_ran and all(gate.passed for gate in gates.values())
            for gates in method.gates_by_training_seed
        ],
    }


def _per_seed(method: Assessment) -> list[dict[str, Any]]:
    """Means over the training seeds."""
    return [
        {
            "seed": base.seed,
            "cost": float(np.mean([cost([run], [base]) for run in runs])),
            "metrics": mean_measures(runs) if len(runs) > 1 else runs[0].measures,
        }
        for base, *runs in zip(method.reference, *method.trained, strict=True)
    ]


def _mean_teams(runs: list[Outcome]) -> dict[str, dict[str, float]]:
    means = np.mean([list(run.teams.values()) for run in runs], axis=0).tolist()
    return {
        team: dict(zip(("owed", "settled", "delivered"), hours, strict=True))
        for team, hours in zip(runs[0].teams, means, strict=True)
    }

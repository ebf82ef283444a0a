"""Policies against fair share, on the same jobs."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpuyard.errors import InputError
from gpuyard.eval.details import Detail, play_in_detail
from gpuyard.eval.recorded import recorded_waits
from gpuyard.eval.simulation import play, versions
from gpuyard.eval.statistics import interval, resampled_costs
from gpuyard.eval.workers import Workers
from gpuyard.metrics import Outcome, cost, cost_parts, failed_gates, mean_measures
from gpuyard.policies import Policy, load_policy
from gpuyard.policies.policy import Baseline
from gpuyard.scenarios import Scenario, ScenarioLike, load_scenario
from gpuyard.sim.tables.records import LOSSES

FORMAT = 1
REFERENCE = "fair-share"


def compare_policies(
    scenarios: Sequence[Scenario],
    policies: dict[str, Policy],
    seeds: Sequence[int],
    workers: Workers,
    *,
    in_detail: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> tuple[dict[str, Any], list[dict[str, Detail]]]:
    """What `results.json` holds, and with `in_detail`, what a report draws of the first seed."""
    everyone = {REFERENCE: load_policy(REFERENCE)} | policies
    done, total = 0, len(everyone) * len(scenarios) * len(seeds)
    results: dict[str, Any] = {"format": FORMAT, "versions": versions(), "seeds": list(seeds)}
    results |= {"results": [], "reference": []}
    details: list[dict[str, Detail]] = []
    for scenario in scenarios:
        runs: dict[str, list[Outcome]] = {name: [] for name in everyone}
        details.append({})
        for name, policy in everyone.items():
            for outcome, detail in _play_seeds(scenario, policy, seeds, workers, in_detail):
                if detail is not None:
                    details[-1][name] = detail
                runs[name].append(outcome)
                done += 1
                if progress is not None:
                    progress(done, total)
        entries = _entries(scenario, runs)
        results["results"] += [entries[name] for name in policies]
        results["reference"].append(entries[REFERENCE] | recorded_waits(scenario, seeds))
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


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _play_seeds(
    scenario: Scenario, policy: Policy, seeds: Sequence[int], workers: Workers, in_detail: bool
) -> Iterator[tuple[Outcome, Detail | None]]:
    """Each seed's outcome. With `in_detail`, the first comes with what the report draws."""
    alike = policy.repeatable and not scenario.is_seeded
    tasks = [(scenario, policy, seed, in_detail and seed == seeds[0]) for seed in seeds]
    for outcome, detail in workers.map_policy(policy, _play, tasks[:1] if alike else tasks):
        yield outcome, detail
    for seed in seeds[1:] if alike else ():
        yield dataclasses.replace(outcome, seed=seed), None


def _play(
    scenario: Scenario, policy: Policy, seed: int, in_detail: bool
) -> tuple[Outcome, Detail | None]:
    return (
        play_in_detail(scenario, policy, seed)
        if in_detail
        else (play(scenario, policy, seed), None)
    )


def _mean_teams(runs: list[Outcome]) -> dict[str, dict[str, float]]:
    means = np.mean([list(run.teams.values()) for run in runs], axis=0).tolist()
    return {
        team: dict(zip(("owed", "settled", "delivered"), hours, strict=True))
        for team, hours in zip(runs[0].teams, means, strict=True)
    }


def load_policies(policies: Any) -> dict[str, Policy]:
    if isinstance(policies, Mapping):
        named = [(name, load_policy(source)) for name, source in policies.items()]
    else:
        named = [(policy.name, policy) for policy in map(load_policy, as_list(policies))]
    players: dict[str, Policy] = {}
    for name, policy in named:
        if name in players:
            raise InputError(f"policies: two are called {name!r}")
        if name == REFERENCE and not (isinstance(policy, Baseline) and policy.name == name):
            raise InputError(f"policies: the name {REFERENCE!r} is the reference's")
        players[name] = policy
    return players


def _entries(scenario: Scenario, runs: dict[str, list[Outcome]]) -> dict[str, dict[str, Any]]:
    reference, rules = runs[REFERENCE], scenario.spec.rules
    samples = {name: resampled_costs(own, reference) for name, own in runs.items()}
    entries = {}
    for name, own in runs.items():
        means, parts = mean_measures(own), cost_parts(own, reference).tolist()
        failed = failed_gates(means, mean_measures(reference), rules.tick)
        entries[name] = {
            "scenario": scenario.name,
            "description": scenario.spec.description,
            "generated": scenario.is_seeded,
            "windows": scenario.spec.workload.windows is not None,
            "estimates": rules.estimates,
            "policy": name,
            "cost": cost(own, reference),
            "cost_interval": interval(samples[name]),
            "cost_parts": {
                k: None if np.isnan(v) else v for k, v in zip(LOSSES, parts, strict=True)
            },
            "versus": {
                other: interval(samples[name] - samples[other]) for other in runs if other != name
            },
            "passes_gates": not failed,
            "failed_gates": failed,
            "metrics": means,
            "teams": _mean_teams(own),
            "per_seed": [
                {"seed": run.seed, "cost": cost([run], [base]), "metrics": run.measures}
                for run, base in zip(own, reference, strict=True)
            ],
        }
    return entries

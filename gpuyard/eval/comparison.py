"""Policies against fair share, on the same jobs."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpuyard.errors import InputError
from gpuyard.eval.report import render_report
from gpuyard.eval.seeds import TEST_SEEDS, parse_seeds
from gpuyard.eval.simulation import play, versions
from gpuyard.eval.statistics import interval, resampled_costs
from gpuyard.eval.workers import Workers, open_workers
from gpuyard.files import as_json, prepare, write_all
from gpuyard.metrics import Outcome, cost, cost_parts, failed_gates, mean_measures
from gpuyard.policies import Policy, PolicyLike, load_policy
from gpuyard.policies.policy import Baseline
from gpuyard.scenarios import Scenario, ScenarioLike, load_scenario
from gpuyard.sim.records import LOSSES

FORMAT = 1
FILES = ("results.json", "report.html")
REFERENCE = "fair-share"


def evaluate(
    scenarios: ScenarioLike | Sequence[ScenarioLike],
    policies: PolicyLike | Sequence[PolicyLike] | Mapping[str, PolicyLike],
    *,
    seeds: str | Sequence[int] = TEST_SEEDS,
    out: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    ray: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """Compare policies, and return what `results.json` holds.

    A dictionary of `policies` gives them names. With `out`, writes `results.json` and
    `report.html` there. `progress` is told the runs that are done, and their total.
    """
    loaded = [load_scenario(scenario) for scenario in as_list(scenarios)]
    players, seeds = _players(policies), parse_seeds(seeds)
    inputs = [path for each in [*loaded, *players.values()] for path in each.inputs]
    if out is not None:
        prepare(Path(out), FILES, inputs)
    everyone = {REFERENCE: load_policy(REFERENCE)} | players
    total = len(everyone) * len(loaded) * len(seeds)
    results: dict[str, Any] = {"format": FORMAT, "versions": versions(), "seeds": list(seeds)}
    results |= {"results": [], "reference": []}
    done = 0
    with open_workers(threads, ray) as workers:
        for scenario in loaded:
            runs: dict[str, list[Outcome]] = {name: [] for name in everyone}
            for name, policy in everyone.items():
                for outcome in play_seeds(scenario, policy, seeds, workers):
                    runs[name].append(outcome)
                    done += 1
                    if progress is not None:
                        progress(done, total)
            entries = _entries(scenario, runs)
            results["results"] += [entries[name] for name in players]
            results["reference"].append(entries[REFERENCE])
    if out is not None:
        contents = (as_json(results), render_report(results))
        write_all(Path(out), dict(zip(FILES, contents, strict=True)), inputs)
    return results


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def play_seeds(
    scenario: Scenario, policy: Policy, seeds: Sequence[int], workers: Workers
) -> Iterator[Outcome]:
    if policy.repeatable and not scenario.is_generated:
        once = play(scenario, policy, seeds[0])
        return (dataclasses.replace(once, seed=seed) for seed in seeds)
    if not policy.compiled:
        return (play(scenario, policy, seed) for seed in seeds)
    return workers.map(play, ((scenario, policy, seed) for seed in seeds))


def _players(policies: Any) -> dict[str, Policy]:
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
            "generated": scenario.is_generated,
            "estimates": rules.estimates,
            "policy": name,
            "cost": cost(own, reference),
            "cost_interval": interval(samples[name]),
            "cost_parts": {k: None if np.isnan(v) else v for k, v in zip(LOSSES, parts, strict=True)},
            "versus": {
                other: interval(samples[name] - samples[other]) for other in runs if other != name
            },
            "passes_gates": not failed,
            "failed_gates": failed,
            "metrics": means,
            "per_seed": [
                {"seed": run.seed, "cost": cost([run], [base]), "metrics": run.measures}
                for run, base in zip(own, reference, strict=True)
            ],
        }
    return entries

"""From result files to each track's standings, by the geometric mean of the costs."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpuyard.errors import InputError
from gpuyard.eval.statistics import (
    Estimate,
    estimate_cost,
    geometric_mean,
    mean_over_training,
)
from gpuyard.eval.verdicts import lead_in_cost
from gpuyard.leaderboard.entries import NOT_STATED, Entry, missed_gates, rerunnable
from gpuyard.leaderboard.scores import rounded
from gpuyard.leaderboard.suite import Suite
from gpuyard.metrics import Gate

FAIR_SHARE = Estimate(1, {})
OPTIONS_OF_ONE_RUN = ("seed", "init")  # may differ between the training seeds of one method


@dataclass(frozen=True)
class Standing:
    """One method on one track. Its figures are means over its `entries`, the training seeds."""

    name: str
    entries: list[Entry]
    score: Estimate
    unseen_score: float | None
    recorded_score: Estimate | None  # on the same logs, as their jobs came
    costs: dict[str, float]  # by scenario, as they were before a failed gate raised them to 1
    misses: dict[str, dict[str, Gate]]  # by scenario and measure, the worst training seed's

    @property
    def is_verifiable(self) -> bool:
        return all(entry.is_verifiable for entry in self.entries)

    @property
    def is_tuned_rival(self) -> bool:
        return self.entries[0].policy.kind == "built-in" and self.name.endswith("-tuned")

    @property
    def order(self) -> tuple[float, int]:
        """Between equal scores, the one that failed gates on fewer scenarios comes first."""
        return rounded(self.score.value), len(self.misses)


def group_methods(entries: Mapping[Path, Entry]) -> dict[str, list[Entry]]:
    """The entries that are ranked together, by the name under which they are shown.

    Sharing a name is not enough: they must also state one recipe and different training seeds.
    Others that share a name are told apart by their files' names.
    """
    recipes: dict[Hashable, list[Path]] = defaultdict(list)
    first_file: dict[Hashable, Path] = {}
    for path, entry in entries.items():
        # A module may load other weights for each training seed. A policy file is all there is.
        same = entry.name, entry.policy.sha256, None if entry.is_verifiable else entry.training.seed
        if (first := first_file.setdefault(same, path)) != path:
            raise InputError(f"{path}: the same policy as {first}, which would count twice")
        recipes[entry.name, _recipe(path, entry)].append(path)
    groups = []
    for paths in recipes.values():
        seeds = {entries[path].training.seed for path in paths} - {None}
        groups += [paths] if len(seeds) == len(paths) else [[path] for path in paths]
    names = [entries[paths[0]].name for paths in groups]
    shared = Counter(names)
    return {
        name if shared[name] == 1 else f"{name} ({paths[0].name})": [entries[p] for p in paths]
        for name, paths in zip(names, groups, strict=True)
    }


def standings(methods: Mapping[str, list[Entry]], suite: Suite, track: str) -> list[Standing]:
    """The methods that entered the track, best first."""
    scenarios, recorded = suite.cases(track), suite.cases(track, recorded=True)
    found = [
        _standing(name, entries, suite, scenarios, recorded)
        for name, entries in methods.items()
        if scenarios[0] in entries[0].results
    ]
    return sorted(found, key=lambda standing: (standing.order, standing.name))


def ranks(methods: Sequence[Standing]) -> dict[str, int]:
    """Of those that can be verified, by score alone. Were ties in the intervals to share a rank,
    an erratic method could not be told from the best, and would share the first."""
    ranked = [method for method in methods if method.is_verifiable]
    return {each.name: 1 + sum(other.order < each.order for other in ranked) for each in ranked}


def compared(score: Estimate, other: Estimate) -> str:
    return {"wins": "better", "loses": "worse", "ties": "tie"}[lead_in_cost(score, other)]


def counted(cost: Estimate, passes_gates: bool) -> Estimate:
    """A failed gate forfeits any gain over fair share, and forgives no loss."""
    return cost if passes_gates or cost.value > 1 else FAIR_SHARE


def _recipe(path: Path, entry: Entry) -> Hashable:
    """All that the training seeds of one method have in common."""
    training, options = entry.training, None
    if training.method == NOT_STATED:
        return path
    if entry.policy.kind == "safetensors":
        with rerunnable(path, entry.policy) as policy:
            options = getattr(policy, "training", {}).get("options")
    if isinstance(options, dict):
        options = {key: value for key, value in options.items() if key not in OPTIONS_OF_ONE_RUN}
    stated = training.method, training.scenarios, json.dumps(options, sort_keys=True)
    return entry.policy.kind, frozenset(entry.results), *stated


def _standing(
    name: str, entries: list[Entry], suite: Suite, scenarios: list[str], recorded: list[str]
) -> Standing:
    costs = np.zeros(len(scenarios))
    scores, unseen_scores = [], []
    misses: dict[str, dict[str, Gate]] = defaultdict(dict)
    for entry in entries:
        own = {}
        for at, scenario in enumerate(scenarios):
            case, runs = suite.scenarios[scenario], entry.results[scenario].per_seed
            cost = estimate_cost([run.outcome() for run in runs], case.reference(case.seeds))
            missed = missed_gates(suite, scenario, runs)
            own[scenario] = counted(cost, not missed)
            costs[at] += cost.value / len(entries)
            for key, gate in missed.items():
                worst = misses[scenario].get(key, gate)
                misses[scenario][key] = max(worst, gate, key=lambda each: each.excess)
        scores.append(geometric_mean(list(own.values())))
        if unseen := [own[each] for each in scenarios if suite.scenarios[each].unseen]:
            unseen_scores.append(geometric_mean(unseen).value)
    return Standing(
        name,
        entries,
        mean_over_training(scores, name),
        float(np.mean(unseen_scores)) if unseen_scores else None,
        _standing(name, entries, suite, recorded, []).score if recorded else None,
        dict(zip(scenarios, costs.tolist(), strict=True)),
        dict(misses),
    )

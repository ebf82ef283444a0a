"""Methods compared across scenarios: interquartile means, paired intervals, and ranks with ties.

The bootstrap is stratified by scenario, after Agarwal et al. (NeurIPS 2021). Each resample draws
test seeds, the same ones for every method, and each method's training seeds.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuyard.eval.statistics import RESAMPLES, interval, resampled_costs
from gpuyard.leaderboard.entries import Entry
from gpuyard.leaderboard.suite import Suite
from gpuyard.metrics import cost


@dataclass(frozen=True)
class Method:
    """Arrays run over (training seeds, scenarios), and then over test seeds."""

    name: str
    entries: list[Entry]
    costs: np.ndarray
    by_seed: np.ndarray
    samples: np.ndarray  # the interquartile mean on each resample

    @property
    def score(self) -> float:
        return float(interquartile_mean(self.costs.ravel()))

    @property
    def failed_gates(self) -> dict[str, list[str]]:
        """By scenario. One training seed that fails a gate is enough."""
        failed = {
            name: sorted(
                {gate for entry in self.entries for gate in entry.results[name].failed_gates}
            )
            for name in self.entries[0].results
        }
        return {name: gates for name, gates in failed.items() if gates}


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """The mean of the middle half along the first axis. A value on its edge counts in part."""
    edges = np.clip(np.linspace(0, 1, len(values) + 1), 0.25, 0.75)
    return 2 * np.diff(edges) @ np.sort(values, axis=0)


def summarise(entries: Sequence[Entry], suite: Suite) -> list[Method]:
    """The methods, lowest interquartile mean first."""
    names = dict.fromkeys(entry.name for entry in entries)
    methods = [_method(name, [e for e in entries if e.name == name], suite) for name in names]
    return sorted(methods, key=lambda method: (method.score, method.name))


def difference(method: Method, other: Method) -> list[float]:
    return interval(method.samples - other.samples)


def probability_of_improvement(method: Method, other: Method) -> float:
    """The chance of a lower cost on the same jobs, in a random scenario. Ties count half."""
    gaps = other.by_seed[None] - method.by_seed[:, None]
    return float((np.sign(gaps).mean() + 1) / 2)


def ranks(methods: Sequence[Method]) -> dict[str, int]:
    """Of the methods that pass every gate: one more than the number that are clearly better."""
    passing = [method for method in methods if not method.failed_gates]
    return {
        method.name: 1 + sum(difference(other, method)[1] < 0 for other in passing)
        for method in passing
    }


def _method(name: str, entries: list[Entry], suite: Suite) -> Method:
    costs, by_seed, samples = [], [], []
    for entry in entries:
        for stratum, (scenario, case) in enumerate(suite.scenarios.items()):
            runs = [score.outcome() for score in entry.results[scenario].per_seed]
            reference = [score.outcome() for score in case.fair_share]
            costs.append(cost(runs, reference))
            by_seed.append([cost([a], [b]) for a, b in zip(runs, reference, strict=True)])
            samples.append(resampled_costs(runs, reference, stratum))
    shape = len(entries), len(suite.scenarios)
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    trained = rng.integers(len(entries), size=(len(entries), 1, RESAMPLES))
    drawn = np.take_along_axis(np.reshape(samples, (*shape, RESAMPLES)), trained, axis=0)
    means = interquartile_mean(drawn.reshape(-1, RESAMPLES))
    return Method(name, entries, np.reshape(costs, shape), np.reshape(by_seed, (*shape, -1)), means)

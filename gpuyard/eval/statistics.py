"""95% intervals for costs, from a jackknife over seeds that keeps every policy on the same jobs.

docs/metrics.md explains the method, and benchmarks/coverage.py measures how often it covers.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gpuyard.metrics import Outcome
from gpuyard.metrics.cost import WEIGHTS, loss_tables, mean_part, parts_of_sums
from gpuyard.scenarios.sampling import MIN_SAMPLES

# A few bad weeks make up most of a loss, so a sample usually looks calmer than the workload is.
# Student's usual 0.975 then covers about 90% of the time, and it takes this quantile to reach 95%.
WORKLOAD_QUANTILE = 0.995
TRAINING_QUANTILE = 0.975
WIDEST = 20  # on the log scale; two samples can give a margin that would overflow


@dataclass(frozen=True)
class Estimate:
    """A cost, and how much each sample adds to the margin of error of its logarithm.

    The margin is the root of the sum of the squared `errors`. They are keyed by their sample, such
    as a seed, so the luck that two policies had on the same jobs cancels when they are compared.
    """

    value: float
    errors: dict[Hashable, float]

    @property
    def margin(self) -> float:
        return math.hypot(*self.errors.values())

    @property
    def interval(self) -> tuple[float, float]:
        factor = math.exp(min(self.margin, WIDEST))
        return float(f"{self.value / factor:.12g}"), float(f"{self.value * factor:.12g}")


def estimate_cost(
    runs: Sequence[Outcome], reference: Sequence[Outcome], weights: np.ndarray = WEIGHTS
) -> Estimate:
    """The cost of `runs` against `reference` on the same seeds. One seed shows no error."""
    tables = loss_tables(runs, reference)
    value = float(mean_part(parts_of_sums(*(table.sum(axis=0) for table in tables)), weights))
    if (count := len(runs)) == 1:
        return Estimate(value, {})
    without_each = parts_of_sums(*(table.sum(axis=0) - table for table in tables))
    logs = np.log(mean_part(without_each, weights))
    scale = _student(count, WORKLOAD_QUANTILE) * math.sqrt((count - 1) / count)
    errors = (scale * (logs.mean() - logs)).tolist()
    return Estimate(value, {run.seed: error for run, error in zip(runs, errors, strict=True)})


def mean_over_training(estimates: Sequence[Estimate], method: str) -> Estimate:
    """The mean of a method's training seeds. Their spread adds to its margin."""
    values, count = np.array([each.value for each in estimates]), len(estimates)
    errors = _weighted_errors(zip(values / values.sum(), estimates, strict=True))
    if count > 1:
        standard_error = values.std(ddof=1) / values.mean() / math.sqrt(count)
        errors["training", method] = _student(count, TRAINING_QUANTILE) * standard_error
    return Estimate(float(values.mean()), errors)


def geometric_mean(estimates: Sequence[Estimate]) -> Estimate:
    """Over scenarios. Those that share a seed are not taken to be independent."""
    value = math.exp(np.log([each.value for each in estimates]).mean())
    return Estimate(value, _weighted_errors((1 / len(estimates), each) for each in estimates))


def ratio(first: Estimate, second: Estimate) -> Estimate:
    """`first` against `second`. It costs clearly less if the whole interval is below 1."""
    return Estimate(first.value / second.value, _weighted_errors([(1, first), (-1, second)]))


def difference(first: Estimate, second: Estimate) -> tuple[float, float]:
    """The interval of `first` less `second`: that of their ratio less 1, times the better known
    one's own. It therefore includes 0 exactly when the ratio's includes 1.
    """
    if first.margin < second.margin:
        low, high = difference(second, first)
        return 0 - high, 0 - low
    corners = np.outer(second.interval, np.subtract(ratio(first, second).interval, 1)).round(9)
    return float(corners.min()), float(corners.max())


def mean_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """For a raw measure, or its paired differences, over seeds. None if they are too few."""
    if (count := len(values)) < MIN_SAMPLES:
        return None
    margin = _student(count, WORKLOAD_QUANTILE) * np.std(values, ddof=1) / math.sqrt(count)
    return float(np.mean(values) - margin), float(np.mean(values) + margin)


def _weighted_errors(terms: Iterable[tuple[float, Estimate]]) -> dict[Hashable, float]:
    errors: dict[Hashable, float] = defaultdict(float)
    for weight, estimate in terms:
        for key, error in estimate.errors.items():
            errors[key] += weight * error
    return dict(errors)


@functools.cache
def _student(samples: int, quantile: float) -> float:
    from scipy.special import stdtrit  # slow to import, and a single run needs no interval

    return float(stdtrit(samples - 1, quantile))

"""Intervals for costs, by a bootstrap over seeds that keeps every policy on the same jobs."""

from collections.abc import Sequence

import numpy as np

from gpuyard.metrics import Outcome
from gpuyard.metrics.cost import loss_tables, parts_of_sums

RESAMPLES = 4000


def resampled_costs(
    runs: Sequence[Outcome], reference: Sequence[Outcome], stratum: int = 0
) -> np.ndarray:
    """The cost on each resample. They are the same for every policy, so differences are paired."""
    count = len(runs)
    draws = np.random.default_rng(stratum).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.nanmean(parts_of_sums(*(draws @ t for t in loss_tables(runs, reference))), axis=1)


def interval(samples: np.ndarray) -> list[float]:
    """The middle 95%."""
    return np.percentile(samples, [2.5, 97.5]).round(12).tolist()

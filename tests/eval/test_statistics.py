"""Intervals, on losses whose true cost is known."""

import numpy as np
import pytest
from scipy import stats

from gpuyard.eval.statistics import (
    Estimate,
    difference,
    estimate_cost,
    geometric_mean,
    mean_interval,
    mean_over_training,
)
from gpuyard.metrics import Outcome


def outcomes(losses):
    return [
        Outcome(seed, {}, np.resize(row, 7), np.full(7, 1e-9)) for seed, row in enumerate(losses)
    ]


def test_the_interval_is_paired_so_shared_noise_cancels():
    """Losses vary a hundredfold by seed, but the policy always has half of fair share's."""
    scales = np.logspace(0, 2, 20)
    estimate = estimate_cost(outcomes(scales / 2), outcomes(scales))
    assert estimate.interval == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("seeds", [5, 10, 20])
def test_intervals_cover_the_true_cost_when_a_few_bad_seeds_dominate(seeds):
    rng, held = np.random.default_rng(seeds), []
    for _ in range(500):
        week = rng.lognormal(0, 1, (seeds, 1))
        ours, theirs = week * rng.lognormal(0, 0.6, (2, seeds, 5))
        low, high = estimate_cost(outcomes(0.7 * ours), outcomes(theirs)).interval
        held.append(low <= 0.7 <= high)
    assert 0.93 <= np.mean(held) < 0.995


def test_a_difference_cancels_the_luck_that_two_policies_share():
    losses, reference = np.array([1, 2, 1, 3, 1, 2]), outcomes(np.full(6, 2))
    first, second = (estimate_cost(outcomes(scale * losses), reference) for scale in (1, 1.05))
    assert difference(first, first)[0] <= 0 <= difference(first, first)[1]
    assert first.interval[1] > second.interval[0]
    assert difference(first, second)[1] < 0
    assert difference(first, Estimate(1, {})) == pytest.approx(np.subtract(first.interval, 1))


def test_training_seeds_add_students_margin_for_their_mean():
    costs = [0.6, 0.7, 0.8]
    method = mean_over_training([Estimate(cost, {}) for cost in costs], "mine")
    high = stats.t.interval(0.95, 2, 0.7, stats.sem(costs))[1]
    assert (method.value, method.margin) == pytest.approx((0.7, high / 0.7 - 1))


def test_scenarios_average_their_errors_away_only_where_their_seeds_differ():
    same = geometric_mean([Estimate(0.25, {0: 0.2}), Estimate(1, {0: 0.2})])
    apart = geometric_mean([Estimate(0.25, {0: 0.2}), Estimate(1, {1: 0.2})])
    assert (same.value, same.margin, apart.margin) == pytest.approx((0.5, 0.2, 0.2 / 2**0.5))


def test_two_wild_seeds_give_a_finite_interval():
    assert np.isfinite(estimate_cost(outcomes([1e9, 0]), outcomes([0, 1e9])).interval).all()


def test_a_measure_has_no_interval_from_too_few_values():
    assert mean_interval([1, 2, 3, 4]) is None
    low, high = mean_interval([1, 2, 3, 4, 5])
    assert (low + high) / 2 == pytest.approx(3) and low < 1

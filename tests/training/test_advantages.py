"""Advantages, on cases whose answer is known."""

import numpy as np
import pytest

from gpuyard.metrics import Objective
from gpuyard.training.learners.advantages import Fork, estimate_advantages, gae
from gpuyard.training.learners.experience import Spreads
from gpuyard.training.rollouts.heads import BACKLOG, CREDIT, DISCOUNT, HEADS, WASTE, head_prices

FOR_EVER = np.array([1e9])


def fork(hours, costs, values=None):
    costs = np.array(costs, float).reshape(len(hours), -1)
    values = 0 * costs if values is None else np.array(values, float).reshape(costs.shape)
    return Fork(np.array(hours, float), costs, values)


def advantages(*forks, discount=FOR_EVER, credit=FOR_EVER):
    found = estimate_advantages(forks, discount, credit)[0]
    return [each.round(6).tolist() for each in found]


def test_rewards_are_discounted_by_time_and_bootstrap_from_the_last_state():
    """No time passes in the first step, and one half-life in the second."""
    rewards, values = np.array([[1.0], [2.0]]), np.array([[0.0], [0.0], [8.0]])
    found = gae(rewards, values, np.array([0, np.log(2)]), np.ones(1), np.ones(1))
    np.testing.assert_allclose(found, np.array([[1 + 4], [4]]) + 2 * 0.5 / np.log(2))


def test_a_fork_alone_has_its_return_less_its_value():
    assert advantages(fork([0, 1, 2], [0, 3, 7], [-5, -5, -1])) == [[-3, 0]]


def test_a_perfect_critic_leaves_no_advantage_and_is_its_own_target():
    own = fork([0, 1, 5], [0, 3, 7], [-9, -6, -2])
    found, returns = estimate_advantages([own], FOR_EVER, np.ones(1))
    np.testing.assert_allclose(found[0], 0, atol=1e-6)
    np.testing.assert_allclose(returns[0], own.values[:-1], atol=1e-6)


def test_what_all_forks_suffer_is_nobodys_fault():
    shock = np.array([0, 50, 50, 90])
    careful, careless = (fork(range(4), shock + own) for own in ([0, 0, 0, 0], [0, 0, 1, 1]))
    assert advantages(careful, careless) == [[1, 1, 0], [-1, -1, 0]]


def test_forks_that_decide_at_different_times_have_a_whole_baseline_to_the_end():
    """Both pay 2 an hour. One makes its last decision early, and the other many more after it."""
    early, late = [0, 1, 10], [0, 2, 5, 9, 9.5, 10]
    found = advantages(*(fork(hours, 2 * np.array(hours)) for hours in (early, late)))
    assert found == [[0, 0], [0] * 5]


def test_each_head_has_its_own_horizon():
    """The cost comes at once, ten hours on. Only the second head looks that far."""
    own = fork([0, 10, 10], [[0, 0], [0, 0], [100, 1]])
    horizons = np.array([0.1, 1e9])
    assert advantages(own, discount=horizons, credit=horizons) == [[-1, -101]]


def test_putting_off_a_large_start_does_not_seem_to_save_its_waste():
    """Every hour brings 8 GPUs, whose start wastes 1 GPU-hour, and that is all of the waste. One
    fork starts them now, and the other in two hours."""
    prices = head_prices(Objective().prices(np.ones(7)), large_arrivals=8)

    def starting_at(step):
        losses = np.zeros((4, len(HEADS)))
        losses[step + 1 :, WASTE], losses[: step + 1, BACKLOG] = 1, 8
        return losses * prices

    def gain_from_waiting(heads):
        forks = [fork([0, 1e-6, 2, 2], starting_at(step) * heads) for step in (2, 0)]
        return advantages(*forks, discount=24 * DISCOUNT, credit=4 * CREDIT)[0][0]

    assert gain_from_waiting(np.arange(len(HEADS)) == WASTE) == pytest.approx(0.2, abs=0.01)
    assert gain_from_waiting(1) == 0


def test_an_objective_without_large_jobs_waits_is_not_shaped():
    for objective in ("jct", "waste=1"):
        assert not head_prices(Objective.of(objective).prices(np.ones(7)), 8)[7:].any()


def test_a_bad_day_counts_for_more_than_the_calm_ones_before_it():
    spreads, calm = Spreads(2), np.array([-1.0, 1.0])
    for _ in range(200):
        assert spreads.normalised(0, calm) == pytest.approx(calm)
    assert spreads.normalised(0, 5 * calm)[1] > 4
    assert spreads.normalised(1, 5 * calm) == pytest.approx(calm)

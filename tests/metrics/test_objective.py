"""The one idea of what is good."""

import numpy as np
import pytest

from gpuyard.metrics import Objective, Outcome, Standing, cost

FAIR = {"owed_delivered": 1, "occupancy": 1, "work_done": 100, "worst_team": 1}
FAIR |= {"wait_p90": 100, "wait_max": 100}


def outcome(*losses, floors=(1, 1, 1, 1, 1), **measures):
    return Outcome(
        0, FAIR | measures, np.array([*losses, 7, 7], float), np.array([*floors, 1, 1], float)
    )


REFERENCE = [outcome(9, 9, 9, 9, 9)]


def test_with_no_weights_it_is_the_leaderboards_cost():
    runs = [outcome(4, 9, 19, 9, 9)]
    assert Objective().standing(runs, REFERENCE, 0) == Standing(0, cost(runs, REFERENCE))
    assert cost(runs, REFERENCE) == pytest.approx(5.5 / 5)


def test_weights_change_the_cost_and_the_prices_alike_and_fair_share_costs_one():
    objective, runs = Objective({"owed": 3, "waste": 0}), [outcome(4, 99, 19, 9, 9)]
    assert objective.standing(runs, REFERENCE, 0).cost == pytest.approx((1.5 + 2 + 1 + 1) / 6)
    assert objective.standing(REFERENCE, REFERENCE, 0).cost == 1
    prices = objective.prices(np.full(7, 10.0))
    alone = objective.standing_of_episode(runs[0], REFERENCE[0], prices, 0)
    assert prices @ (runs[0].losses + 1) == pytest.approx(5.5 / 6) == alone.cost


def test_a_class_with_no_jobs_is_left_out():
    reference = [outcome(9, 9, 0, 9, 9, floors=(1, 1, 0, 1, 1))]
    assert Objective().standing([outcome(4, 4, 0, 4, 4)], reference, 0).cost == 0.5


def test_the_best_is_the_cheapest_that_passes_or_else_the_nearest_miss():
    def standing(loss, wait_max):
        return Objective().standing([outcome(*[loss] * 5, wait_max=wait_max)], REFERENCE, 0)

    best_first = [standing(4, 200), standing(30, 100), standing(9, 201), standing(1, 900)]
    assert sorted([best_first[at] for at in (3, 1, 2, 0)]) == best_first
    assert [each.failed_gates for each in best_first] == [(), (), ("wait_max",), ("wait_max",)]


def test_scenarios_are_averaged_as_on_the_leaderboard():
    overall = Standing.over([Standing(0, 0.5), Standing(0.25, 2, ("wait_max",))])
    assert (overall.miss, overall.cost, overall.failed_gates) == (
        0.25,
        pytest.approx(1),
        ("wait_max",),
    )

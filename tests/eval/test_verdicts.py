"""When a winner is named, on made-up runs."""

import numpy as np
import pytest

from gpuyard.eval.assessment import Assessment
from gpuyard.metrics import Objective, Outcome
from gpuyard.sim.accounting.losses import LOSSES

BUSY = {
    "demand_ratio": 2,
    "rejected": 0,
    "owed_delivered": 1,
    "occupancy": 0.9,
    "work_done": 100,
    "worst_team": 1,
    "wait_p90": 10,
    "wait_max": 10,
}


def runs(cost, **measures):
    losses = np.resize(cost, 6)[:, None] * np.ones(len(LOSSES))
    return [Outcome(n, BUSY | measures, row, 0 * row + 1e-9) for n, row in enumerate(losses)]


def assessed(ours, theirs=None, shaken=(), **more):
    theirs = theirs or runs(1)
    copies = [Assessment([runs(cost)], theirs, 300) for cost in shaken]
    return Assessment([ours], theirs, 300, shaken=copies, **more)


@pytest.mark.parametrize(
    ("ours", "theirs", "shaken", "verdict", "reasons"),
    [
        (runs(0.9), runs(1), [], "wins", []),
        (runs(1.1), runs(1), [], "loses", []),
        (runs([0.5, 1.3]), runs(1), [], "ties", []),
        (runs(0.999), runs(1), [], "ties", []),
        (runs(0.9), runs(1), [0.85, 0.92], "wins", []),
        (runs(0.9), runs(1), [0.85, 0.96], "ties", []),
        (runs(1.1), runs(1), [0.95], "ties", []),
        (runs(0.5, work_done=97), runs(1), [], "fails_gates", []),
        (runs(0.5, gang_work_done=4.9), runs(1, gang_work_done=10), [], "fails_gates", []),
        (runs(0.5, gang_work_done=5), runs(1, gang_work_done=10), [], "wins", []),
        (runs(0.5, large_wait_p90=4601), runs(1, large_wait_p90=800), [], "fails_gates", []),
        (runs(0.5, large_wait_p90=4600), runs(1, large_wait_p90=800), [], "wins", []),
        (runs(0.5, rejected=1), runs(1), [], "harms", []),
        (runs(0.5, occupancy=0.5), runs(1, occupancy=0.5), [], "no_winner", ["idle"]),
        (runs(0.5, occupancy=0.5), runs(1, occupancy=0.5, wait_p90=3600), [], "wins", []),
        (runs(0.5)[:4], runs(1)[:4], [], "no_winner", ["few_samples"]),
    ],
)
def test_the_verdict_and_its_reasons(ours, theirs, shaken, verdict, reasons):
    judged = assessed(ours, theirs, shaken).judgement()
    assert (judged.verdict, judged.no_winner) == (verdict, reasons)


def test_one_policy_beats_another_only_by_more_than_shaking_moves_their_difference():
    def lead(ours, theirs):
        first, second = (assessed(runs(cost), shaken=[shaken]) for cost, shaken in (ours, theirs))
        return first.verdict(other=second)

    assert lead((0.7, 0.9), (0.8, 1.0)) == "wins"
    assert lead((0.7, 0.9), (0.8, 0.8)) == "ties"
    assert lead((0.8, 1.0), (0.7, 0.9)) == "loses"


def test_the_gates_are_shown_but_do_not_bind_another_objective():
    judged = assessed(runs(0.5, work_done=50), objective=Objective.of("jct")).judgement()
    assert (judged.verdict, judged.failed_gates, [*judged.cost_parts]) == (
        "wins",
        ["work_done"],
        ["jct"],
    )


def test_a_measure_is_judged_by_its_paired_interval_and_in_its_own_direction():
    ours, theirs = runs(1, occupancy=0.95), runs(1)
    for run, other, wait in zip(ours, theirs, (10, 99, 500, 20, 7, 3000), strict=True):
        other.measures.update(wait_p50=wait, wait_mean=wait)
        run.measures.update(wait_p50=wait - 5, wait_mean=wait / 2)
    both = assessed(ours, theirs)
    assert both.judgement().differences["wait_p50"] == (-5, -5)
    assert [*map(both.verdict, ("wait_p50", "wait_mean", "occupancy"))] == ["wins", "ties", "wins"]

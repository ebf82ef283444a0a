"""When a winner is named, on made-up runs."""

import numpy as np
import pytest

from gpuyard.eval.verdicts import Assessment, assess
from gpuyard.metrics import Outcome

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
    losses = np.resize(cost, 6)[:, None] * np.ones(5)
    return [Outcome(n, BUSY | measures, row, np.full(5, 1e-9)) for n, row in enumerate(losses)]


@pytest.mark.parametrize(
    ("ours", "theirs", "shaken", "verdict", "reasons"),
    [
        (runs(0.9), runs(1), [], "wins", []),
        (runs(1.1), runs(1), [], "loses", []),
        (runs([0.5, 1.3]), runs(1), [], "ties", []),
        (runs(0.9), runs(1), [0.85, 0.92], "wins", []),
        (runs(0.9), runs(1), [0.85, 0.96], "no_winner", ["within_shaken_spread"]),
        (runs(1.1), runs(1), [0.95], "no_winner", ["within_shaken_spread"]),
        (runs(0.5, work_done=97), runs(1), [], "fails_gates", []),
        (runs(0.5, rejected=1), runs(1), [], "no_winner", ["more_rejected"]),
        (runs(0.5, occupancy=0.5), runs(1, occupancy=0.5), [], "no_winner", ["idle"]),
        (runs(0.5, occupancy=0.5), runs(1, occupancy=0.5, wait_p90=3600), [], "wins", []),
        (runs(0.5)[:4], runs(1)[:4], [], "no_winner", ["few_samples"]),
    ],
)
def test_the_verdict_and_its_reasons(ours, theirs, shaken, verdict, reasons):
    summary = assess(ours, theirs, 300, shaken)
    assert (summary["verdict"], summary["no_winner"]) == (verdict, reasons)


def test_one_policy_beats_another_only_by_more_than_shaking_moves_their_difference():
    def method(cost, *shaken):
        return Assessment(str(cost), [runs(cost)], runs(1), 300, shaken)

    assert method(0.7, 0.9).beats(method(0.8, 1.0))
    assert not method(0.7, 0.9).beats(method(0.8, 0.8))
    assert not method(0.8, 1.0).beats(method(0.7, 0.9))

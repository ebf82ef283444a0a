"""Measures, cost and gates against values worked out by hand."""

import numpy as np
import pytest

import gpuyard
from gpuyard.metrics import Outcome, cost, cost_parts, failed_gates, gates
from gpuyard.metrics.teams import team_measures
from gpuyard.sim.run import Run
from tests.building import HOUR, funded, run, scenario, unallocated


def test_the_measures_of_a_small_run():
    """Team a runs for 2 h while b, owed half the host, waits; then b runs for 1 h on half."""
    jobs = [funded(8, "2h", team="a"), funded(4, "1h", team="b", kind="debug")]
    measures = run([*jobs, unallocated(2, "1h", team="a")], "fifo").metrics
    expected = {
        "owed_delivered": (8 + 4) / (8 + 12),
        "worst_team": 4 / 12,
        "teams_at_95": 0.5,
        "demand_ratio": (16 + 12 + 6) / 24,
        "occupancy": 22 / 24,
        "unallocated_share": 2 / 22,
        "work_done": 20,
        "debug_wait_p90": 2 * HOUR,
        "wait_p50": HOUR,
        "wait_max": 2 * HOUR,
        "large_wait_p90": None,
        "bounded_slowdown": (1 + 3 + 3) / 3,
        "loss_owed": 8,
        "loss_waste": 2,
        "loss_debug_queue": 2,
        "loss_small_queue": 0,
    }
    assert {key: measures[key] for key in expected} == pytest.approx(expected)


def test_a_good_week_does_not_make_up_for_a_bad_one():
    jobs = [funded(8, "7d", team="a"), funded(8, "7d", team="b")]
    assert run(jobs, "fifo").metrics["worst_team"] == 0.5


def test_a_job_that_never_starts_counts_with_its_wait_so_far():
    measures = run([funded(8), funded(8, submit="2h")], "fifo", warmup="1h", horizon="5h").metrics
    assert measures["wait_p50"] == measures["wait_max"] == 3 * HOUR


def test_a_warm_up_that_outlasts_the_jobs_is_an_error():
    with pytest.raises(gpuyard.InputError, match="leaves nothing to measure"):
        gpuyard.simulate(scenario([funded(1, "1h")], warmup="2h"))


def test_cost_sums_over_seeds_first_and_leaves_out_an_empty_class():
    def outcomes(*rows):
        return [
            Outcome(0, {}, np.array([*row, 3, 3]), np.array([1, 1, 0, 1, 1, 1, 1])) for row in rows
        ]

    reference = outcomes([0, 9, 0, 1, 4], [0, 9, 0, 5, 4])
    ours = outcomes([2, 4, 0, 1, 0], [0, 4, 0, 5, 0])
    np.testing.assert_allclose(cost_parts(ours, reference), [2, 0.5, np.nan, 1, 0.2, 1, 1])
    assert cost(ours, reference) == pytest.approx(3.7 / 4)
    assert cost(reference, reference) == 1


def test_the_floors_are_a_thousandth_of_capacity_or_ten_seconds_a_job():
    """The floor of the debug class is 10 s, so an hour's wait makes its part 361."""
    jobs = [funded(8, "1h"), funded(8, "1h", kind="debug", priority=1)]
    (entry,) = gpuyard.evaluate(scenario(jobs), "fifo", seeds="0")["results"]
    assert entry["cost_parts"]["debug_queue"] == pytest.approx(361)
    assert entry["cost_parts"]["large_queue"] == pytest.approx(0.016 / 8.016)
    assert entry["cost_parts"]["small_queue"] is None


REFERENCE = {
    "owed_delivered": 0.98,
    "occupancy": 0.9,
    "work_done": 1000,
    "worst_team": 0.9,
    "wait_p90": 400,
    "wait_max": 1000,
}


@pytest.mark.parametrize(
    ("key", "limit", "past"),
    [
        ("owed_delivered", 0.96, 0.959),
        ("occupancy", 0.88, 0.879),
        ("work_done", 980, 979),
        ("worst_team", 0.85, 0.849),
        ("wait_p90", 800, 801),
        ("wait_max", 2300, 2301),
    ],
)
def test_each_gate_passes_at_its_limit_and_fails_past_it(key, limit, past):
    assert failed_gates(REFERENCE | {key: limit}, REFERENCE, 300) == []
    assert failed_gates(REFERENCE | {key: past}, REFERENCE, 300) == [key]
    assert failed_gates(REFERENCE | {key: None}, REFERENCE, 300) == []


def test_a_gate_gives_its_limit_and_how_far_past_it_the_policy_is():
    found = gates(REFERENCE | {"wait_p90": 1000, "work_done": 900}, REFERENCE, 300)
    assert {key: (gate.limit, gate.miss) for key, gate in found.items() if not gate.passed} == {
        "work_done": (980, 80),
        "wait_p90": (800, 200),
    }
    assert (found["wait_max"].limit, found["wait_max"].miss) == (2300, 0)


def test_a_wait_cut_short_by_giving_up_is_counted_for_its_kind_of_job_and_its_team():
    jobs = [
        funded(8, "5h", team="a"),
        funded(8, "1h", team="b", patience="1h"),
        funded(1, "1h", team="b"),
        unallocated(1, "1h", team="b", patience="2h"),
        funded(9, "1h", team="c"),
    ]
    measures = run(jobs, "fifo").metrics
    assert (measures["gave_up"], measures["wait_p50"]) == (1, HOUR)
    shares = {key.removeprefix("gave_up_share"): v for key, v in measures.items() if "p_sh" in key}
    assert {kind: share for kind, share in shares.items() if share is not None} == {
        "": 1 / 3,
        "_unallocated": 1,
        "_gpus_1": 0,
        "_gpus_8": 0.5,
    }
    played = Run.start(gpuyard.load_scenario(scenario(jobs)), 0)
    gpuyard.load_policy("fifo").play(played)
    teams = team_measures(played).select("team", "jobs", "gave_up", "rejected")
    assert teams.rows() == [("a", 1, 0, 0), ("b", 3, 1, 0), ("c", 0, 0, 1)]

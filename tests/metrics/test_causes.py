"""The time that funded jobs queue, by size and by cause."""

import pytest

import gpuyard
from gpuyard.eval.playing import Task
from gpuyard.metrics.measures import SIZES, hours_by_cause, measure
from gpuyard.sim.tables.records import CAUSES
from tests.building import funded, generated, scenario


def played(described, policy="fair-share"):
    run = Task(gpuyard.load_scenario(described), 0, id, counts_causes=True).start()
    gpuyard.load_policy(policy).play(run)
    return run


LATE = {"submit": "1h", "team": "b"}


@pytest.mark.parametrize(
    ("jobs", "more", "policy", "expected"),
    [
        (
            [funded(8, "9h", team="a", min_runtime="3h"), funded(8, "1h", **LATE)],
            {"horizon": "3h"},
            "fair-share",
            {("8", "protected"): 2},
        ),
        (
            [funded(8, "3h", team="b", min_runtime=1), funded(8, "1h", **LATE)],
            {},
            "fair-share",
            {("8", "within_share"): 2},
        ),
        (
            [*[funded(5, "3h", team="b")] * 2, funded(6, "1h", **LATE)],
            {"hosts": 2},
            "fair-share",
            {("2_7", "scattered"): 2},
        ),
        (
            [funded(8, "3h", team="b"), funded(16, "1h", **LATE), funded(1, "1h", **LATE)],
            {"hosts": 2, "horizon": "3h"},
            "fair-share",
            {("9_16", "within_share"): 2, ("1", "held"): 2},
        ),
        (
            [funded(8, "3h", team="b"), funded(16, "1h", **LATE), funded(1, "1h", **LATE)],
            {"hosts": 2, "horizon": "3h"},
            "fifo",
            {("9_16", "within_share"): 2, ("1", "passed_over"): 2},
        ),
    ],
)
def test_each_cause(jobs, more, policy, expected):
    hours = hours_by_cause(played(scenario(jobs, **more), policy))
    found = {
        (size, cause): x
        for size, row in zip(SIZES, hours, strict=True)
        for cause, x in zip(CAUSES, row, strict=True)
        if x
    }
    assert found == expected


@pytest.mark.parametrize("policy", ["fair-share", "slurm", "pretrained"])
def test_counting_changes_no_schedule_and_misses_no_hour(policy):
    described = generated(rules={}, workload={"generate": {"debug_per_gpu_day": 0}})
    run = played(described, policy)
    measures, hours = measure(run), hours_by_cause(run)
    assert measures == gpuyard.simulate(described, policy)
    small = measures["loss_small_queue"]
    assert hours[:2].sum() == pytest.approx(small) and small > 0

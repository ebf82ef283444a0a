"""Reading the cluster's size from small recorded schedules. The cluster has 8 GPUs."""

import polars as pl
import pytest

from gpuyard.calibration.capacity import capacity_periods
from gpuyard.calibration.schedule import recorded_schedule
from tests.building import HOUR


def periods(jobs, reading, usual=8):
    """Jobs are (submit, wait, duration, GPUs), and times are in hours."""
    table = pl.DataFrame(jobs, ["submit", "recorded_wait", "duration", "gpus"], orient="row")
    schedule = recorded_schedule(table.with_columns(pl.exclude("gpus") * HOUR))
    found = capacity_periods(schedule, 8, usual, reading, 48 * HOUR)
    return [(p.at / HOUR, p.until / HOUR, p.fraction) for p in found]


def test_jobs_that_wait_on_an_empty_cluster_show_a_stoppage():
    jobs = [(0, 0, 1, 8), (2, 8, 1, 1), (3, 7, 1, 1)]
    assert periods(jobs, "stoppages") == [(2, 10, 0)]
    assert periods(jobs, "stoppages", usual=6) == [(0, 2, 0.75), (2, 10, 0), (10, 48, 0.75)]
    assert periods(jobs, "constant") == []


@pytest.mark.parametrize(
    "jobs",
    [
        pytest.param([(0, 0, 1, 8), (2, 8, 1, 1)], id="one held job"),
        pytest.param([(0, 0, 10, 8), (2, 8, 1, 1), (3, 7, 1, 1)], id="a full cluster"),
        pytest.param([(0, 0, 10, 1), (2, 8, 1, 8), (3, 8, 1, 1)], id="room for a large job"),
    ],
)
def test_other_long_waits_do_not(jobs):
    assert periods(jobs, "stoppages") == []


def test_a_days_peak_is_its_size_only_if_jobs_were_waiting():
    assert periods([(0, 0, 20, 4), (0, 20, 1, 4), (30, 0, 5, 2)], "daily") == [(0, 24, 0.5)]

"""Warnings about how far today's side can be trusted."""

import gpuyard
from tests.building import HOUR, funded
from tests.what_if.cases import batch_cluster


def test_it_warns_where_resampling_moves_jobs_into_an_outage_that_they_had_avoided():
    jobs = [funded(1, "1h", submit=n * HOUR) for n in [*range(168), *range(504, 672)]]
    today = batch_cluster(jobs, capacity=[{"at": "8d", "until": "20d", "fraction": 0}])
    for changes, is_moved in (({}, True), ({"capacity": []}, False)):
        changed = gpuyard.load_scenario(today, changes)
        warnings = gpuyard.compare(changed, changed, seeds="0:5")["warnings"]
        assert any("Resampling changes today's waits" in each for each in warnings) == is_moved

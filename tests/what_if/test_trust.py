"""Warnings about how far today's side can be trusted."""

import gpuyard
from tests.building import HOUR, funded
from tests.what_if.cases import batch_cluster


def test_it_warns_where_resampling_makes_teams_meet_that_had_taken_turns():
    jobs = [funded(8, "1h", submit=n * HOUR, team="ab"[n // 168 % 2]) for n in range(4 * 168)]
    for team, is_moved in (({}, True), ({"team": "a"}, False)):
        changed = batch_cluster([job | team for job in jobs])
        warnings = gpuyard.compare(changed, changed, seeds="0:5")["warnings"]
        assert any("Resampling changes today's waits" in each for each in warnings) == is_moved

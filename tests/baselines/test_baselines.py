"""The hand-written policies: their choices, and where fair share lands."""

import pytest

import gpuyard
from tests.building import HOUR, funded, pool, run, starts, unallocated


def test_placement_is_best_fit():
    result = run([funded(3, 9), funded(6, 9), funded(2, 9)], hosts=3)
    assert [stay.hosts for stay in result.stays] == ["main/0", "main/1", "main/1"]


def test_free_gpus_come_before_an_eviction_in_a_faster_pool():
    cluster = [pool(), pool(name="fast", speed=2)]
    result = run([unallocated(8), funded(8, 9, submit=1)], cluster=cluster)
    assert [stay.hosts for stay in result.stays] == ["fast/0", "main/0"]


def test_victims_are_unallocated_first_and_then_of_the_worst_rank():
    old = [funded(8, "9h", id=team, team=team, min_runtime="1h") for team in ("over", "far_over")]
    new = [funded(8, "5h", team="new", submit=f"{hour}h") for hour in (2, 3, 4)]
    jobs = [*old, unallocated(8, id="spare", team="new"), *new]
    result = run(jobs, hosts=3, budgets={"new": 95, "over": 4, "far_over": 1}, horizon="5h")
    evicted = [event.job for event in result.events if event.event == "evict"]
    assert evicted == ["spare", "far_over", "over"]


def test_plus_starts_a_debug_job_first_whatever_its_teams_rank():
    jobs = [funded(8, "1h", team="a"), funded(8, "1h", team="b", submit=1)]
    jobs.append(funded(8, "5m", team="a", kind="debug", submit=2, id="debug"))
    assert starts(run(jobs))["debug"] == 2 * HOUR
    assert starts(run(jobs, "fair-share-plus"))["debug"] == HOUR


def test_plus_lets_an_old_gang_pass_a_better_ranked_team():
    stream = [funded(8, "2h", team="rich", submit=f"{hour}h") for hour in range(500)]
    jobs = [*stream, funded(16, "1h", id="gang", team="poor", submit=1)]
    settings = {"hosts": 2, "budgets": {"rich": 1, "poor": 0}}
    assert starts(run(jobs, **settings))["gang"] > 500 * HOUR
    assert starts(run(jobs, "fair-share-plus", **settings))["gang"] < 400 * HOUR


@pytest.mark.parametrize("name", ["ai2-256", "ai2-1024"])
def test_fair_share_lands_where_ai2s_scheduler_does(name):
    (entry,) = gpuyard.evaluate(name, "fair-share")["results"]
    measures = entry["metrics"]
    assert 2 <= measures["demand_ratio"] <= 3
    assert measures["owed_delivered"] >= 0.96
    assert measures["occupancy"] >= 0.97
    assert 0.12 <= measures["unallocated_share"] <= 0.25
    assert measures["debug_wait_p90"] < 180
    assert entry["cost"] == 1


@pytest.mark.parametrize("policy", ["fifo", "slurm", "slurm:backfill=false"])
def test_a_user_at_their_limit_blocks_nobody(policy):
    jobs = [funded(2, 100, user=user, estimate=100) for user in ("ann", "ann", "bob")]
    result = run(jobs, policy, limits=[{"per": "user", "max_jobs": 1}], preemption=False)
    assert list(starts(result).values()) == [0, 100, 0]

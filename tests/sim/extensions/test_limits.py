"""Limits and the cluster's size over time, in small scenarios whose answer is known."""

import json

import pytest

import gpuyard
from tests.building import funded, play, pool, run, scenario, starts, stays, unallocated
from tests.checker import check


@pytest.mark.parametrize("policy", ["fair-share", "easy-backfill", "sjf", "slurm"])
def test_a_user_at_their_limit_of_jobs_waits_and_blocks_nobody(policy):
    jobs = [funded(1, 100, user=user) for user in ("ann", "ann", "ann", "bo")]
    result = run(jobs, policy, limits=[{"per": "user", "max_jobs": 2}])
    assert starts(result) == {"0": 0, "1": 0, "2": 100, "3": 0}


def test_a_limit_of_gpus_spans_pools_and_counts_unallocated_jobs():
    jobs = [unallocated(8, 100, user="ann"), funded(8, 100, user="ann", submit=1)]
    jobs += [unallocated(8, 100, user="ann", submit=2), funded(16, user="ann")]
    cluster = [pool(2), pool(name="other")]
    result = run(jobs, cluster=cluster, limits=[{"per": "user", "max_gpus": 12}])
    assert starts(result) == {"0": 0, "1": 100, "2": 200, "3": None}
    assert "`limits`" in result.outcomes["3"].reason


def test_a_limit_without_per_counts_its_jobs_together_and_no_others():
    jobs = [funded(2, 100, user=user, queue="long") for user in ("ann", "bo")] + [funded(2, 100)]
    result = run(jobs, limits=[{"when": {"queue": "long"}, "max_gpus": 3}])
    assert starts(result) == {"0": 0, "1": 100, "2": 0}


def test_a_limit_for_each_user_does_not_count_jobs_with_no_user():
    result = run([funded(1, 100)] * 2, limits=[{"per": "user", "max_jobs": 1}])
    assert starts(result) == {"0": 0, "1": 0}


def test_every_limit_that_matches_holds():
    jobs = [funded(1, 100, team=team, user=user) for team, user in ("ax", "ax", "ay", "az", "bz")]
    limits = [{"per": "team", "max_jobs": 2}, {"when": {"user": "x"}, "max_jobs": 1}]
    assert starts(run(jobs, limits=limits)) == {"0": 0, "1": 100, "2": 0, "3": 100, "4": 0}


def test_a_smaller_cluster_stops_no_job_and_takes_none_until_it_fits():
    jobs = [funded(4, 100), funded(4, 200), funded(2, 100, submit=20), funded(8, 10, submit=20)]
    result = run(jobs, capacity=[{"at": 10, "until": 1000, "fraction": 0.5}], preemption=False)
    assert stays(result, "1") == [(0, 200, "finished")]
    assert starts(result) == {"0": 0, "1": 0, "2": 200, "3": 1000}


def test_gpus_out_of_service_are_neither_available_nor_idle_money():
    """Half of two hosts go at 100 s. The job on the second keeps its GPUs until 300 s."""
    jobs = [funded(8, 1000), funded(8, 300)]
    half = [{"at": 100, "until": 2000, "fraction": 0.5}]
    measures = run(jobs, cluster=[pool(2, price=5)], capacity=half).metrics
    assert measures["available_gpu_hours"] == pytest.approx(8 * 1300 / 3600)
    assert (measures["occupancy"], measures["idle_money"]) == (1, pytest.approx(0))


def test_a_period_moves_with_the_jobs_when_they_arrive_faster():
    """In the log, the second job met a stoppage, and the third came long after it."""
    jobs = [funded(1, 10, submit=submit) for submit in (0, 1100, 2400)]
    described = scenario(jobs, capacity=[{"at": 1000, "until": 1400, "fraction": 0}])
    described["workload"]["load_scale"] = 2
    assert starts(play(described)) == {"0": 0, "1": 700, "2": 1200}


def test_a_period_for_one_pool_leaves_the_other_alone():
    closed = [{"at": 0, "until": 500, "fraction": 0, "pool": "main"}]
    result = run([funded(8, 900)] * 2, cluster=[pool(), pool(name="other")], capacity=closed)
    assert [(stay.hosts, stay.start) for stay in result.stays] == [("other/0", 0), ("main/0", 500)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"limits": [{"per": "user"}]}, r"limits\[0\]: give `max_gpus`, `max_jobs` or both"),
        ({"limits": [{"per": "host", "max_jobs": 1}]}, r"limits\[0\].per: should be 'user' or"),
        ({"capacity": [{"at": 5, "until": 5, "fraction": 0}]}, r"until: it must be later"),
        ({"capacity": [{"at": 0, "until": 5, "fraction": 8}]}, r"fraction: should be less"),
        ({"capacity": [{"at": 0, "until": 5, "fraction": 0, "pool": "mian"}]}, "mean 'main'"),
        ({"capacity": [{"at": t, "until": 9, "fraction": 0} for t in (0, 8)]}, "overlaps capa"),
    ],
)
def test_a_wrong_limit_or_period_is_refused_with_its_place(change, message):
    with pytest.raises(gpuyard.InputError, match=message):
        gpuyard.load_scenario(scenario([funded(1)], **change))


@pytest.mark.parametrize(
    "change",
    [
        {"limits": [{"when": {}, "per": "user", "max_gpus": None, "max_jobs": 1}]},
        {"limits": [{"when": {}, "per": None, "max_gpus": 7, "max_jobs": None}]},
        {"capacity": [{"at": 0, "until": 50, "fraction": 0.5, "pool": None}]},
    ],
)
def test_the_checker_catches_a_run_that_ignored_them(tmp_path, change):
    gpuyard.simulate(scenario([funded(4, 100, user="ann")] * 2), out=tmp_path)
    described = json.loads((tmp_path / "run.json").read_text())
    described["spec"] |= change
    (tmp_path / "run.json").write_text(json.dumps(described))
    with pytest.raises(AssertionError, match=r"past|no room"):
        check(tmp_path)

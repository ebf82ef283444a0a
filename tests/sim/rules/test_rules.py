"""Each rule on a scenario small enough to work out by hand."""

import pytest

from tests.building import HOUR, funded, pool, run, starts, stays, unallocated


def test_ties_go_by_submit_time_and_then_row():
    jobs = [funded(8, 10, id=name, submit=at) for name, at in (("c", 1), ("a", 0), ("b", 0))]
    assert starts(run(jobs)) == {"a": 0, "b": 10, "c": 20}


def test_a_gang_is_charged_whole_hosts_unless_it_names_its_hosts():
    result = run([funded(12, "1h"), funded(12, "1h", hosts=3, submit="2h")], hosts=3)
    assert [(stay.hosts, stay.gpus) for stay in result.stays] == [
        ("main/0|main/1", 16),
        ("main/0|main/1|main/2", 12),
    ]


@pytest.mark.parametrize(
    ("request_", "host"),
    [
        ({}, "plain/0"),
        ({"gpu_types": "b200"}, None),
        ({"gpu_types": "b200", "tolerations": "lab"}, "big/0"),
        ({"gpu_memory_gb": 100, "tolerations": "lab"}, "big/0"),
        ({"gpu_memory_gb": 200, "tolerations": "lab"}, None),
        ({"cpus": 33, "tolerations": "lab"}, "big/0"),
        ({"memory_gb": 65}, None),
    ],
)
def test_type_memory_cpus_ram_and_taints_must_fit(request_, host):
    cluster = [
        pool(name="plain", cpus=32, memory_gb=64),
        pool(name="big", gpu="B200", taints=["lab"]),
    ]
    result = run([funded(1, 10, **request_)], cluster=cluster)
    assert [stay.hosts for stay in result.stays] == ([host] if host else [])


def test_jobs_share_a_hosts_cpus():
    assert starts(run([funded(1, 10, cpus=20)] * 2, cluster=[pool(cpus=32)])) == {"0": 0, "1": 10}


def test_speed_divides_the_work_but_not_the_start_up():
    result = run([funded(1, 1600)], cluster=[pool(speed=1.6)], startup=60, dispatch_delay=5)
    assert stays(result, "0") == [(5, 1065, "finished")]


@pytest.mark.parametrize(("checkpoint_every", "end"), [(0, 4260), (900, 4360), (2000, 5200)])
def test_only_a_job_that_resumes_kept_work_takes_the_restore_time(checkpoint_every, end):
    """With a checkpoint every 2000 s it has none, and starts from its beginning."""
    jobs = [unallocated(8, 3600), funded(8, 600, submit=1000)]
    result = run(jobs, restore_time=60, checkpoint_every=checkpoint_every)
    assert stays(result, "0") == [(0, 1000, "evicted"), (1600, end, "finished")]
    assert stays(result, "1") == [(1000, 1600, "finished")]


@pytest.mark.parametrize(
    ("min_runtime", "rules", "evicted_at"),
    [
        ("2h", {}, 7200),
        ("2h", {"startup": 60, "dispatch_delay": 5}, 7265),
        ("2h", {"max_min_runtime": "1h"}, 3600),
        ("10m", {"checkpoint_every": "30m"}, 1800),
    ],
)
def test_protection_lasts_for_the_start_up_and_the_min_runtime(min_runtime, rules, evicted_at):
    jobs = [funded(8, "9h", min_runtime=min_runtime), funded(8, "1h", submit=1, priority=1)]
    assert stays(run(jobs, **rules), "0")[0][1:] == (evicted_at, "evicted")


def test_a_victim_keeps_its_work_up_to_the_last_checkpoint():
    result = run([unallocated(8, "2h"), funded(8, "1h", submit="50m")], checkpoint_every="30m")
    assert result.outcomes["0"].finish == (50 + 60 + 90) * 60
    assert result.metrics["lost_gpu_hours"] == pytest.approx(8 * 20 / 60)


def test_a_victim_that_cannot_resume_loses_everything():
    result = run([unallocated(8, resumable=False), funded(8, "1h", submit="2h")])
    assert result.outcomes["0"].status == "preempted"
    assert result.metrics["lost_gpu_hours"] == 16


def test_a_victim_gang_spares_the_jobs_that_it_makes_needless():
    """The small job's host is the cheapest, but the gang must go anyway and frees two."""
    jobs = [unallocated(16, id="gang"), unallocated(1, id="small"), funded(16, "1h", submit=9)]
    result = run(jobs, hosts=3, horizon="1h")
    assert [stay.job for stay in result.stays if stay.ended_by == "evicted"] == ["gang"]


def test_usage_leaves_the_window():
    """Team a ran more, but long ago. With a short window it is next; with a long one, b is."""
    past = [funded(8, "5h", team="a"), funded(8, "1h", team="b", submit="9h")]
    rivals = [funded(8, "1h", id=team, team=team, submit="11h") for team in "ba"]
    assert starts(run(past + rivals, window="4h"))["a"] == 11 * HOUR
    assert starts(run(past + rivals, window="7d"))["b"] == 11 * HOUR


def test_protected_time_is_charged_ahead_so_teams_alternate_at_one_instant():
    started = starts(run([funded(4, "1h", team=team) for team in "aabb"]))
    assert started == {"0": 0, "2": 0, "1": HOUR, "3": HOUR}


def test_teams_are_compared_where_their_paths_part():
    """An unused team in a busy lab ranks behind a lightly used team elsewhere."""
    budgets = {"solo": 1, "lab": {"share": 1, "children": {"busy": 1, "idle": 1}}}
    past = [funded(8, "3h", team="lab/busy"), funded(8, "1h", team="solo")]
    rivals = [funded(8, "1h", id=team, team=team, submit="5h") for team in ("lab/idle", "solo")]
    assert starts(run(past + rivals, budgets=budgets))["solo"] == 5 * HOUR


def test_evictable_any_ignores_budgets():
    jobs = [funded(8, "9h", min_runtime="1h"), funded(8, "1h", submit="2h")]
    assert starts(run(jobs, evictable="any"))["1"] == 2 * HOUR


def test_backfill_uses_what_the_holder_will_not_need():
    """EASY's textbook case on one host of 10 GPUs: C and E start at once, and H at its deadline."""
    queue = {"H": (8, 5), "B": (3, 20), "C": (2, 20), "D": (1, 20), "E": (2, 10)}
    jobs = [funded(4, 10), funded(2, 4), *(funded(*job, id=name) for name, job in queue.items())]
    cluster = [pool(gpus_per_host=10)]
    started = starts(run(jobs, cluster=cluster, preemption=False, estimates="exact"))
    assert (started["C"], started["E"], started["H"]) == (0, 0, 10)
    assert min(started["B"], started["D"]) > 10


def test_a_hold_outlasts_its_deadline():
    late = funded(8, "1h", id="late", submit="2h", estimate="1h")
    jobs = [funded(8, "5h", estimate="1h"), funded(16, "1h", id="gang", submit=1), late]
    assert starts(run(jobs, hosts=2)) == {"0": 0, "gang": 5 * HOUR, "late": 6 * HOUR}


def test_a_job_ahead_in_the_order_takes_over_the_hold():
    jobs = [funded(8, "5h"), funded(16, "1h", submit=1), funded(8, "1h", submit=9, priority=1)]
    assert starts(run(jobs, hosts=2))["2"] == 9


def test_a_drain_waits_for_protection_and_the_repair_runs_from_the_empty_host():
    jobs = [funded(4, "9h", min_runtime="2h"), unallocated(2, "3h"), funded(1, 9, submit="90m")]
    result = run(jobs, events=[{"at": "1h", "drain": "main/0", "repair_after": "3h"}])
    assert stays(result, "0") == [(0, 2 * HOUR, "drained"), (5 * HOUR, 12 * HOUR, "finished")]
    assert stays(result, "1")[0] == (0, HOUR, "drained")
    assert starts(result)["2"] == 5 * HOUR


def test_a_failure_ends_a_protected_job_that_cannot_resume():
    events = [{"at": 9, "fail": "main/0", "repair_after": 9}]
    assert run([funded(8, resumable=False)], events=events).outcomes["0"].status == "failed"


@pytest.mark.parametrize(("patience", "status"), [(99, "gave_up"), (100, "finished")])
def test_a_job_may_start_at_the_last_moment_of_its_patience(patience, status):
    assert run([funded(8, 100), funded(8, 5, patience=patience)]).outcomes["1"].status == status


def test_fifo_blocks_behind_its_head_until_that_gives_up():
    jobs = [unallocated(4, 100), funded(8, 5, patience=50, submit=1), funded(1, 5, submit=2)]
    result = run(jobs, "fifo")
    assert starts(result) == {"0": 0, "1": None, "2": 51}
    assert result.metrics["preemptions"] == 0

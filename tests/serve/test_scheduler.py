"""`gpuyard.Scheduler` keeps what `decide` must be told."""

import contextlib

import pytest

import gpuyard
from gpuyard.envs.view import View
from gpuyard.scenarios.durations import HOUR, WEEK
from gpuyard.sim.run import Run
from tests.building import generated

KEPT = ("usage", "week_end", "holds", "history")


def snapshot(now, *jobs, **more):
    hosts = [{"name": f"n{n}", "gpu": "H100", "gpus": 8, "speed": 2} for n in range(2)]
    return {"format": 1, "now": now, "hosts": hosts, "jobs": list(jobs)} | more


def job(name, team, gpus=16, submit=0, **more):
    return {"id": name, "team": team, "gpus": gpus, "submit": submit} | more


def watched(policy, **options):
    """A Scheduler, and the snapshots as its policy gets them."""
    scheduler, seen = gpuyard.Scheduler(policy, **options), []
    decide = scheduler._decider.decide
    scheduler._decider.decide = lambda whole, most: seen.append(whole) or decide(whole, most)
    return scheduler, seen


def starts(decisions):
    return [each["job"] for each in decisions["starts"]]


def test_with_a_simulations_bare_snapshots_it_keeps_the_simulators_accounts():
    rules = {"window": "2h", "max_min_runtime": "20m", "dispatch_delay": 5}
    described = generated(horizon="5h", rules=rules)
    run, (scheduler, seen) = Run.start(gpuyard.load_scenario(described), 0), watched("fair-share")
    while not run.state.world["done"]:
        whole = gpuyard.take_snapshot(View(run))
        decided = scheduler.decide({key: whole[key] for key in whole.keys() - KEPT})
        assert decided["warnings"] == []
        for team, account in whole["usage"].items():
            assert seen[-1]["usage"][team] == pytest.approx(account)
        gpuyard.load_policy("fair-share").play(run, whole["now"] + 1)
    assert len(seen) > 50


def test_a_job_that_starts_and_ends_between_snapshots_is_charged_and_remembered():
    scheduler, seen = watched("qssf")
    assert starts(scheduler.decide(snapshot(0, job("first", "a", 9, user="ann")))) == ["first"]
    scheduler.decide(snapshot(5 * HOUR))
    used = {"used": 16 * 5 * HOUR, "week_owed": 16 * 5 * HOUR, "week_delivered": 16 * 5 * HOUR}
    assert seen[-1]["usage"] == {"a": used}  # a gang pays for whole hosts
    (row,) = seen[-1]["history"]
    assert (row["user"], row["gpus"], row["duration"]) == ("ann", 9, 10 * HOUR)


def test_a_new_week_counts_from_its_beginning():
    scheduler, seen = watched("fair-share")
    for now in (0, WEEK - 10, WEEK + 10):
        scheduler.decide(snapshot(now, job("long", "a", 8, on=["n0"], start=0)))
    assert seen[-1]["usage"]["a"] == {"used": 8 * WEEK, "week_owed": 80, "week_delivered": 80}


def test_usage_and_holds_outlast_a_restart(tmp_path):
    running = job("running", "a", 8, on=["n0"], start=0, estimate="3h")
    with contextlib.closing(gpuyard.Scheduler("fair-share", state=tmp_path)) as scheduler:
        assert scheduler.decide(snapshot(HOUR, running, job("gang", "b")))["holds"]
        with pytest.raises(gpuyard.InputError, match="another gpuyard is using it"):
            gpuyard.Scheduler("fair-share", state=tmp_path)
    with contextlib.closing(gpuyard.Scheduler("fair-share", state=tmp_path)) as scheduler:
        (hold,) = scheduler.decide(snapshot(HOUR + 5, running, job("gang", "b")))["holds"]
        assert "already" in hold["reason"]
        after = snapshot(2 * HOUR, job("older", "a"), job("newer", "b", submit=5))
        assert starts(scheduler.decide(after)) == ["newer"]
    assert starts(gpuyard.decide(after | {"usage": {}}, "fair-share")) == ["older"]


def test_a_victim_is_remembered_as_one_and_is_charged_no_further():
    scheduler, seen = watched("fair-share")
    victim, urgent = job("victim", "a", min_runtime=60), job("urgent", "a", priority=1)
    assert scheduler.decide(snapshot(100, victim | {"on": ["n0", "n1"], "start": 0}, urgent))[
        "evictions"
    ]
    scheduler.decide(snapshot(300, victim, urgent | {"on": ["n0", "n1"], "start": 100}))
    assert seen[-1]["usage"]["a"]["used"] == 16 * 300
    assert (seen[-1]["jobs"][0]["queued_since"], seen[-1]["jobs"][0]["has_run"]) == (100, True)


def test_an_unallocated_job_that_cannot_be_evicted_has_to_pay():
    scheduler, seen = watched("fair-share")
    spare = {"min_runtime": 0, "start": 0}
    jobs = (
        job("a", "a", 8, on=["n0"], **spare),
        job("b", "b", 8, on=["n1"], resumable=False, **spare),
    )
    scheduler.decide(snapshot(100, *jobs))
    assert {team: each["used"] for team, each in seen[-1]["usage"].items()} == {"a": 0, "b": 800}


def test_the_snapshots_own_usage_goes_first_and_a_stranger_is_named():
    jobs, budgets = [job(team, team) for team in ("a", "b", "c")], {"a": 1, "b": 1}
    given = snapshot(HOUR, *jobs, budgets=budgets, usage={"a": {"used": 5}})
    decided = gpuyard.Scheduler("fair-share").decide(given)
    assert starts(decided) == ["b"] and ["lack 'c'" in each for each in decided["warnings"]] == [
        True
    ]


def test_a_refused_snapshot_leaves_the_memory_as_it_was():
    scheduler, seen = watched("fair-share")
    running = job("running", "a", 8, on=["n0"], start=0)
    scheduler.decide(snapshot(100, running))
    for wrong, message in {10**6: "another job has it", 50: "before that of the last"}.items():
        with pytest.raises(gpuyard.InputError, match=message):
            scheduler.decide(snapshot(wrong, *[running] * (1 + (wrong > 100))))
    with pytest.raises(gpuyard.InputError, match="half_life: Scheduler counts usage over"):
        scheduler.decide(snapshot(10**6, running, rules={"half_life": "1d"}))
    scheduler.decide(snapshot(200, running))
    assert seen[-1]["usage"]["a"]["used"] == 1600

"""The rarer features, each in a small scenario whose answer is known. The checker replays all."""

import pytest

import gpuyard
from tests.building import HOUR, funded, play, pool, run, scenario, starts, stays, unallocated


def finishes(record):
    return {name: outcome.finish for name, outcome in record.outcomes.items()}


def test_a_workload_runs_at_its_own_speed_on_each_type():
    cluster = [pool(speed=2), pool(name="big", gpu="B200", speed=1.5)]
    jobs = [funded(8, 1200, workload="llm"), funded(8, 1200, workload="other")]
    result = run(jobs, cluster=cluster, speeds={"llm": {"b200": 4}})
    assert finishes(result) == {"0": 300, "1": 600}


def test_a_job_that_understates_its_memory_dies_only_where_it_does_not_fit():
    job = funded(8, "1h", gpu_memory_gb=40, gpu_memory_used_gb=100)
    result = run([job, job], cluster=[pool(), pool(name="big", gpu="B200")], startup=60)
    assert stays(result, "0") == [(0, 61, "out_of_memory")]
    assert result.outcomes["0"].reason == "it ran out of GPU memory"
    assert (result.outcomes["1"].status, result.metrics["out_of_memory"]) == ("finished", 1)


def test_a_gang_keeps_to_one_rack_if_it_can_and_is_slowed_if_not():
    racks = [pool(4, hosts_per_rack=2, cross_rack_speed=0.5)]
    result = run([funded(8), funded(16, 100), funded(24, 100, submit=200)], cluster=racks)
    assert [stay.hosts for stay in result.stays][1] == "main/2|main/3"
    assert (finishes(result)["1"], finishes(result)["2"]) == (100, 400)


def test_mig_slices_are_isolated_and_charged_as_their_part_of_a_gpu():
    jobs = [funded(0.125, 700) for _ in range(8)] + [funded(0.5, id="wide"), funded(1, id="whole")]
    result = run(jobs, cluster=[pool(gpus_per_host=1, mig="1g.10gb")])
    assert list(finishes(result).values())[:8] == [700] * 7 + [1400]
    assert result.stays[0].gpus == pytest.approx(1 / 7)
    assert "1/7 of a GPU" in result.outcomes["wide"].reason
    assert "only slices" in result.outcomes["whole"].reason


def test_time_slices_are_slowed_while_their_neighbours_ask_for_more_than_the_gpu():
    """Alone for 100 s, then at 1 / 1.5 until the second has done its 200, then alone again."""
    jobs = [funded(0.75, 1000), funded(0.75, 200, submit=100)]
    assert finishes(run(jobs, cluster=[pool(gpus_per_host=1, time_slices=2)])) == {
        "0": 1100,
        "1": 400,
    }
    assert finishes(run(jobs, cluster=[pool(gpus_per_host=2, time_slices=2)])) == {
        "0": 1000,
        "1": 300,
    }


@pytest.mark.parametrize(("mode", "finish", "paused"), [("blocking", 1090, 90), ("async", 1000, 0)])
def test_a_blocking_checkpoint_stops_the_work(mode, finish, paused):
    result = run([funded(1, 1000)], checkpoint_every=300, checkpoint_time=30, checkpoint_mode=mode)
    assert finishes(result) == {"0": finish}
    assert result.metrics["checkpoint_gpu_hours"] == pytest.approx(paused / HOUR)


@pytest.mark.parametrize(("grace", "lost", "start"), [(0, 320, 620), (10, 320, 630), (45, 0, 650)])
def test_a_victim_saves_only_if_its_grace_is_long_enough(grace, lost, start):
    """At 620 s the asynchronous checkpoint of 600 s is still being written."""
    jobs = [unallocated(8, 1000), funded(8, 10, submit=620)]
    rules = {"checkpoint_every": 300, "checkpoint_time": 30, "checkpoint_mode": "async"}
    result = run(jobs, grace_period=grace, **rules)
    assert result.metrics["lost_gpu_hours"] == pytest.approx(8 * lost / HOUR)
    assert starts(result)["1"] == start


def test_automatic_drains_need_no_person_where_waiting_does():
    """The jobs outlast every wait, and their protection is over long before a person comes."""

    def measures(drain):
        failures = {"fault_every": "2d", "sudden": 0, "drain": drain, "repair_after": "1h"}
        jobs = [funded(8, "90d", min_runtime="1h") for _ in range(8)]
        return run(jobs, hosts=4, failures=failures, horizon="10d", tick="6h").metrics

    automatic, manual = measures("automatic"), measures("manual")
    assert automatic["repairs"] > 10 and automatic["repairs_by_person"] == 0
    assert manual["repairs_by_person"] == manual["repairs"] > 10


def test_faults_follow_the_seed_and_not_the_policy():
    described = scenario([funded(8, "9d")], hosts=2, failures={"fault_every": "1d"}, horizon="5d")
    first, other, again = (
        play(described, *how).outages for how in (("fifo", 1), ("fifo", 2), ("sjf", 1))
    )
    assert first == again != other


@pytest.mark.parametrize(("restorable", "status"), [(False, "preempted"), (True, "finished")])
def test_an_evicted_session_loses_its_state_unless_that_is_restorable(restorable, status):
    jobs = [unallocated(8, 400, kind="interactive", busy=0.25), funded(8, 200, submit=200)]
    result = run(jobs, restorable_state=restorable)
    assert (result.outcomes["0"].status, result.metrics["sessions_lost"]) == (
        status,
        not restorable,
    )
    assert result.metrics["occupancy"] == 1
    assert result.metrics["busy"] == pytest.approx(300 / 600 if restorable else 250 / 400)


def test_sessions_that_need_no_gpu_take_the_seats_on_cpu_hosts_first():
    jobs = [funded(8, 100, kind="interactive", busy=busy) for busy in (0.1, 0, 0)]
    result = run(jobs, cpu_hosts={"hosts": 1, "sessions_per_host": 1})
    assert starts(result) == {"0": 0, "1": 0, "2": 100}
    assert (result.outcomes["1"].reason, result.metrics["sessions_on_cpu"]) == (
        "on a CPU-only host",
        1,
    )


def test_an_elastic_service_frees_its_gpus_at_night_and_may_not_get_them_back():
    def measures(scaling, jobs):
        service = {"name": "chat", "peak_replicas": 8, "trough": 0, "scaling": scaling}
        return run(jobs, services=[service], horizon="2d", preemption=False, tick="1h").metrics

    reserved, elastic = (measures(how, [funded(99)]) for how in ("reserved", "elastic"))
    assert (reserved["occupancy"], reserved["unmet_demand"]) == (1, pytest.approx(0, abs=1e-12))
    assert reserved["busy"] == elastic["busy"] == pytest.approx(0.5)
    assert 0.5 < elastic["occupancy"] < 0.6
    assert measures("elastic", [funded(4, submit="2h")])["unmet_demand"] > 0.25


def test_a_cap_limits_a_whole_branch_and_spares_unallocated_jobs():
    budgets = {"lab": {"share": 1, "max_gpus": 8, "children": {"a": 1, "b": 1}}}
    jobs = [funded(8, 100, team="lab/a"), funded(8, 100, team="lab/b")]
    jobs += [unallocated(8, 100, team="lab/a"), funded(16, team="lab/a")]
    result = run(jobs, hosts=4, budgets=budgets)
    assert starts(result) == {"0": 0, "1": 100, "2": 0, "3": None}
    assert "max_gpus" in result.outcomes["3"].reason


def test_when_a_budget_ends_its_jobs_go_on_as_a_zero_share():
    jobs = [funded(8, "9h", team="a", min_runtime=60), funded(8, "1h", team="b", submit="1h")]
    ending = [{"at": "3h", "budget": "a", "share": 0}, {"at": "3h", "budget": "b", "share": 1}]
    result = run(jobs, budgets={"a": 1, "b": 0}, budget_changes=ending)
    assert stays(result, "0") == [(0, 3 * HOUR, "evicted"), (4 * HOUR, 10 * HOUR, "finished")]


def test_with_budgets_per_pool_a_team_reclaims_only_the_pool_that_is_its_own():
    cluster = [pool(), pool(name="fast", gpu="B200", speed=2)]
    budgets = {"a": {"share": 1, "pools": {"main": 0}}, "b": {"share": 1, "pools": {"fast": 0}}}
    jobs = [funded(8, team="a", min_runtime=60) for _ in "12"] + [
        funded(8, 99, team="b", submit="1h")
    ]
    result = run(jobs, cluster=cluster, budgets=budgets, horizon="2h")
    assert [(s.start, s.hosts) for s in result.stays if s.job == "2"] == [(HOUR, "main/0")]


def test_a_half_life_forgets_old_usage_that_a_window_still_counts():
    jobs = [funded(8, "4h", team="old"), funded(8, "1h", team="new", submit="9h")]
    jobs += [funded(8, 60, id=team, team=team, submit="10h") for team in ("new", "old")]
    assert starts(run(jobs))["new"] == 10 * HOUR
    assert starts(run(jobs, half_life="1h"))["old"] == 10 * HOUR


def test_in_the_old_regime_priority_evicts_any_team_but_not_a_job_that_opted_out():
    jobs = [funded(8, "9h", team="a", min_runtime=60, preemptible=flag) for flag in (False, True)]
    jobs += [funded(8, "1h", team="b", priority=1, submit="1h") for _ in "12"]
    result = run(jobs, "priority", hosts=2, budgets={"a": 1, "b": 0}, evictable="priority")
    assert [outcome.preemptions > 0 for outcome in result.outcomes.values()] == [0, 1, 0, 0]
    assert (starts(result)["2"], starts(result)["3"]) == (HOUR, 2 * HOUR)


def test_a_blocked_job_waits_only_from_when_it_is_let_go():
    jobs = [funded(1, 100, id="a"), funded(1, 300, id="b"), funded(1, 10, after="a|b", id="c")]
    result = run([*jobs, funded(1, 10, after="a", begin=500, id="d")])
    assert (starts(result)["c"], starts(result)["d"], result.metrics["wait_max"]) == (300, 500, 0)


def test_a_time_limit_kills_a_job_and_all_that_depend_on_it():
    jobs = [funded(1, 500, time_limit=200), funded(1, after=0), funded(1, after=1, submit=900)]
    result = run(jobs)
    assert [o.status for o in result.outcomes.values()] == ["failed", "gave_up", "gave_up"]
    assert stays(result, "0") == [(0, 200, "time_limit")]
    assert (result.metrics["timed_out"], result.metrics["dependency_failed"]) == (1, 2)


def test_idle_and_lost_time_are_priced_by_pool():
    cluster = [pool(price=2), pool(name="dear", gpu="B200", price=5)]
    result = run([funded(8, "1h", gpu_types="H100")], cluster=cluster, startup="1h")
    assert (result.metrics["lost_money"], result.metrics["idle_money"]) == (16, 80)


@pytest.mark.parametrize(
    ("job", "more", "message"),
    [
        ({"after": "nobody"}, {}, "row 1: after: no job has the id 'nobody'"),
        ({"after": 0}, {}, "'0' is not submitted before this job"),
        ({"busy": 2}, {}, "busy: '2' is past the limit of 1"),
        ({"min_runtime": 0, "preemptible": False}, {}, "is for a funded job"),
        ({"service": "chat"}, {}, "is not in `services`"),
        ({}, {"cluster": [pool(mig="5g.10gb")]}, "is not a MIG profile"),
        ({}, {"cluster": [pool(cross_rack_speed=0.5)]}, "needs `hosts_per_rack`"),
        ({}, {"speeds": {"llm": {"H10": 2}}}, "speeds.llm.H10: unknown GPU type"),
        ({}, {"checkpoint_every": 10, "checkpoint_time": 20}, "longer than checkpoint_every"),
        ({}, {"services": [{"name": "chat", "peak_replicas": 1}]}, "needs a horizon"),
        ({}, {"budget_changes": [{"at": 1, "budget": "a", "share": 0}]}, "has no `budgets`"),
        ({}, {"budgets": {"default": {"share": 1, "pools": {"mian": 1}}}}, "did you mean 'main'"),
        ({}, {"failures": {"fault_every": 1}, "horizon": "99d"}, "limit of 1,000,000 faults"),
    ],
)
def test_a_wrong_setting_is_named(job, more, message):
    with pytest.raises(gpuyard.InputError, match=message):
        gpuyard.simulate(scenario([funded(1, **job)], **more))

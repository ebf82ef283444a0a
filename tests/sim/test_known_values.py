"""Situations that real schedulers, or a plain model of these rules, got wrong. Fair share plays."""

import pytest

import gpuyard
from tests.building import HOUR, funded, run, scenario, starts, stays, unallocated

THREE_TEAMS = {"theirs": 1, "ours": 8, "stream": 1}


def gang_behind_protected_jobs(*more):
    """Hosts protected until 4 h and 8 h, a gang that ranks first, and a stream of 8 h jobs."""
    return [
        funded(8, team="theirs", min_runtime="4h"),
        funded(8, team="theirs", min_runtime="8h"),
        funded(16, "1h", id="gang", team="ours", submit=1),
        *(funded(8, "8h", id=f"s{n}", team="stream", submit=f"{n}h") for n in range(1, 13)),
        *more,
    ]


def test_a_gang_starts_when_the_last_protection_ends():
    """Until then its first host takes only work that is out of the way by 8 h."""
    short = funded(8, "1h", id="short", team="stream", submit="5h", estimate="2h")
    started = starts(run(gang_behind_protected_jobs(short), hosts=2, budgets=THREE_TEAMS))
    assert started["gang"] == 8 * HOUR
    assert started["short"] == 5 * HOUR
    assert min(started[f"s{n}"] for n in range(1, 13)) > 8 * HOUR


def test_nobody_is_evicted_unless_the_job_then_fits():
    """Two evictable GPUs on each of four hosts make no room for eight on one."""
    jobs = [*[funded(6, "5h")] * 4, *[unallocated(2, "5h")] * 4, funded(8, submit="1m", id="big")]
    result = run(jobs, hosts=4)
    assert result.metrics["preemptions"] == 0
    assert starts(result)["big"] == 5 * HOUR


def test_a_gang_that_does_not_fit_occupies_nothing():
    """With 7, 7 and 8 GPUs free, 16 in whole hosts are not to be had."""
    jobs = [funded(2, "4h", hosts=2), funded(16, "1h", id="gang", submit=1)]
    result = run(jobs, hosts=3, horizon="3h")
    assert stays(result, "gang") == []
    assert result.metrics["occupancy"] == 2 / 24


def test_evictions_stay_on_one_host():
    """Sixteen unallocated jobs started on the two hosts in turn; eight of them leave."""
    # Short funded jobs give up one GPU at a time, alternately, and a waiting job takes each.
    jobs = [funded(1, 1 + 2 * slot + host) for host in (0, 1) for slot in range(8)]
    jobs += [unallocated(1, id=f"u{n}") for n in range(16)]
    result = run([*jobs, funded(8, "1h", submit="1m")], hosts=2, horizon="30m")
    first = [stay.hosts for stay in result.stays if stay.job[0] == "u"]
    assert first == ["main/0", "main/1"] * 8
    assert len({stay.hosts for stay in result.stays if stay.ended_by == "evicted"}) == 1
    assert result.metrics["preemptions"] == 8


def test_a_victim_does_not_get_its_gpus_back_during_the_eviction_delay():
    jobs = [unallocated(8, "2h", id="victim"), funded(8, "1h", id="new", submit=100)]
    result = run(jobs, eviction_delay=60)
    assert stays(result, "new") == [(160, 3760, "finished")]
    assert stays(result, "victim") == [(0, 100, "evicted"), (3760, 10860, "finished")]


def test_extreme_shares_give_no_nan_and_a_zero_share_runs_last():
    jobs = [funded(8, "1h", id=team, team=team) for team in ("zero", "small", "huge")]
    result = run(jobs, budgets={"zero": 0, "huge": 1e18, "small": 1, "unused": 0})
    assert starts(result) == {"small": 0, "huge": HOUR, "zero": 2 * HOUR}
    assert 0 <= result.metrics["worst_team"] <= 1


def test_one_team_never_evicts_its_equal_jobs():
    result = run([funded(1, "3h", min_runtime="10m")] * 32, hosts=2)
    assert result.metrics["preemptions"] == 0
    assert sorted(starts(result).values()) == [0] * 16 + [3 * HOUR] * 16


def test_teams_with_equal_usage_do_not_evict_each_other():
    """Both are over their share, since a third team leaves its own unused."""
    jobs = [funded(4, "5h", team=team, min_runtime="10m") for team in "abab"]
    assert run(jobs, budgets={"a": 1, "b": 1, "c": 2}).metrics["preemptions"] == 0


def test_shares_are_weights():
    jobs = [funded(8, "20h", team=team, min_runtime="1h") for team in "ab"]
    large, small = (run(jobs, budgets={"a": 3 * unit, "b": unit}) for unit in (300, 0.25))
    assert large.stays == small.stays
    assert large.outcomes["0"].finish < large.outcomes["1"].finish


def test_a_team_that_is_not_in_the_budgets_is_refused_at_load():
    with pytest.raises(gpuyard.InputError, match=r"row 1: team: 'visoin' .* did you mean 'vision'"):
        gpuyard.load_scenario(scenario([funded(1, team="visoin")], budgets={"vision": 1}))


def test_a_gang_that_loses_a_host_frees_all_and_requeues_whole():
    jobs = [funded(16, "4h", id="gang"), funded(8, "1h", id="next", submit=1, estimate="1h")]
    result = run(jobs, hosts=2, events=[{"at": "1h", "fail": "main/0", "repair_after": "2h"}])
    assert stays(result, "gang") == [(0, HOUR, "failed"), (3 * HOUR, 6 * HOUR, "finished")]
    assert starts(result)["next"] == HOUR


@pytest.mark.parametrize("policy", ["fair-share", "fifo"])
def test_a_job_that_can_never_run_blocks_nothing(policy):
    result = run([funded(64, id="huge"), funded(1, id="next")], policy, hosts=2)
    assert result.outcomes["huge"].status == "rejected"
    assert "it has 2 x 8 GPUs, not 8 x 8" in result.outcomes["huge"].reason
    assert starts(result)["next"] == 0


def test_a_job_that_ends_makes_room_for_one_that_arrives_at_that_instant():
    result = run([unallocated(8, "1h"), funded(8, id="new", submit="1h")])
    assert starts(result)["new"] == HOUR
    assert result.metrics["preemptions"] == 0


@pytest.mark.parametrize("length", [3, 40])
def test_a_stream_of_its_own_team_does_not_starve_a_gang(length):
    stream = [funded(8, "4h", min_runtime="1h", submit=2 * n * HOUR) for n in range(length)]
    assert (
        starts(run([*stream, funded(16, "1h", id="gang", submit=1)], hosts=2))["gang"] == 4 * HOUR
    )


def test_a_job_that_the_holder_could_not_evict_does_not_backfill():
    own = funded(8, "50h", id="own", team="ours", min_runtime="1h", submit=2)
    started = starts(run(gang_behind_protected_jobs(own), hosts=2, budgets=THREE_TEAMS))
    assert started["gang"] == 8 * HOUR < started["own"]


@pytest.mark.parametrize(
    ("min_runtime", "rules"),
    [
        ("30m", {"checkpoint_every": "1h"}),
        ("5m", {"checkpoint_every": "1h", "startup": "10m"}),
        ("5m", {"startup": "10m"}),
    ],
)
def test_every_stay_keeps_some_work_so_both_teams_finish(min_runtime, rules):
    jobs = [funded(8, "3h", team=team, min_runtime=min_runtime) for team in "ab"]
    result = run(jobs, horizon="3d", **rules)
    assert [outcome.status for outcome in result.outcomes.values()] == ["finished"] * 2
    assert result.metrics["preemptions"] > 0


@pytest.mark.parametrize("estimates", ["given", "exact"])
def test_without_preemption_an_unallocated_job_stays_off_a_held_host(estimates):
    jobs = [
        funded(8, "4h"),
        funded(16, "1h", id="gang", submit=1),
        unallocated(8, id="u", submit=2),
    ]
    started = starts(run(jobs, hosts=2, preemption=False, estimates=estimates))
    assert (started["gang"], started["u"]) == (4 * HOUR, 5 * HOUR)


def test_a_team_under_its_share_is_not_evicted():
    jobs = [funded(2, "9h", team="a", min_runtime="1h"), funded(8, "1h", team="c", submit="2h")]
    assert run(jobs, budgets={"a": 45, "b": 45, "c": 10}).metrics["preemptions"] == 0


@pytest.mark.parametrize(("priority", "evictions"), [(1, 1), (0, 0)])
def test_only_a_higher_priority_evicts_within_a_team(priority, evictions):
    jobs = [funded(8, "9h", min_runtime="1h"), funded(8, "1h", submit="2h", priority=priority)]
    assert run(jobs).metrics["preemptions"] == evictions

"""`compare`: its figures, and the verdict that it draws from them."""

import pytest

import gpuyard
from gpuyard.eval.teams import worst_hit_first
from gpuyard.what_if import compare_tables, compare_verdict
from gpuyard.what_if.results import Comparison
from tests.building import HOUR, funded, generated, pool, scenario
from tests.what_if.cases import CONVOY, EVICTION, batch_cluster, crowd


def verdict_on(result):
    return compare_verdict.verdict_on(Comparison(**result))


def test_a_clear_gain_is_a_win_that_names_who_pays_for_it():
    today = batch_cluster(CONVOY)
    result = gpuyard.compare(today, (today, "sjf"))
    answer = verdict_on(result)
    assert (result["verdict"], result["samples"]) == ("wins", 1)
    assert answer.headline.startswith("B is better")
    assert "team long (1 job: mean wait from 59 min to 4 h 19 min)" in answer.points[-2]
    assert any("shaken by seconds" in note for note in answer.notes)


def test_lost_jobs_lead_the_verdict_even_where_they_lower_the_cost():
    jobs = [EVICTION[0] | {"resumable": False}, EVICTION[1]]
    today = batch_cluster([*jobs, funded(1, 60, team="b", submit="9h")])
    result = gpuyard.compare(
        today, (gpuyard.load_scenario(today, {"preemption": True}), "fair-share")
    )
    assert result["cost"] < 1 and result["harm"] == {"stopped_for_good": 1}
    answer = verdict_on(result)
    assert answer.headline.startswith("B does harm: compared with A, it kills 1 more job for good.")
    assert "% less" not in " ".join([answer.headline, *answer.points, *answer.notes])
    assert compare_tables.resuming(Comparison(**result)).rows[0][1:4] == [
        "does harm",
        "1",
        "not counted",
    ]


@pytest.mark.parametrize(("known", "outcome"), [({}, "depends"), ({"resumable": True}, "wins")])
def test_harm_leads_where_the_log_does_not_say_what_can_resume(known, outcome):
    jobs = [job | known for job in EVICTION]
    result = gpuyard.compare(batch_cluster(jobs), (scenario(jobs), "fair-share"))
    assert [result[side]["teams"]["b"]["wait_mean"] for side in "ab"] == [3 * HOUR - 60, 0]
    lost = {case: each["jobs_lost"] for case, each in result["resuming"].items()}
    assert lost == {"as given": 0, "all": 0, "half": 0, "none": 1}
    assert result["verdict"] == outcome
    leads = verdict_on(result).headline.startswith("If evicted jobs cannot resume, B kills 1 more")
    assert leads == (not known)


def test_a_cluster_too_small_for_some_jobs_does_harm():
    jobs = [funded(16, "1h"), *crowd(4)]
    result = gpuyard.compare(batch_cluster(jobs, hosts=2), batch_cluster(jobs, hosts=1))
    assert "can never run 1 more job" in verdict_on(result).headline


def test_a_win_against_only_one_guess_at_today_is_a_range_and_no_win():
    calibration = {"trusted": False, "warning": "It missed.", "guesses": ["fifo", "sjf"]}
    today = batch_cluster(CONVOY, calibration=calibration)
    result = gpuyard.compare(today, (batch_cluster(CONVOY), "sjf"))
    assert [(each["a"], each["verdict"]) for each in result["guesses"]] == [
        ("fifo", "wins"),
        ("sjf", "ties"),
    ]
    answer = verdict_on(result)
    assert result["verdict"] == "depends" and "% less to the same" in answer.headline
    assert answer.warnings == result["warnings"] == ["It missed."]
    # A policy that is named is no guess, and the warning holds on either side.
    named = gpuyard.compare(batch_cluster(CONVOY), (today, "fifo"))
    assert not named["guesses"] and "It missed." in named["warnings"]


def test_both_sides_of_todays_cluster_play_the_same_guess():
    today = batch_cluster(crowd(), calibration={"trusted": True, "guesses": ["fifo", "sjf"]})
    result = gpuyard.compare(today, gpuyard.load_scenario(today, {"cluster.0.hosts": 2}))
    assert [(each["a"], each["b"]) for each in result["guesses"]] == [("fifo",) * 2, ("sjf",) * 2]
    assert result["warnings"] == []


def test_a_guess_cannot_name_code():
    today = batch_cluster(CONVOY, calibration={"trusted": True, "guesses": ["fifo", "os:abort"]})
    with pytest.raises(gpuyard.InputError, match="no policy of ours is called 'os:abort'"):
        gpuyard.compare(today, today)


@pytest.mark.parametrize(
    ("recorded", "warning"), [(None, "is unchecked"), (9 * HOUR, "does not reproduce"), (30, None)]
)
def test_today_is_checked_against_the_recorded_waits(recorded, warning):
    today = batch_cluster([funded(8, "1h", recorded_wait=recorded)])
    warnings = gpuyard.compare(today, today)["warnings"]
    assert [warning in each for each in warnings] == [True] * bool(warning)


def test_more_hosts_fail_no_gate_and_their_price_is_given():
    """Twelve host-hours of work end at 12 h on one host, and at 2 h 50 min on six."""
    one, six = (batch_cluster(crowd(), cluster=[pool(hosts, price=2)]) for hosts in (1, 12))
    result = gpuyard.compare(one, six)
    assert result["b"]["metrics"]["occupancy"] < 0.4 and "occupancy" not in result["gates"]
    assert (result["verdict"], result["cost_parts"]["waste"]) == ("wins", pytest.approx(1))
    money = compare_tables.money_of(Comparison(**result).b)
    assert money["All GPU time"] == pytest.approx(2 * 96 * (2 + 50 / 60))
    assert [team["money"] for team in result["b"]["teams"].values()] == [2 * 48, 2 * 48]


def test_the_teams_money_adds_up_to_the_clusters():
    described = generated(warmup="12h")
    described["cluster"] = [pool(4, price=2), pool(2, name="fast", gpu="B200", price=5)]
    result = gpuyard.compare(described, (described, "fifo"), seeds="0")
    whole = compare_tables.money_of(Comparison(**result).a)["All GPU time"]
    assert whole == pytest.approx((32 * 2 + 16 * 5) * 36)
    assert result["verdict"] == "fails_gates" and "few_samples" in result["no_winner"]


def test_demand_may_change_on_one_side():
    today = batch_cluster(crowd(), hosts=6)
    result = gpuyard.compare(today, gpuyard.load_scenario(today, {"workload.load_scale": 2}))
    assert result["a"]["metrics"]["wait_max"] == 0 and result["b"]["metrics"]["wait_max"] == 1800
    assert "Demand differs: jobs arrive 2 times as fast in B." in verdict_on(result).points
    assert result["failed_gates"] == ["wait_p90", "wait_max"]
    assert (
        compare_tables.sides(Comparison(**result))[1]
        == "B: fifo on scenario with workload.load_scale=2"
    )


def test_generated_jobs_follow_demand_but_not_the_cluster():
    def jobs(changes):
        result = gpuyard.compare(
            generated(), gpuyard.load_scenario(generated(), changes), seeds="0"
        )
        return [sum(team["jobs"] for team in result[side]["teams"].values()) for side in "ab"]

    ours, theirs = jobs({"cluster.main.hosts": 40})
    _, busier = jobs({"cluster.main.hosts": 40, "workload.generate.funded_load": 1.5})
    assert ours == theirs < busier < 3 * ours


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [
        (generated(), generated(horizon="1d"), "different periods"),
        (scenario(crowd()), scenario(CONVOY), "few jobs are in both"),
    ],
)
def test_unrelated_workloads_are_refused(a, b, cause):
    with pytest.raises(gpuyard.InputError, match=f"have different jobs: .*{cause}"):
        gpuyard.compare(a, b)


def test_progress_counts_every_run_once():
    seen = []
    gpuyard.compare(batch_cluster(EVICTION), scenario(EVICTION), progress=lambda *n: seen.append(n))
    assert seen == [(done, 12) for done in range(1, 13)]  # 5 a side with shaking; B's half and none


def test_the_team_hit_hardest_is_the_one_whose_jobs_wait_longest_in_all():
    before = {
        name: {"jobs": jobs, "wait_mean": 600}
        for name, jobs in (("few", 2), ("some", 30), ("many", 900))
    }
    waits = {"few": 90_000, "some": 3000, "many": 1500}
    after = {name: own | {"wait_mean": waits[name]} for name, own in before.items()}
    assert [team.name for team in worst_hit_first(before, after)] == ["many", "some", "few"]


def test_compare_and_eval_give_one_verdict():
    described, options = generated(), {"seeds": "0:6", "objective": "jct", "measures": ["wait_p50"]}
    result = gpuyard.compare(described, (described, "sjf"), **options)
    (entry,) = gpuyard.evaluate(described, "sjf", **options)["results"]
    for key in ("cost", "cost_interval", "cost_parts", "verdict", "differences"):
        assert result[key] == entry[key]
    assert verdict_on(result).points[0].startswith("Wait, median") and result["cost"] != 1
    assert "(95% interval: " in verdict_on(result).points[0]

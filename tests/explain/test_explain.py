"""`explain` tells the story that the scenario was built to have."""

import tempfile

import pytest
from hypothesis import given, settings

import gpuyard
from gpuyard.policies.policy import Scorer
from gpuyard.policies.scorer import Weights
from tests.building import funded, generated, scenario, unallocated
from tests.checker import check
from tests.command import gpuyard_in
from tests.strategies import scenarios

CONTEST = scenario(
    [
        funded(8, "5h", id="old", team="a", min_runtime="2h"),
        funded(8, "1h", id="new", team="b", submit="30m"),
    ]
)


def linear(**weights):
    row = [weights.get(name, 0) for name in gpuyard.CANDIDATE_FEATURES]
    return Scorer("mine", Weights.of_linear(row))


def story(folder, described, job, policy="fair-share"):
    gpuyard.simulate(described, policy, out=folder)
    return " ".join(gpuyard.explain_job(folder, job).split())


def test_a_wait_names_the_rank_and_the_protected_job_in_the_way(tmp_path):
    told = story(tmp_path, CONTEST, "new")
    assert "waited 90.0 min, while its team ranked 1 of 2" in told
    assert "90.0 min: no room; nearest in main, where job old (team a) was protected" in told


def test_an_eviction_names_who_and_on_what_grounds(tmp_path):
    told = story(tmp_path, CONTEST, "old")
    assert "02:00:00 evicted by job new (team b): its protection was over" in told
    assert "a ranked 2 of 2, having used 200% of its share; b ranked 1 of 2" in told


def test_a_hold_a_drain_and_a_rejection_are_named(tmp_path):
    jobs = [
        funded(8, "3h"),
        funded(16, "1h", id="gang", submit=1),
        funded(8, 9, submit=2),
        funded(99),
    ]
    assert "the room in main was held for job gang" in story(tmp_path, scenario(jobs, hosts=2), "2")
    assert "rejected: it fits in no pool" in gpuyard.explain_job(tmp_path, "3")
    drained = scenario(
        [unallocated(8, "2h")], events=[{"at": 9, "drain": "main/0", "repair_after": "1h"}]
    )
    assert "60.0 min: too few of the hosts" in story(tmp_path, drained, "0")


def test_a_learned_policy_is_explained_by_its_features(tmp_path):
    """It waits rather than evict a funded job, and starts the debug job first."""
    policy = linear(starts_funded=1, debug=3, evicted_funded=-8)
    told = story(tmp_path, CONTEST, "new", policy)
    assert "3.0 h: it could have started in main, and the policy chose not to" in told
    assert "waiting beat its start; the features that decided: evicted_funded (+4.00)" in told
    told = story(tmp_path, scenario([funded(8, 9), funded(8, 9, kind="debug")]), "1", policy)
    assert "beat a start in main for job 0 (team default)" in told and "debug (+3.00)" in told


@settings(max_examples=25)
@given(scenarios)
def test_any_run_replays_and_every_eviction_is_told(described):
    with tempfile.TemporaryDirectory() as folder:
        gpuyard.simulate(described, "random", out=folder)
        record = check(folder)
        job = max(record.outcomes.values(), key=lambda outcome: outcome.preemptions).id
        evictions = sum(e.event == "evict" and e.job == job for e in record.events)
        assert gpuyard.explain_job(folder, job).count("evicted by") == evictions


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("moves.csv", "7200,", "7000,", "these moves do not fit"),
        ("moves.csv", ",new,", ",who,", "line 3: job: 'who' is not in this run"),
        ("job_table.csv", "new,", "young,", "is not in this run"),
        ("run.json", '"spec"', '"other"', "not a file that `gpuyard simulate` wrote"),
    ],
)
def test_a_record_that_was_changed_is_refused(tmp_path, file, old, new, message):
    gpuyard.simulate(CONTEST, out=tmp_path)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with pytest.raises(gpuyard.InputError, match=message):
        gpuyard.explain_job(tmp_path, "old")


def test_departures_from_fair_share_are_counted_and_explained():
    assert "otherwise in 0." in gpuyard.explain_policy("fair-share", generated(), seeds="0")
    told = gpuyard.explain_policy(
        linear(starts_funded=1, starts_unallocated=-2), generated(), seeds="0"
    )
    assert "It waits, where fair share starts an unallocated job" in told
    assert "Features that decided: starts_unallocated (+2.00)" in told


def test_the_command(tmp_path):
    gpuyard.simulate(CONTEST, out=tmp_path / "run")
    assert "evicted by job new" in gpuyard_in(tmp_path, "explain run --job old").stdout
    assert "would have chosen otherwise" in gpuyard_in(tmp_path, "explain run --policy fifo").stdout
    assert "no job has the id 'x'" in gpuyard_in(tmp_path, "explain run --job x", 1).stderr


@pytest.mark.parametrize("policy", ["slurm", "kai"])
def test_a_baseline_that_lists_its_victims_or_hosts_is_replayed(tmp_path, policy):
    gpuyard.simulate("flaky", policy, out=tmp_path)
    assert ",listed" in (tmp_path / "moves.csv").read_text()
    assert "Its status is" in gpuyard.explain_job(tmp_path, "50")


def costs_by_kind(policy):
    text = gpuyard.explain_policy(policy, generated(), seeds="0:2").rpartition("\n\n")[2]
    return {line[:19].strip(): float(line[19:25]) for line in text.splitlines()[1:6]}


def test_fair_share_in_its_own_place_changes_no_cost():
    assert set(costs_by_kind("fair-share").values()) == {1}


@pytest.mark.parametrize(
    ("feature", "kind"), [("starts_unallocated", "unallocated starts"), ("starts_funded", "starts")]
)
def test_the_kind_of_move_that_a_policy_spoils_is_the_one_that_fair_share_mends(feature, kind):
    weights = {"fair_share_pick": 10, "starts_unallocated": 1, "starts_funded": 1, "holds": -1} | {
        feature: -100
    }
    linear = Weights.of_linear([weights.get(name, 0) for name in gpuyard.CANDIDATE_FEATURES])
    costs = costs_by_kind(Scorer("spoilt", linear))
    assert min(costs, key=costs.get) == kind and costs[kind] < 1.1 < costs["nothing"]

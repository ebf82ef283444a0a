"""A snapshot goes through the engine, and gives what the simulator would do."""

import copy
import json
import re
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuyard
from gpuyard.envs.episode import Episode
from gpuyard.envs.transitions import DONE, MAX_CANDIDATES
from gpuyard.errors import InputWarning
from gpuyard.policies.policy import Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.serve.snapshots import Decider
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS
from gpuyard.sim.run import Run
from gpuyard.sim.step import make_move
from gpuyard.sim.tables.records import ENTRIES
from tests.building import generated
from tests.strategies import snapshot_scenarios

pytestmark = pytest.mark.filterwarnings("ignore:The snapshot lacks")


def snapshot(jobs, hosts=1, **more):
    return {
        "format": 1,
        "now": 100_000,
        "hosts": [{"name": f"n{n}", "gpu": "H100", "gpus": 8} for n in range(hosts)],
        "jobs": [{"id": str(row), "submit": 0} | job for row, job in enumerate(jobs)],
    } | more


def running(gpus, *on, **more):
    return {"gpus": gpus, "on": list(on), "start": 99_000} | more


def started(decisions):
    return {start["job"]: start["hosts"] for start in decisions["starts"]}


def compare_passes(described, name, every=1):
    """Play a run. At the start of passes, ask a snapshot; then see what the simulator does."""
    policy, asked = gpuyard.load_policy(name), []
    run = Run.start(gpuyard.load_scenario(described), 0)
    episode, passes = Episode(run, MAX_CANDIDATES), 0
    while not episode.status & DONE:
        world = run.state.world
        passes += 1
        taken = gpuyard.take_snapshot(episode.view) if passes % every == 0 else None
        first_line, now, changes = int(world["log_count"]), int(world["now"]), world["changes"]
        while not episode.status & DONE and (world["now"], world["changes"]) == (now, changes):
            last_line = int(world["log_count"])
            action = policy(episode.observation, episode.view)
            if action:
                twin = copy.copy(run.state)
                make_move(twin, twin.candidates[action - 1].item()[:4])
                last_line, changes = int(twin.world["log_count"]), changes + 1
            episode.step(action)
        if taken is not None:
            decided = gpuyard.decide(json.loads(json.dumps(taken)), policy)
            asked.append((run.state.log[first_line:last_line].copy(), decided))
    ids, names = run.jobs["id"], run.scenario.spec.host_names
    for lines, decided in asked:
        kinds = np.array(ENTRIES)[lines["kind"]]
        assert decided["fallback"] is None
        theirs = [(ids[int(e["job"])], names[e["host"]]) for e in lines[kinds == "dispatch"]]
        ours = [(start["job"], host) for start in decided["starts"] for host in start["hosts"]]
        assert sorted(ours) == sorted(theirs)
        theirs = [(ids[int(e["job"])], ids[int(e["value"])]) for e in lines[kinds == "evict"]]
        assert [(e["job"], e["by"]) for e in decided["evictions"]] == theirs
        for hold in decided["holds"]:
            own = lines[(kinds == "hold") & (lines["job"] == ids.index_of(hold["job"]))]
            held = sorted(names[h] for h in own["host"][-len(hold["hosts"]) :])
            assert held == ([] if "already" in hold["reason"] else sorted(hold["hosts"]))
    return [decided for _, decided in asked]


@pytest.mark.parametrize("policy", ["fair-share", "pretrained"])
def test_snapshots_taken_mid_simulation_give_the_simulators_decisions(policy):
    events = [{"at": "9h", "drain": "main/1", "repair_after": "2h"}]
    answers = compare_passes(
        generated(events=events, limits=[{"per": "team", "max_jobs": 5}]), policy, every=2
    )
    for kind in ("starts", "evictions", "holds"):
        made = [each for answer in answers for each in answer[kind]]
        assert len(made) > 10 and all(each["reason"] for each in made)


@given(snapshot_scenarios, st.integers(0, 9))
def test_a_snapshot_shows_a_policy_what_the_simulator_shows_it(described, seed):
    rng, seen = np.random.default_rng(seed), []
    episode = Episode(Run.start(gpuyard.load_scenario(described), 0), MAX_CANDIDATES)
    for _ in range(rng.integers(25)):
        episode.step(int(rng.choice(np.flatnonzero(episode.observation["action_mask"]))))
    if not episode.status & DONE:
        gpuyard.decide(gpuyard.take_snapshot(episode.view), lambda obs, view: seen.append(obs))
        np.testing.assert_equal(seen[0], episode.observation)


def test_a_protected_or_unevictable_job_is_never_a_victim():
    jobs = [
        running(8, "n0", team="a", min_runtime=3600),
        running(8, "n1", team="a", min_runtime=60, evictable=False),
        running(8, "n2", team="a", min_runtime=0, evictable=False),
        running(8, "n3", team="a", min_runtime=60),
        *[{"gpus": 8, "team": "b"}] * 2,
    ]
    decided = gpuyard.decide(snapshot(jobs, 4, usage={"a": {"used": 10**7}}), "fair-share")
    assert started(decided) == {"4": ["n3"]}
    assert [(e["job"], e["by"]) for e in decided["evictions"]] == [("3", "4")]
    assert "over its share" in decided["evictions"][0]["reason"]
    (hold,) = decided["holds"]
    assert (hold["job"], hold["hosts"], hold["until"]) == ("5", ["n0"], 102_600)


def test_host_sets_and_what_others_have_taken_are_respected():
    jobs = [{"gpus": 4, "host_set": "last"}, {"gpus": 8}, {"gpus": 16, "host_set": "last"}]
    described = snapshot(jobs, 3, host_sets={"last": ["n2"]})
    described["hosts"][0]["taken"] = {"gpus": 1}
    decided = gpuyard.decide(described, "fifo")
    assert started(decided) == {"0": ["n2"], "1": ["n1"]}
    assert decided["rejected"] == [{"job": "2", "reason": "too few hosts are in its host set"}]


def test_a_hold_passed_back_keeps_its_hosts_and_lapses_with_its_job():
    jobs = [running(8, "n0", estimate=2000), {"gpus": 16}]
    holds = gpuyard.decide(snapshot(jobs, 2), "fair-share")["holds"]
    jobs.append({"gpus": 8, "submit": 5})
    assert started(gpuyard.decide(snapshot(jobs, 2, holds=holds), "fair-share")) == {}
    jobs[1]["id"] = "another"
    assert started(gpuyard.decide(snapshot(jobs[::2], 2, holds=holds), "fifo")) == {"1": ["n1"]}


def test_no_start_evicts_once_the_limit_is_reached():
    jobs = [*[running(2, "n0", min_runtime=0)] * 3, *[{"gpus": 2}] * 4]
    decided = gpuyard.decide(snapshot(jobs), "fair-share", max_evictions=1)
    assert (len(decided["starts"]), len(decided["evictions"])) == (2, 1)


def test_a_time_may_be_spelt_as_in_a_job_table():
    jobs = [running(8, "n0", min_runtime="1h", estimate="8h", time_limit="1d"), {"gpus": 8}]
    (hold,) = gpuyard.decide(snapshot(jobs), "fair-share")["holds"]
    assert hold["until"] == 99_000 + 8 * 3600


def test_a_team_that_the_budgets_lack_ranks_last_and_fails_nothing():
    jobs = [{"gpus": 8, "team": "vison"}, {"gpus": 8, "team": "lab"}, {"gpus": 8, "team": "vision"}]
    budgets, usage = {"lab": {"share": 1, "children": {"vision": 1}}}, {"gone": {"used": 5}}
    with pytest.warns(InputWarning, match="lack 'lab', 'vison'"):
        decided = gpuyard.decide(snapshot(jobs, 2, budgets=budgets, usage=usage), "fair-share")
    assert list(started(decided)) == ["2", "0"]


@pytest.mark.parametrize("terms", [{"resumable": False}, {"kind": "interactive"}])
@pytest.mark.parametrize("min_runtime", [0, 60])
def test_a_job_that_would_end_for_good_is_evicted_only_if_it_agrees(terms, min_runtime):
    def evictions(**more):
        jobs = [running(8, "n0", min_runtime=min_runtime, **terms, **more), {"gpus": 8}]
        jobs[1]["priority"] = 1
        return gpuyard.decide(snapshot(jobs), "fair-share")["evictions"]

    assert evictions() == [] and "ends for good" in evictions(evictable=True)[0]["reason"]


@pytest.mark.parametrize(
    ("policy", "given", "lacks"),
    [
        ("fifo", {}, None),
        ("fair-share", {}, "usage.used"),
        ("fair-share", {"usage": {"a": {"used": 1}}}, None),
        ("qssf", {"usage": {}}, "history"),
        ("qssf", {"usage": {}, "history": []}, None),
        (lambda *_: 1, {"usage": {"a": {"used": 1}}}, "usage.week_owed, usage.week_delivered"),
    ],
)
def test_it_says_what_the_policy_needs_and_the_snapshot_lacks(policy, given, lacks, recwarn):
    jobs = [{"gpus": 8, "team": team} for team in "ab"]
    said = gpuyard.decide(snapshot(jobs, **given), policy)["warnings"]
    assert [re.search("lacks (.*), so", each)[1] for each in said] == [lacks] * bool(lacks)
    assert [str(each.message) for each in recwarn] == said


def test_jobs_that_already_run_past_a_cap_count_against_it_and_fail_nothing():
    jobs = [running(8, "n0", team="a"), *[running(1, "n1", team="b", qos="q")] * 2]
    jobs += [{"gpus": 1, "team": "a"}, *({"gpus": 1, "team": "b", "qos": qos} for qos in "qr")]
    budgets, limits = (
        {"a": {"share": 1, "max_gpus": 4}, "b": 1},
        [{"when": {"qos": "q"}, "max_jobs": 1}],
    )
    decided = gpuyard.decide(snapshot(jobs, 2, budgets=budgets, limits=limits), "fair-share")
    assert started(decided) == {"5": ["n1"]}


def test_a_cluster_with_no_jobs_has_no_decisions():
    assert gpuyard.decide(snapshot([]))["starts"] == []


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (lambda obs, view: 1 / 0, "ZeroDivisionError"),
        (lambda obs, view: float("nan"), "returned nan"),
        (lambda obs, view: 77, "77 is masked"),
        (Scorer("broken", Weights.of_linear(np.full(CANDIDATE_COLUMNS, np.nan))), "NaN"),
    ],
)
def test_a_failing_policy_gives_way_to_fair_share(policy, cause):
    decided = gpuyard.decide(snapshot([{"gpus": 1}]), policy)
    assert cause in decided["fallback"]
    assert (decided["policy"], started(decided)) == ("fair-share", {"0": ["n0"]})


def test_a_policy_that_hangs_gives_way_until_it_returns():
    release = threading.Event()
    decider = Decider(lambda obs, view: int(release.wait()), timeout=0.2)
    decider.rehearse()
    answers = [decider.decide(snapshot([{"gpus": 1}])) for _ in range(2)]
    assert "more than 0.2 s" in answers[0]["fallback"] and "earlier" in answers[1]["fallback"]
    assert all(started(answer) == {"0": ["n0"]} for answer in answers)
    release.set()
    decider._last.result()
    decider.timeout = 60
    assert decider.decide(snapshot([{"gpus": 1}]))["fallback"] is None


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ([], "the top level: expected keys"),
        (snapshot([], format=2), "format: should be 1"),
        (snapshot([{"gpus": -1}]), r"jobs\[0\].gpus: should be greater than 0"),
        (snapshot([{"gpus": 1, "gpu": 1}]), r"jobs\[0\].gpu: unknown key"),
        (snapshot([{"gpus": 1, "id": "x"}] * 2), r"jobs\[1\].id: another job"),
        (snapshot([running(1, "n7")]), r"jobs\[0\].on: no host is called 'n7'"),
        (snapshot([running(16, "n0")], 2), "it takes 2 hosts"),
        (snapshot([running(5, "n0")] * 2), r"hosts\[0\]: 10 of its GPUs are in use, and it has 8"),
        (snapshot([{"gpus": 1, "on": ["n0"]}]), r"jobs\[0\].start"),
        (snapshot([{"gpus": 1, "min_runtime": "soon"}]), r"\[0\].min_runtime: 'soon' is not a"),
        (snapshot([{"gpus": 1, "host_set": "x"}]), "no such host set"),
        (snapshot([running(1, "n0", submit=99_001)]), r"\[0\].start: it is before the job was"),
        (snapshot([running(1, "n0", start=100_001)]), r"jobs\[0\].start: it is after now"),
        (snapshot([], since=10**6), "since: it is after now"),
    ],
)
def test_a_wrong_snapshot_names_the_place(wrong, message):
    with pytest.raises(gpuyard.InputError, match=message):
        gpuyard.decide(wrong, "fifo")


def test_a_lone_surrogate_is_refused_wherever_it_stands():
    """JSON can spell one, and it is not text. Each name in turn gets one, at all of its uses."""
    job = dict.fromkeys(("team", "workload", "gpu_types", "tolerations", "host_set"))
    jobs = [running(8, "@host"), {"id": "@id", "gpus": 8}]
    whole = snapshot(
        [each | {key: f"@{key}" for key in job} for each in jobs],
        budgets={"@team": 1, "@idle": {"share": 1, "children": {"@child": 1}}},
        usage={"@team": {"used": 1}},
        speeds={"@workload": {"@gpu_types": 1}},
        host_sets={"@host_set": ["@host"]},
        holds=[{"job": "@holder", "hosts": ["@host"]}],
    )
    host = {"name": "@host", "gpu": "@gpu_types", "pool": "@pool", "taints": ["@tolerations"]}
    text = json.dumps(whole | {"hosts": [host | {"gpus": 8}]})
    assert gpuyard.decide(json.loads(text), "fair-share")["holds"]
    for name in {*re.findall(r'"(@\w+)"', text), "gpus", "used", "now"}:
        with pytest.raises(gpuyard.InputError):
            gpuyard.decide(json.loads(text.replace(f'"{name}"', r'"x\ud800"')), "fair-share")

"""The guards: what each promises, and that a policy keeps them wherever it plays."""

import dataclasses
import json

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuyard
from gpuyard.envs.guards import GUARDS
from gpuyard.policies.loader import SHIPPED
from gpuyard.policies.policy import Function, Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.policies.storage import save_policy
from gpuyard.serve.snapshots import Decider
from gpuyard.sim.run import Run
from tests.building import HOUR, ROOT, funded, generated, play, scenario, starts
from tests.strategies import scenarios, seeds

DAY = 24 * HOUR


def env_of(described, guards, **options):
    env = gym.make("gpuyard/Cluster-v0", scenario=described, guards=guards, **options).unwrapped
    env.reset(seed=0)
    return env


def scorer(guards=(), **weights):
    linear = [weights.get(name, 0) for name in gpuyard.CANDIDATE_FEATURES]
    return Scorer("scorer", Weights.of_linear(linear), guards=guards)


def two_jobs(added=0, urgent=None, low=None):
    jobs = [
        {"id": "urgent", "submit": 7000, "gpus": 8, "priority": 1000 + added} | (urgent or {}),
        {"id": "low", "submit": 7000, "gpus": 8, "priority": added} | (low or {}),
    ]
    hosts = [{"name": "n0", "gpu": "H100", "gpus": 8}]
    return {"format": 1, "now": 7200, "hosts": hosts, "jobs": jobs}


traits = st.fixed_dictionaries(
    {
        "submit": st.integers(0, 7200),
        "estimate": st.none() | st.integers(1, 10**6),
        "gpus": st.sampled_from([5, 8]),
    }
)


@pytest.mark.parametrize("policy", SHIPPED)
@given(st.integers(-2000, 2000), traits, traits)
def test_of_two_jobs_for_one_host_the_higher_priority_starts(policy, added, urgent, low):
    decided = gpuyard.decide(two_jobs(added, urgent, low), policy)
    assert [start["job"] for start in decided["starts"]] == ["urgent"]


def test_it_is_the_guard_that_keeps_priorities():
    for guards, first in (((), "low"), (("priority",), "urgent")):
        policy = scorer(guards, starts_funded=1, priority_rank=-1)
        assert gpuyard.decide(two_jobs(), policy)["starts"][0]["job"] == first


@pytest.mark.parametrize(
    ("other", "may_start"),
    [({"gpus": 4}, False), ({"gpus": 8}, True), ({"gpus": 4, "team": "b"}, True)],
    ids=["fits", "does not fit", "is another team's"],
)
def test_a_job_waits_only_for_one_of_its_team_that_could_start_in_its_place(other, may_start):
    jobs = [funded(4, team="a"), funded(1, team="a", submit=10)]
    env = env_of(
        scenario([*jobs, funded(**{"team": "a", "submit": 10, "priority": 1} | other)]), "priority"
    )
    env.step(1)
    offers = env.view().candidates
    assert (1 in offers.job[offers.verb != "hold"]) == may_start


@pytest.mark.parametrize("policy", SHIPPED)
def test_adding_to_every_priority_changes_no_schedule(policy):
    loaded, events = gpuyard.load_scenario(generated()), []
    for added in (0, 1000):
        jobs = loaded.jobs(0).with_columns(loaded.jobs(0)["priority"] + added)
        run = Run.start(dataclasses.replace(loaded, workload=jobs), 0)
        assert run.state.jobs["priority"].min() == added
        gpuyard.load_policy(policy).play(run)
        events.append(run.events())
    assert events[0].equals(events[1])


def a_gang_among_small_jobs(days=7):
    """A load of 0.75, of the gang's own team."""
    small = [funded(4, "2h", submit=at, estimate="2h") for at in range(0, days * DAY, 1200)]
    return scenario([*small, funded(16, "1h", id="gang", submit="2h", estimate="1h")], hosts=4)


@pytest.mark.parametrize("policy", SHIPPED)
def test_a_gang_is_not_starved_by_its_teams_small_jobs(policy):
    assert starts(play(a_gang_among_small_jobs(), policy))["gang"] < 2.5 * DAY


@pytest.mark.parametrize("guards", [(), ("no-starvation",), GUARDS])
@pytest.mark.parametrize("holds", [-9, 1], ids=["never holds", "holds, and takes the hosts back"])
def test_a_policy_that_tries_to_starve_a_gang_manages_it_only_unguarded(guards, holds):
    policy = scorer(
        guards,
        starts_funded=5,
        holds=holds,
        gang=-9 * (holds < 0),
        pool_fraction=-20 * (holds > 0),
        hold_size=20 * (holds > 0),
    )
    waited = starts(play(a_gang_among_small_jobs(4), policy))["gang"] - 2 * HOUR
    assert 2 * DAY <= waited <= 2 * DAY + 2.5 * HOUR if guards else waited > 3.5 * DAY


@pytest.mark.parametrize("seed", range(12))
def test_an_overdue_job_gets_fair_shares_move_and_keeps_its_hold_against_those_behind(seed):
    """The policy starts the youngest jobs, ends holds where it can, and starts no gang."""
    rng = np.random.default_rng(seed)
    jobs = [
        funded(
            int(rng.choice([2, 4, 8, 16, 24], p=[0.3, 0.3, 0.25, 0.1, 0.05])),
            int(rng.uniform(1, 14) * HOUR),
            submit=int(rng.uniform(0, 8 * DAY)),
            estimate=int(rng.uniform(1, 14) * HOUR),
            team=str(rng.choice(["a", "b", "c"])),
            priority=int(rng.integers(2)),
        )
        for _ in range(90)
    ]
    guards = GUARDS if seed % 2 else "no-starvation"
    env, ended, waits = env_of(scenario(jobs, hosts=4, tick="30m"), guards), False, []
    while not ended:
        view = env.view()
        offers, by_number = view.candidates, dict(zip(view.jobs.job, view.jobs, strict=True))
        overdue = {j for j, job in by_number.items() if view.now - job.queued_since >= 2 * DAY}
        for offer in offers:
            holder = view.pools.holder[offer.pool]
            if offer.fair_share:
                assert offer.job not in overdue, "it should have been made without asking"
            elif offer.verb != "start" and holder in overdue - {offer.job}:
                ours, theirs = by_number[offer.job], by_number[holder]
                ranks = view.teams.rank[ours.team], view.teams.rank[theirs.team]
                places = (-ours.priority, -theirs.priority) if ours.team == theirs.team else ranks
                assert offer.verb == "take_over" and (places[0], offer.job) < (places[1], holder)
        liked = [
            (by_number[offer.job].gpus <= 8) * (offer.job + 1000 * (offer.verb == "take_over"))
            for offer in offers
        ]
        action = 1 + int(np.argmax(liked)) if max(liked) > 0 or not view.can_wait else 0
        _, _, ended, _, info = env.step(action)
        waits.append(info.get("metrics", {}).get("wait_max"))
    assert waits[-1] >= 2 * DAY, "some job was overdue"


@given(scenarios, seeds)
def test_guards_only_take_moves_off_and_leave_a_choice(described, seed):
    rng, env, ended = np.random.default_rng(seed), env_of(described, GUARDS), False
    while not ended and len(offers := (view := env.view()).candidates):
        assert len(offers) + view.can_wait > 1
        for offer in offers[(offers.verb == "hold") & ~offers.fair_share]:
            assert view.pools.holder[offer.pool] in (-1, offer.job)
        _, _, *endings, _ = env.step(rng.choice(np.flatnonzero(env.action_masks())))
        ended = any(endings)


@given(scenarios, seeds)
def test_a_guarded_policy_that_predicts_keeps_the_rules(described, seed):
    policy = dataclasses.replace(scorer(GUARDS), sampling_seed=seed % 2**32, predicts=True)
    assert play(described, policy).end > 0


def test_fair_share_is_the_same_under_the_guards():
    env, ended = env_of(generated(), GUARDS), False
    while not ended:
        _, _, _, ended, info = env.step(gpuyard.load_policy("fair-share")(None, env.view()))
    assert info["metrics"] == gpuyard.simulate(generated())


def test_a_policy_plays_the_same_from_its_file_as_onnx_and_in_any_environment(tmp_path):
    rng = np.random.default_rng(0)
    weights = Weights(*(rng.normal(0, 0.5, a.shape).astype("f4") for a in Weights.zeros(8)))
    policy = Scorer("p", weights, sampling_seed=3, guards=GUARDS)
    expected = gpuyard.simulate(generated(), policy)
    assert expected != gpuyard.simulate(generated(), dataclasses.replace(policy, guards=()))
    save_policy(path := tmp_path / "p.safetensors", policy)
    for stored in (path, gpuyard.export_onnx(path, tmp_path / "p.onnx")):
        assert gpuyard.load_policy(stored).guards == GUARDS
        assert gpuyard.simulate(generated(), stored) == expected
        assert gpuyard.simulate(generated(), Function("", gpuyard.load_policy(stored))) == expected


def test_proposed_moves_are_guarded_too():
    jobs = [funded(4), funded(4, priority=1), funded(1, submit="1h")]

    def both(view):
        return [gpuyard.Candidate(job, 0) for job in view.jobs.job]

    assert env_of(scenario(jobs), "priority", candidates=both).view().candidates.job.tolist() == [1]


def test_a_policys_guards_end_with_its_turn():
    env = env_of(generated(warmup="1d"), (), warm_up_with="pretrained")
    assert env._episode.run.state.world["guards"] == 0


def test_an_unknown_guard_is_refused():
    with pytest.raises(gpuyard.InputError, match="did you mean 'no-starvation'"):
        env_of(generated(), ["no_starvation"])


def test_a_daemon_warns_of_a_stored_policy_with_no_guards():
    stored = ROOT / "tests/formats/1"
    for name in ("ppo", "policy.onnx"):
        assert "may reverse priorities or starve" in Decider(stored / name, None).warning
    assert [Decider(name, None).warning for name in ("fifo", *SHIPPED)] == [None] * 5
    snapshot = json.loads((stored / "snapshot.json").read_text())
    assert gpuyard.decide(snapshot, stored / "ppo")["fallback"] is None

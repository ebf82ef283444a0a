"""The examples do what they say, on scenarios that are small enough for a test."""

import importlib
import runpy

import numpy as np

import gpuyard
from tests.building import ROOT, funded, generated, play, run, scenario, starts

LOOK_AHEAD, PICK_HOSTS = (
    f"{ROOT}/examples/{name}.py:policy" for name in ("look_ahead", "pick_hosts")
)
# One runs at a time. Fair share starts the long job, which is the oldest, and the others wait 4 h.
LONG_THEN_SHORT = [funded(7, "4h", estimate="4h"), *[funded(6, "5m", estimate="5m")] * 3]
SHORTEST_FIRST = {"0": 900, "1": 0, "2": 300, "3": 600}


def test_ppo_learns_to_let_short_jobs_go_first(tmp_path, monkeypatch):
    """It samples, so one run proves nothing: random moves find the best order one time in four."""
    ppo = importlib.import_module("examples.ppo")
    for name, value in {"NUM_ENVS": 4, "NUM_STEPS": 64, "NUM_MINIBATCHES": 4}.items():
        monkeypatch.setattr(ppo, name, value)
    queue = gpuyard.load_scenario(scenario(LONG_THEN_SHORT))
    trained = ppo.train(queue, tmp_path, seed=0, updates=30, validate_every=30)
    steps = np.loadtxt(tmp_path / "curve.csv", delimiter=",", skiprows=1, usecols=0)
    assert steps.tolist() == [0, 7680]

    def share_in_the_best_order(actor):
        policy = gpuyard.batched(lambda obs, views: ppo.sample(actor, obs), observation="packed")
        longest = [gpuyard.simulate(queue, policy)["wait_max"] for _ in range(30)]
        return np.mean(np.array(longest) == SHORTEST_FIRST["0"])

    assert share_in_the_best_order(ppo.Actor()) < 0.5 < share_in_the_best_order(trained)


def test_the_look_ahead_finds_that_short_jobs_should_go_first():
    assert starts(run(LONG_THEN_SHORT, "fair-share", estimates="exact"))["0"] == 0
    assert starts(run(LONG_THEN_SHORT, LOOK_AHEAD, estimates="exact")) == SHORTEST_FIRST


def test_the_look_ahead_keeps_to_fair_share_where_that_is_best():
    played = run(LONG_THEN_SHORT[::-1], LOOK_AHEAD, estimates="exact")
    assert starts(played) == {"0": 0, "1": 300, "2": 600, "3": 900}


def test_pick_hosts_puts_a_small_job_beside_the_longest_one():
    """Fair share takes the tightest fit, which is beside the job that ends first."""
    jobs = [
        funded(4, "10h", estimate="10h", id="long"),
        funded(6, "1h", estimate="1h", id="short"),
        funded(2, "1h", submit="1m", id="small"),
    ]
    for policy, neighbour in (("fair-share", "short"), (PICK_HOSTS, "long")):
        hosts = {stay.job: stay.hosts for stay in run(jobs, policy, hosts=2).stays}
        assert hosts["small"] == hosts[neighbour] and hosts["long"] != hosts["short"]


def test_pick_hosts_names_only_legal_moves():
    assert play(generated(horizon="8h"), PICK_HOSTS).metrics["illegal_share"] == 0


def test_the_dataset_is_a_chain_of_fair_shares_moves(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["dataset.py", str(tmp_path / "data.npz"), "200"])
    runpy.run_path(str(ROOT / "examples/dataset.py"), run_name="__main__")
    with np.load(tmp_path / "data.npz") as stored:
        data = dict(stored)
    assert {len(column) for column in data.values()} == {200}
    for key in ("candidates", "cluster", "action_mask"):
        assert np.array_equal(data[f"next_{key}"][:-1], data[key][1:])
    picks = data["candidates"][..., list(gpuyard.CANDIDATE_FEATURES).index("fair_share_pick")]
    assert np.array_equal(data["action"], np.where(picks.any(1), 1 + picks.argmax(1), 0))
    assert {0, 1} <= set(data["action"]) and data["reward"].sum() < 0 < data["dt"].sum()

"""Every torch learner trains every network, and the policy then runs without its code or torch."""

import dataclasses
import functools
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import gpuyard
from gpuyard.agents import tracing
from gpuyard.agents.actor import LEAST_SCORE, Actor, features_without
from gpuyard.envs.episode import Episode
from gpuyard.leaderboard.entries import record_of, rerunnable
from gpuyard.policies.policy import Function, live_rows
from gpuyard.policies.storage import save_policy
from gpuyard.sim.run import Run
from gpuyard.training.checkpoints import RunFolder
from gpuyard.training.rollouts.batches import Decisions
from gpuyard.training.rollouts.device import OnDevice
from gpuyard.training.rollouts.tables import PackedRows, graph_tables, join
from gpuyard.training.validation import Validator
from tests.building import ROOT, generated

SMALL = gpuyard.load_scenario(generated())
BATCH = {"envs": 2, "rollout": 64, "minibatch": 64}
QUICK = BATCH | {"validation_seeds": 1, "device": "cpu"}
OWN = f"{ROOT}/examples/own_network.py:Victims"
NETWORKS = ["attention", "graph", OWN]
pytestmark = pytest.mark.xdist_group("networks")  # so that each is traced once


@pytest.fixture(scope="module", autouse=True)
def traced_once():
    trace, models = tracing.trace, {}

    def remembered(network, name, features, reads):
        if (key := json.dumps([name, features])) not in models:
            models[key] = trace(network, name, features, reads)
        return models[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tracing, "trace", remembered)
        yield


@functools.cache
def random_actor(network):
    torch.manual_seed(0)
    actor = Actor(network, 32, features_without(["size"] if network == OWN else []))
    for weight in actor.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    return actor


def events_of(policy, seed=0):
    policy.play(run := Run.start(SMALL, seed))
    return run.events()


@pytest.mark.parametrize("network", NETWORKS)
def test_the_policy_scores_one_decision_as_the_network_scores_it_in_a_shuffled_batch(network):
    actor, episode = random_actor(network), Episode(Run.start(SMALL, 0), 128)
    policy, tables, clusters, scores = actor.policy(), [], [], []
    for _ in range(300):
        rows, address = live_rows(episode.observation), np.array([episode.run.state.address])
        candidates = {"candidate": PackedRows(rows, np.array([len(rows)]))}
        tables.append(candidates | graph_tables(address, actor.reads))
        clusters.append(episode.observation["cluster"])
        scores.append(policy.scores(episode.observation, episode.view)[1:])
        episode.step(1)
    assert all(len(table.rows) for table in join(tables).values())
    order = np.random.default_rng(0).permutation(len(scores))
    inputs = Decisions(join(tables), torch.tensor(np.array(clusters)), torch.device("cpu")).inputs(
        order
    )
    expected = np.concatenate([scores[at] for at in order])
    np.testing.assert_allclose(actor(inputs).detach(), expected, atol=1e-4)


def test_the_teams_alone_are_those_of_the_whole_graph():
    runs = [Run.start(SMALL, seed) for seed in range(3)]
    for hours, run in enumerate(runs):
        gpuyard.load_policy("fair-share").play(run, until=3600 * (1 + hours))
    addresses = np.array([run.state.address for run in runs])
    alone, whole = (graph_tables(addresses, reads) for reads in (["team"], ["team", "job"]))
    assert len(np.unique(alone["team"].rows, axis=0)) > alone["team"].counts[0]
    np.testing.assert_equal(vars(alone["team"]), vars(whole["team"]))


def test_under_attention_a_candidate_sees_the_others_and_the_teams_of_its_own_decision_only():
    obs = {
        "cluster": torch.rand(2, len(gpuyard.CLUSTER_FEATURES)),
        "candidate": torch.rand(3, len(gpuyard.CANDIDATE_FEATURES)),
        "team": torch.rand(2, 7),
    }
    obs |= {"candidate_batch": torch.tensor([0, 0, 1]), "team_batch": torch.tensor([0, 1])}
    actor = random_actor("attention")
    for table, row, changed in (("candidate", 1, [1, 1, 0]), ("team", 1, [0, 0, 1])):
        other = obs | {table: obs[table].index_fill(0, torch.tensor(row), -1)}
        assert (actor(other) != actor(obs)).tolist() == changed


@pytest.mark.parametrize("network", ["attention", "graph"])
def test_a_run_is_the_same_alone_in_a_batch_step_by_step_and_exported(tmp_path, network):
    policy = random_actor(network).policy(sampling_seed=5)
    policy.play_together(runs := [Run.start(SMALL, seed) for seed in range(3)])
    exported = gpuyard.load_policy(gpuyard.export_onnx(policy, tmp_path / "p.onnx"))
    OnDevice("", random_actor(network), sampling_seed=5).play_together(
        [live := Run.start(SMALL, 0)]
    )
    assert runs[0].events().equals(events_of(policy))
    assert runs[0].events()[:200].equals(live.events()[:200]), "until rounding parts them"
    assert runs[1].events().equals(events_of(Function("", policy), 1))
    assert runs[2].events().equals(events_of(exported, 2))


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("algo", ["ppo", "imitate", "maskable-ppo"])
def test_every_learner_trains_every_network_and_resumes(tmp_path, algo, network):
    dropped = ["size"] if network == OWN else []
    quick = {key: value for key, value in QUICK.items() if algo != "imitate" or key not in BATCH}
    options = quick | {"algo": algo, "network": network, "drop_features": dropped}
    policy = gpuyard.load_policy(gpuyard.train(SMALL, out=tmp_path, steps=100, **options))
    assert policy.architecture["name"] == network.rpartition("/")[2]
    assert ("size" in policy.features["candidate"]) == (not dropped)
    _, before, first = RunFolder(tmp_path).load_checkpoint()
    gpuyard.train(SMALL, out=tmp_path, resume=True, steps=before.steps + 1)
    second = RunFolder(tmp_path).load_checkpoint()[2]
    context = [key for key in first if key.endswith(("project.weight", "embed_job.0.weight"))]
    assert any(not np.array_equal(first[key], second[key]) for key in context)


def test_init_takes_the_same_network_or_grows_an_mlp_into_it():
    trained, fresh = random_actor("attention"), Actor("attention", 32, features_without([]))
    fresh.load(trained.policy())
    torch.testing.assert_close(fresh.state_dict(), trained.state_dict())
    grown, linear = Actor("attention", 32), gpuyard.load_policy("tuned-linear")
    grown.load(linear)
    assert events_of(dataclasses.replace(grown.policy(), guards=linear.guards)).equals(
        events_of(linear)
    )
    with pytest.raises(gpuyard.InputError, match="is the network attention, and this run trains"):
        Actor("graph", 32).load(trained.policy())


def test_the_file_is_played_explained_served_and_ranked_without_its_code_or_torch(tmp_path):
    save_policy(path := tmp_path / "p.safetensors", random_actor(OWN).policy(sampling_seed=1))
    shutil.copy(ROOT / "tests/formats/1/snapshot.json", tmp_path)
    (tmp_path / "s.yaml").write_text(json.dumps(generated()))
    script = """
import json, sys
sys.modules["torch"] = sys.modules["onnx"] = None
import gpuyard, polars
gpuyard.simulate("s.yaml", "p.safetensors", out="run")
print(gpuyard.explain_job("run", polars.read_csv("run/runs.csv")["job"][9]))
print(gpuyard.decide(json.load(open("snapshot.json")), "p.safetensors")["fallback"], "fell back")
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert b"None fell back" in done.stdout, done.stderr.decode()
    assert b"the features that decided" in done.stdout or b"samples, and drew" in done.stdout
    policy = gpuyard.load_policy(path)
    with rerunnable(path, record_of(policy)) as entered:
        assert events_of(entered).equals(events_of(policy))


def test_explain_names_the_feature_that_a_network_goes_by():
    actor = Actor("graph", 32)
    actor.network.linear.data[list(gpuyard.CANDIDATE_FEATURES).index("estimate")] = 50
    actor.network.linear.data[list(gpuyard.CANDIDATE_FEATURES).index("starts_funded")] = 1
    assert "Features that decided: estimate" in gpuyard.explain_policy(actor.policy(), SMALL)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return obs['teams']", "fails, given cluster, candidate, candidate_batch: KeyError"),
        ("return self.score(obs['cluster'])", "gives 2 scores for 3 candidates"),
    ],
)
def test_a_network_that_gives_no_score_for_each_candidate_is_refused(tmp_path, body, message):
    (tmp_path / "wrong.py").write_text(
        "import torch\nclass Net(torch.nn.Module):\n"
        "    def __init__(self, sizes, width):\n        super().__init__()\n"
        "        self.score = torch.nn.Linear(sizes['cluster'], 1)\n"
        f"    def forward(self, obs):\n        {body}\n"
    )
    with pytest.raises(gpuyard.InputError, match=message):
        gpuyard.train(SMALL, out=tmp_path / "run", network=f"{tmp_path}/wrong.py:Net")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["Normed", "Everything"])
@pytest.mark.parametrize("algo", ["ppo", "imitate", "maskable-ppo"])
def test_an_ordinary_module_trains_and_its_file_scores_as_it_does(
    tmp_path, monkeypatch, algo, name
):
    quick = {key: value for key, value in QUICK.items() if algo != "imitate" or key not in BATCH}
    network, validated, judge = (
        f"{ROOT}/tests/training/ordinary_modules.py:{name}",
        [],
        Validator.judge,
    )
    monkeypatch.setattr(Validator, "judge", lambda self, p: validated.append(p) or judge(self, p))
    gpuyard.train(SMALL, out=tmp_path, algo=algo, network=network, steps=400, **quick)
    state = RunFolder(tmp_path).load_checkpoint()[2]
    assert all(np.isfinite(array).all() for array in state.values())
    trained, episode = validated[-1].actor.eval(), Episode(Run.start(SMALL, 0), 128)
    torch.manual_seed(0)
    start = Actor(network, 32, trained.features).state_dict()
    moved = {
        key.split(".", 1)[1] for key, x in trained.state_dict().items() if not x.equal(start[key])
    }
    assert moved >= (
        {"layers.1.running_mean", "layers.0.weight"}
        if name == "Normed"
        else {"mean", "first.weight"}
    )
    assert not moved & {"frozen.weight", "unused.weight"}
    stored = validated[-1].storable()
    for _ in range(200):
        rows = torch.from_numpy(live_rows(episode.observation))
        with torch.no_grad():
            expected = trained({"candidate": rows})
        scores = stored.scores(episode.observation, episode.view)[1:]
        np.testing.assert_allclose(scores.clip(LEAST_SCORE), expected, atol=1e-3, rtol=1e-3)
        episode.step(1)

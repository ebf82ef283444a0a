"""A policy exported as ONNX decides as the original does."""

import json
import threading

import gymnasium as gym
import numpy as np
import onnx
import pytest
import torch

import gpuyard
from tests.building import generated, play
from tests.command import gpuyard_in


@pytest.mark.parametrize("name", ["pretrained", "tuned-linear"])
def test_the_same_schedule_over_a_whole_episode(tmp_path, name):
    gpuyard_in(tmp_path, f"export {name} --out p.onnx")
    model = onnx.load(tmp_path / "p.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "count"
    features = json.loads(model.metadata_props[0].value)["features"]
    assert features["candidate"] == list(gpuyard.CANDIDATE_FEATURES)
    assert play(generated(), tmp_path / "p.onnx").events == play(generated(), name).events


def test_wrong_files_and_policies_are_refused(tmp_path):
    with pytest.raises(gpuyard.InputError, match="fifo is not a learned policy"):
        gpuyard.export_onnx("fifo", tmp_path / "p.onnx")
    (tmp_path / "p.onnx").write_text("no model")
    with pytest.raises(gpuyard.InputError, match="not an ONNX model"):
        gpuyard.load_policy(tmp_path / "p.onnx")


def test_a_model_cannot_read_weights_from_another_file(tmp_path, monkeypatch):
    """A leaderboard entry is one file, and all of it is hashed."""
    monkeypatch.chdir(tmp_path)
    model = onnx.load(gpuyard.export_onnx("pretrained", "p.onnx"))
    onnx.save(model, "p.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    with pytest.raises(gpuyard.InputError, match="not an ONNX model"):
        gpuyard.load_policy("p.onnx")


FEATURES = len(gpuyard.CANDIDATE_FEATURES)


class Attention(torch.nn.Module):
    """The cluster is a token too, whose score is that of waiting."""

    def __init__(self):
        super().__init__()
        self.rows = torch.nn.Linear(FEATURES, 8)
        self.cluster = torch.nn.Linear(len(gpuyard.CLUSTER_FEATURES), 8)
        self.attention = torch.nn.MultiheadAttention(8, 2, dropout=0.5)
        self.out = torch.nn.Linear(8, 1)

    def forward(self, candidates, cluster):
        tokens = torch.cat([self.cluster(cluster)[None], self.rows(candidates)])
        return self.out(tokens + self.attention(tokens, tokens, tokens)[0])


def test_a_torch_module_with_attention_decides_the_same_as_a_file(tmp_path):
    torch.manual_seed(0)
    module = Attention()
    path = gpuyard.export_onnx(module, tmp_path / "p.onnx", sample=False)
    assert module.training and __file__.encode() not in path.read_bytes()
    policy, actions = gpuyard.load_policy(path), set()
    env = gym.make("gpuyard/Cluster-v0", scenario=generated(), observation="packed")
    obs, _ = env.reset(seed=0)
    for _ in range(300):
        scores = module.eval()(torch.tensor(obs["candidates"]), torch.tensor(obs["cluster"]))
        actions.add(action := policy(obs, env.unwrapped.view()))
        assert action == scores.argmax()
        obs, *_ = env.step(1)
    assert len(actions) > 2


def test_the_command_exports_a_module_that_takes_only_candidates_and_samples(tmp_path):
    (tmp_path / "net.py").write_text(f"import torch\nactor = torch.nn.Linear({FEATURES}, 1)")
    gpuyard_in(tmp_path, "export net.py:actor --sample --out p.onnx")
    header = json.loads(onnx.load(tmp_path / "p.onnx").metadata_props[0].value)
    assert (header["sampling_seed"], header["architecture"]) == (0, {"name": "Linear"})
    assert play(generated(horizon="6h"), tmp_path / "p.onnx").metrics["occupancy"] > 0


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (torch.nn.Linear(FEATURES, 3), "gives 15 numbers for 5 candidates"),
        (torch.nn.Linear(7, 1), f"fails on `candidates` of 5 x {FEATURES}"),
    ],
)
def test_a_module_of_the_wrong_shape_is_refused(tmp_path, module, message):
    with pytest.raises(gpuyard.InputError, match=message):
        gpuyard.export_onnx(module, tmp_path / "p.onnx", sample=False)
    assert not list(tmp_path.iterdir())


def test_a_module_must_say_whether_it_samples(tmp_path):
    with pytest.raises(gpuyard.InputError, match="Give sample=True"):
        gpuyard.export_onnx(torch.nn.Linear(FEATURES, 1), tmp_path / "p.onnx")


class ActorCritic(torch.nn.Module):
    """After a step of training, it keeps an activation, a distribution and a lock."""

    def __init__(self):
        super().__init__()
        self.actor = torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(FEATURES, 1))
        self.lock = threading.Lock()

    def forward(self, candidates, temperature=2.0):
        self.scores = self.actor(candidates)[:, 0] / temperature
        self.last = torch.distributions.Categorical(logits=self.scores, validate_args=False)
        return self.scores, self.scores.mean()


def test_a_module_that_has_been_trained_and_wrapped_exports(tmp_path):
    module, rows = ActorCritic(), torch.rand(3, FEATURES)
    (expected := module(rows)[0]).sum().backward()
    wrapped = torch.compile(torch.nn.DataParallel(module.double()), backend="eager")
    policy = gpuyard.load_policy(gpuyard.export_onnx(wrapped, tmp_path / "p.onnx", sample=True))
    cluster = np.zeros(len(gpuyard.CLUSTER_FEATURES), np.float32)
    obs = {"candidates": rows.numpy(), "cluster": cluster, "action_mask": np.ones(4)}
    assert policy.scores(obs)[1:] == pytest.approx(expected.tolist(), abs=1e-5)


def test_a_torchscript_module_is_refused_in_words(tmp_path):
    with pytest.raises(gpuyard.InputError, match="TorchScript"):
        gpuyard.export_onnx(
            torch.jit.script(torch.nn.Linear(FEATURES, 1)), tmp_path / "p.onnx", sample=True
        )

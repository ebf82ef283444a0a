"""Policy arguments, the policy file, and the compiled network against PyTorch's."""

import json

import gymnasium as gym
import numpy as np
import pytest
import safetensors.numpy
import torch

import gpuyard
from gpuyard.agents.actor import Actor
from gpuyard.policies.loader import SHIPPED
from gpuyard.policies.policy import Function, Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.policies.storage import read_tensors, save_policy
from tests.building import funded, generated, play, scenario


def random_weights(width=6):
    rng = np.random.default_rng(0)
    return Weights(*(rng.normal(0.2, 1, a.shape).astype(np.float32) for a in Weights.zeros(width)))


def rewrite(path, change):
    tensors, header = read_tensors(path, "policy", 3)
    change(tensors, header)
    del header["sha256"]  # as in a file from before there were checksums
    safetensors.numpy.save_file(tensors, path, {"gpuyard": json.dumps(header)})


@pytest.mark.parametrize("width", [0, 6, 32])
def test_the_compiled_network_scores_as_pytorchs_does(width):
    weights, actor = random_weights(width), Actor("mlp", width)
    actor.load(Scorer("", weights))
    env = gym.make("gpuyard/Cluster-v0", scenario=generated())
    obs, _ = env.reset(seed=0)
    for _ in range(300):
        rows = torch.tensor(obs["candidates"][obs["action_mask"][1:] > 0])
        owner, cluster = torch.zeros(len(rows), dtype=int), torch.tensor(obs["cluster"][None])
        expected = actor({"candidate": rows, "candidate_batch": owner, "cluster": cluster}).detach()
        np.testing.assert_allclose(Scorer("", weights).scores(obs)[1:], expected, 1e-4, 1e-3)
        obs, *_ = env.step(1)


def test_a_saved_policy_plays_the_same_compiled_and_through_python(tmp_path):
    save_policy(
        tmp_path / "policy.safetensors", Scorer("", random_weights(), training={"method": "chance"})
    )
    policy = gpuyard.load_policy(tmp_path)
    assert policy.training == {"method": "chance"}
    np.testing.assert_equal(policy.weights, random_weights())
    assert play(generated(), policy).stays == play(generated(), Function("same", policy)).stays


def test_a_file_with_fewer_features_in_another_order_still_loads(tmp_path):
    def shrink(tensors, header):
        header["features"]["candidate"] = ["holds", "starts_funded"]
        tensors["linear"] = np.array([3, 5], np.float32)
        tensors["candidate"] = tensors["candidate"][:2]

    save_policy(path := tmp_path / "p.safetensors", Scorer("", random_weights()))
    rewrite(path, shrink)
    assert gpuyard.load_policy(path).weights.linear[:4].tolist() == [5, 0, 3, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, h: h.update(format=4), "format 4; this gpuyard reads formats up to 3"),
        (lambda t, h: h.update(guards=["curfew"]), "needs the guard 'curfew'"),
        (lambda t, h: h.update(predicts="no"), "predicts true or false"),
        (lambda t, h: h.update(sampling_seed=-1), "sampling_seed is -1"),
        (lambda t, h: h.update(kind="checkpoint"), "a checkpoint file, not a policy file"),
        (lambda t, h: h["features"]["cluster"].append("moon"), "needs the feature 'moon'"),
        (lambda t, h: h["architecture"].update(width=10**9), "past the limit"),
        (lambda t, h: h["architecture"].update(width=7), "does not have the shape"),
        (lambda t, h: t["output"].fill(np.nan), "output has values that are not finite"),
        (lambda t, h: t.pop("hidden"), "a damaged policy file"),
        (lambda t, h: h.update(training="x"), "a damaged policy file"),
    ],
)
def test_a_wrong_policy_file_is_named(tmp_path, change, message):
    save_policy(path := tmp_path / "p.safetensors", Scorer("", random_weights()))
    rewrite(path, change)
    with pytest.raises(gpuyard.InputError, match=f"p.safetensors: .*{message}"):
        gpuyard.load_policy(path)


def test_a_pickle_is_never_opened(tmp_path):
    torch.save({"weights": torch.zeros(3)}, tmp_path / "model.zip")
    with pytest.raises(gpuyard.InputError, match="not a gpuyard policy file"):
        gpuyard.load_policy(tmp_path / "model.zip")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("fairshare", "did you mean 'fair-share'"),
        ("runs/none.safetensors", "no such policy file"),
        ("no_such_module:policy", "cannot be loaded: ModuleNotFoundError"),
        ("math:pi", "pi is not a function"),
    ],
)
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(gpuyard.InputError, match=message):
        gpuyard.load_policy(name)


def test_a_function_that_returns_no_action_is_named():
    with pytest.raises(gpuyard.InputError, match="returned None, not an action"):
        gpuyard.simulate(scenario([funded(1)]), lambda obs, view: None)


def test_random_depends_on_the_seed_alone():
    first, again, other = (gpuyard.simulate(generated(), "random", seed=n) for n in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_policy_is_small_keeps_the_rules_and_beats_fair_share(name):
    assert gpuyard.load_policy(name).inputs[0].stat().st_size < 2**20
    assert play(generated(), name).metrics["occupancy"] > 0.5
    (entry,) = gpuyard.evaluate("ai2-88", name, seeds="1000000:1000012")["results"]
    assert entry["passes_gates"]
    assert entry["cost_interval"][1] < 1


@pytest.mark.parametrize("name", ["p.safetensors", "p.onnx"])
def test_no_flipped_bit_changes_a_policy_unnoticed(tmp_path, name):
    policy = Scorer(
        "",
        Weights.of_linear(np.arange(len(gpuyard.CANDIDATE_FEATURES))),
        sampling_seed=5,
        guards=("priority",),
    )
    path = tmp_path / name
    gpuyard.export_onnx(policy, path) if name == "p.onnx" else save_policy(path, policy)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    checksums_key = range(at := whole.index(b"sha256"), at + 6)  # without it, the rest is whole
    words = [
        whole.index(word) + k
        for word in (b"sampling_seed", b"format", b"guards")
        for k in range(18)
    ]
    for at in {*words, *rng.integers(len(whole), size=150).tolist()} - {*checksums_key}:
        path.write_bytes(
            whole[:at] + bytes([whole[at] ^ 1 << int(rng.integers(8))]) + whole[at + 1 :]
        )
        with pytest.raises(gpuyard.InputError):
            gpuyard.load_policy(path)

"""The Stable-Baselines3 adapters, and the batch against `DummyVecEnv`, method by method."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv

import gpuyard
from gpuyard.envs.sb3 import SB3Env, SB3VecEnv
from tests.building import funded, generated, scenario

ID = "gpuyard:gpuyard/Cluster-v0"
BRIEF = gpuyard.load_scenario(generated(horizon="3h", warmup="1h"))


@pytest.mark.filterwarnings("error", "ignore:action .* is masked")  # it acts at random
def test_stable_baselines3s_checker_passes_with_no_warning():
    check_env(SB3Env(gym.make(ID, scenario=BRIEF)))


def test_the_adapter_resets_in_the_last_step_and_never_reuses_an_observation():
    env = SB3VecEnv(2, scenario([funded(1, 5)], horizon=9))
    first = env.reset()
    kept = copy.deepcopy(first)
    obs, _, done, infos = env.step(np.ones(2, int))
    assert done.all() and infos[0]["TimeLimit.truncated"]
    assert not infos[0]["terminal_observation"]["candidates"].any()
    assert not np.shares_memory(obs["candidates"], first["candidates"])
    np.testing.assert_equal(obs, kept)
    assert np.stack(env.env_method("action_masks"))[:, :3].tolist() == [[False, True, False]] * 2


@pytest.mark.parametrize(
    "options",
    [
        {"warm_up_with": "fair-share", "render_mode": "rgb_array"},
        {"max_episode_steps": 20, "observation": lambda view: view.hosts.free.astype(np.float32)},
    ],
    ids=["default", "custom"],
)
@pytest.mark.filterwarnings("ignore:.*render")
def test_the_batch_answers_as_dummy_vec_env_does(options):
    seen = []
    for envs in (
        SB3VecEnv(2, BRIEF, **options),
        DummyVecEnv([lambda: SB3Env(gym.make(ID, scenario=BRIEF, **options))] * 2),
    ):
        own = [envs.seed(5), envs.reset(), copy.deepcopy(envs.reset_infos)]
        steps = [envs.step(np.array([step % 2, 1])) for step in range(150)]
        assert sum(done.sum() for _, _, done, _ in steps) > 2
        assert envs.get_attr("observation_space") == [envs.observation_space] * 2
        assert envs.has_attr("action_masks") and not envs.has_attr("no_such_thing")
        envs.set_attr("note", "second", indices=1)
        own += [
            steps,
            copy.deepcopy(envs.reset_infos),
            envs.get_attr("note", [1]),
            envs.get_images(),
        ]
        own += [envs.get_attr(name) for name in ("np_random_seed", "render_mode", "action_space")]
        own += [envs.env_method("action_masks", indices=[1]), envs.env_is_wrapped(SB3Env)]
        own += [envs.env_method("reset", seed=9, indices=0), envs.step(np.ones(2, int))]
        seen.append(own)
        envs.set_options({"unknown": 1})
        with pytest.raises(gpuyard.InputError, match="no option 'unknown'"):
            envs.reset()
        envs.close()
    np.testing.assert_equal(*seen)


def test_set_attr_reaches_the_env_and_an_observation_of_varying_size_is_refused():
    envs = SB3VecEnv(2, BRIEF)
    envs.set_attr("weights", {"waste": 0}, indices=0)
    envs.reset()
    assert [prices["waste"] > 0 for prices in envs.get_attr("prices")] == [False, True]
    with pytest.raises(gpuyard.InputError, match="needs one of a fixed size"):
        SB3VecEnv(2, BRIEF, observation="packed")


@pytest.mark.parametrize("places", [4, 128])
def test_a_model_is_evaluated_and_exported_as_it_is(tmp_path, places):
    described = generated(horizon="8h")
    envs = SB3VecEnv(1, described, max_candidates=places, guards=["priority"])
    model = MaskablePPO("MultiInputPolicy", envs, n_steps=16, batch_size=16, n_epochs=1, seed=0)
    model.learn(16).policy.action_net.weight.data *= 300  # so that its scores differ
    exported = gpuyard.load_policy(gpuyard.export_onnx(model, tmp_path / "p.onnx"))
    assert (exported.sampling_seed, exported.guards) == (0, ("priority",))
    first, second = gpuyard.evaluate(described, [model, exported], seeds="0:2")["results"]
    assert first["metrics"]["illegal_share"] == 0 and first["per_seed"] == second["per_seed"]
    obs, mask = envs.reset(), envs.envs[0].action_masks()
    scores = exported.scores(envs.batch.envs[0]._observe())
    expected = model.policy.get_distribution(model.policy.obs_to_tensor(obs)[0], mask).distribution
    assert expected.probs[0, mask].tolist() == pytest.approx(
        np.exp(scores) / np.exp(scores).sum(), abs=1e-4
    )

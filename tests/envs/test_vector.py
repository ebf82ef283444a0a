"""The native batch and the Stable-Baselines3 adapter."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_checker import check_env

import gpuyard
from gpuyard.envs import ClusterVectorEnv
from gpuyard.envs.sb3 import SB3Env, SB3VecEnv
from tests.building import funded, generated, scenario

ID = "gpuyard:gpuyard/Cluster-v0"
BRIEF = gpuyard.load_scenario(generated(horizon="6h"))


def test_the_native_batch_equals_gymnasiums_own_across_resets():
    native = gym.make_vec(ID, 3, scenario=BRIEF)
    plain = gym.make_vec(ID, 3, "sync", scenario=BRIEF)
    assert isinstance(native, ClusterVectorEnv)
    np.testing.assert_equal(native.reset(seed=4)[0], plain.reset(seed=4)[0])
    rng, episodes = np.random.default_rng(0), 0
    for step in range(800):
        if step == 100:
            native = copy.deepcopy(native)
        actions = rng.integers(3, size=3)
        ours, theirs = native.step(actions), plain.step(actions)
        np.testing.assert_equal(ours[0], theirs[0])
        np.testing.assert_allclose(ours[1:4], theirs[1:4], atol=1e-15)
        for key in ("dt", "action_mask", "invalid_action", "losses", "_dt"):
            np.testing.assert_equal(ours[4][key], theirs[4][key])
        if ours[3].any():
            episodes += 1
            np.testing.assert_equal(ours[4]["metrics"]["goodput"], theirs[4]["metrics"]["goodput"])
    assert episodes > 5


def test_a_batch_takes_several_scenarios_in_turn():
    batch = gym.make_vec(ID, 2, scenario=[scenario([funded(1, 5)], horizon=h) for h in (None, 9)])
    batch.reset()
    _, _, terminated, truncated, info = batch.step([1, 1])
    assert (terminated.tolist(), truncated.tolist()) == ([True, False], [False, True])
    assert info["dt"].tolist() == [5, 9]


def test_a_batch_with_a_custom_reward_runs_it_for_each_environment():
    batch = gym.make_vec(ID, 2, scenario=BRIEF, reward=lambda view: 7)
    batch.reset(seed=0)
    assert batch.step(np.ones(2, int))[1].tolist() == [7, 7]


@pytest.mark.filterwarnings("error")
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


def test_threads_and_reused_arrays_change_no_observation():
    """One batch's observations are all kept, and the other's are scribbled on and let go."""
    kept, reused = (
        gym.make_vec("gpuyard/Cluster-v0", 5, scenario=generated(), threads=n) for n in (1, 2)
    )
    history = [kept.reset(seed=0)[0]]
    copies = [reused.reset(seed=0)[0]["candidates"].copy()]
    for step in range(200):
        actions = history[-1]["action_mask"].sum(axis=1) - 1
        history.append(kept.step(actions)[0])
        rows = reused.step(actions)[0]["candidates"]
        copies.append(rows.copy())
        rows -= step % 7 == 0
    np.testing.assert_equal([observation["candidates"] for observation in history], copies)

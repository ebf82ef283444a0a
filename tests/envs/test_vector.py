"""The native batch against `SyncVectorEnv`, method by method."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import gpuyard
from gpuyard.envs import ClusterVectorEnv
from tests.building import funded, generated, scenario

ID = "gpuyard:gpuyard/Cluster-v0"
BRIEF = gpuyard.load_scenario(generated(horizon="6h", warmup="1h"))
OWN_PARTS = {
    "observation": lambda view: {"free": view.hosts.free, "jobs": np.array([len(view.jobs)])},
    "reward": lambda view: view.dt - view.losses["waste"],
    "candidates": lambda view: view.candidates[view.candidates.pool == 0],
}


def pair(count=3, mode=AutoresetMode.NEXT_STEP, described=BRIEF, **options):
    native = gym.make_vec(ID, count, scenario=described, autoreset_mode=mode, **options)
    plain = gym.make_vec(ID, count, "sync", {"autoreset_mode": mode}, scenario=described, **options)
    assert isinstance(native, ClusterVectorEnv) and not isinstance(plain, ClusterVectorEnv)
    return native, plain


def assert_same_info(ours, theirs):
    """Where an env has the key. A measure with nothing to measure is NaN in ours."""
    assert ours.keys() == theirs.keys() - {"invalid_reason", "_invalid_reason"}
    for key in (key for key in ours if key[0] != "_"):
        np.testing.assert_equal(present := ours[f"_{key}"], theirs[f"_{key}"])
        if key == "metrics":
            np.testing.assert_equal(ours[key]["goodput"], theirs[key]["goodput"])
        elif isinstance(ours[key], dict):
            assert_same_info(ours[key], theirs[key])
        else:
            np.testing.assert_equal(list(ours[key][present]), list(theirs[key][present]))


def assert_same(ours, theirs):
    np.testing.assert_equal(ours[:-1], theirs[:-1])
    assert_same_info(ours[-1], theirs[-1])


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "options", [{}, {"max_episode_steps": 40, "warm_up_with": "fifo"}, OWN_PARTS], ids=len
)
def test_steps_and_resets_are_gymnasiums_own(mode, options):
    native, plain = pair(2, mode, **options)
    assert native.metadata == plain.metadata
    assert (native.observation_space, native.action_space) == (
        plain.observation_space,
        plain.action_space,
    )
    assert_same(native.reset(seed=4), plain.reset(seed=4))
    rng, episodes = np.random.default_rng(0), 0
    for step in range(2000):
        if step == 30:
            native = copy.deepcopy(native)
        actions = rng.integers(3, size=2)
        assert_same(ours := native.step(actions), plain.step(actions))
        if (ended := ours[2] | ours[3]).any():
            if mode == AutoresetMode.DISABLED:
                with pytest.raises(gpuyard.InputError, match="has ended"):
                    native.step(actions)
                assert_same(
                    *(each.reset(options={"reset_mask": ended}) for each in (native, plain))
                )
            if (episodes := episodes + 1) == 3:
                break
    assert episodes == 3


@pytest.mark.parametrize(
    "mode", [{}, *({"autoreset_mode": each} for each in ("NextStep", "SameStep"))]
)
def test_episode_statistics_are_those_of_one_env(mode):
    jobs = [
        funded(8, "1h", team="optics"),
        funded(4, "2h", submit="10m", team="botany"),
        funded(8, "1h", submit="20m", team="optics"),
        funded(2, "30m", submit="30m", team="botany"),
    ]
    batch = gym.make_vec(ID, 2, scenario=scenario(jobs), **mode)
    batch = gym.wrappers.vector.RecordEpisodeStatistics(batch)
    obs, _ = batch.reset(seed=0)
    while len(batch.length_queue) < 6:
        obs, *_ = batch.step(obs["action_mask"][:, 1:].sum(axis=1))
    assert list(batch.length_queue) == [7] * 6
    assert list(batch.return_queue) == pytest.approx([-1.6031] * 6, abs=1e-4)


def test_call_get_attr_set_attr_and_render_reach_each_env():
    other = scenario([funded(1, 5)] * 2)
    seen = []
    for batch in pair(2, render_mode="ansi"):
        batch.reset(seed=[3, 8])
        batch.step([1, 1])
        views = batch.call("view")
        assert batch.get_attr("np_random_seed") == batch.np_random_seed == (3, 8)
        assert batch.get_attr("scenario") == (BRIEF, BRIEF)
        own = [
            batch.render(),
            batch.call("action_masks"),
            batch.call("step", 1),
            batch.step([1, 0])[:4],
        ]
        own += [[fork.step(1) for fork in batch.call("fork")], batch.get_attr("prices")]
        batch.set_attr("scenario", [other, BRIEF])
        batch.set_attr("weights", {"waste": 0})
        own += [batch.reset(seed=1)[0], batch.step([1, 1])[:4], batch.get_attr("prices")]
        seen.append([*own, [(view.now, view.jobs.id) for view in views]])
        batch.set_attr("strict", True)
        with pytest.raises(ValueError, match="action 99 is masked"):
            batch.step([99, 1])
        with pytest.raises(AttributeError):
            batch.get_attr("no_such_thing")
        batch.close()
    np.testing.assert_equal(*seen)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda batch: batch.reset(options={"scenario": "ai2-88"}), "no option 'scenario'"),
        (lambda batch: batch.envs[0].reset(options={"reset_mask": 1}), "no option 'reset_mask'"),
        (lambda batch: batch.reset(options={"reset_mask": [True]}), "expected 2 flags"),
        (lambda batch: batch.reset(seed=[1]), "expected 2 seeds"),
        (lambda batch: gym.make_vec(ID, 2, max_episode_steps=0), "give 1 or more"),
        (lambda batch: gym.make_vec(ID, 2, observation="grpah"), "did you mean 'graph'"),
    ],
)
def test_a_wrong_option_is_named(wrong, message):
    with pytest.raises(gpuyard.InputError, match=message):
        wrong(gym.make_vec(ID, 2, scenario=BRIEF))


def test_a_batch_takes_several_scenarios_in_turn():
    batch = gym.make_vec(ID, 2, scenario=[scenario([funded(1, 5)], horizon=h) for h in (None, 9)])
    batch.reset()
    _, _, terminated, truncated, info = batch.step([1, 1])
    assert (terminated.tolist(), truncated.tolist()) == ([True, False], [False, True])
    assert info["dt"].tolist() == [5, 9]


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

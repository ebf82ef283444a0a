"""What a policy may remember and learn from: its own columns, ended jobs, and the episode."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import gpuyard
from gpuyard.errors import InputWarning
from tests.building import funded, generated, scenario

ID = "gpuyard/Cluster-v0"


def views_of(described, policy="fair-share", **options):
    env, act = gym.make(ID, scenario=described, **options), gpuyard.load_policy(policy)
    obs, _ = env.reset(seed=0)
    views, is_over = [env.unwrapped.view()], False
    while not is_over:
        obs, _, *endings, _ = env.step(act(obs, views[-1]))
        views, is_over = [*views, env.unwrapped.view()], any(endings)
    return views


def test_numeric_columns_reach_the_view_unless_they_may_tell_of_the_future():
    own = {"user": "ada", "batch_size": 32, "elapsed_s": 3600, "model": "big"}
    with pytest.warns(InputWarning, match="not used: elapsed_s, model"):
        views = views_of(scenario([funded(8, "1h", **own), funded(8, "2h", patience="5m")]))
    first, last = views[0], views[-1]
    assert first.jobs.user.tolist() == ["ada", ""] and first.jobs.batch_size[0] == 32
    assert np.isnan(first.jobs.batch_size[1]) and not len(first.finished)
    assert not {"elapsed_s", "duration"} & set(first.jobs.dtype.names)
    assert last.finished[["job", "status", "end"]].tolist() == [
        (1, "gave_up", 300),
        (0, "finished", 3600),
    ]
    assert np.array_equal(last.finished.duration, [np.nan, 3600], equal_nan=True)


def test_every_job_is_either_live_or_ended_in_a_view_that_is_kept():
    views = views_of(generated(horizon="8h"))
    for view in views[:: len(views) // 20]:
        seen = np.sort([*view.jobs.job, *view.finished.job])
        assert seen.tolist() == [*range(len(seen))] and (view.finished.end <= view.now).all()
    assert len(views[-1].finished) > 20 and (np.diff(views[-1].finished.end) >= 0).all()


def test_no_loss_tells_of_a_duration_before_the_end():
    def first_hour(duration):
        described = scenario([funded(8, duration), funded(1, 60, submit="1h")], hosts=2)
        env = gym.make(ID, scenario=described).unwrapped
        env.reset(seed=0)
        return env.play("fair-share", 3600)[4]["losses"], env.view().losses

    grown, seen = first_hour("2h")
    assert (grown, seen) == first_hour("9h") and grown["slowdown"] > 0
    assert grown.keys() - seen.keys() == {"jct", "slowdown"}  # which charge a lost job's work left


def test_the_episode_changes_with_a_reset_a_fork_and_each_evaluated_run():
    env, seen = gym.make(ID, scenario=generated(horizon="1h")).unwrapped, []
    for _ in range(2):
        env.reset(seed=0)
        seen.append(env.view().episode)
        env.step(1)
        assert env.view().episode == seen[-1]
    seen += [env.fork().view().episode, env.view().fork(0).view().episode]
    gpuyard.evaluate(
        generated(horizon="1h"), lambda _, view: seen.append(view.episode) or 1, seeds="0:3"
    )
    assert len(set(seen)) == 7


def test_the_first_step_earns_a_reward_unless_the_agent_plays_the_warm_up():
    for options, start in (({}, 12 * 3600), ({"warm_up_with": None}, 0)):
        for env in (
            gym.make(ID, scenario=generated(warmup="12h"), **options).unwrapped,
            gym.make_vec(ID, 1, scenario=generated(warmup="12h"), **options).envs[0],
        ):
            env.reset(seed=0)
            assert start <= env.view().now < start + 3600


@pytest.mark.parametrize("objective", ["jct", "slowdown"])
def test_rewards_add_up_to_the_objective(objective):
    env = gym.make(ID, scenario=generated(), objective=objective).unwrapped
    env.reset(seed=0)
    _, reward, _, _, info = env.play("sjf")
    assert reward == pytest.approx(-env.prices[objective] * info["metrics"][f"loss_{objective}"])
    assert -3 < reward < -0.3


@pytest.mark.parametrize("observation", ["graph", "packed", lambda view: view.hosts.free * 1.0])
def test_a_learned_policy_teaches_whatever_the_observation(observation):
    def times(**options):
        views = views_of(generated(horizon="6h"), "pretrained", **options)
        return [(view.now, len(view.candidates)) for view in views]

    assert times(observation=observation) == times()


FORKING = """
import gymnasium as gym
options = {"scenario": "ai2-88", "warm_up_with": None}
def play():
    envs = gym.make_vec("gpuyard:gpuyard/Cluster-v0", 1, "async", {"context": "fork"}, **options)
    print(envs.reset(seed=0)[0]["candidates"].shape, flush=True)
    envs.close()
play()
gym.make("gpuyard:gpuyard/Cluster-v0", **options).reset(seed=0)
play()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers by default")
def test_forked_workers_play_or_say_why_they_would_hang():
    done = subprocess.run(
        [sys.executable, "-c", FORKING], capture_output=True, text=True, timeout=600
    )
    assert done.stdout.count("(1, 128") == 1
    assert "InputError" in done.stderr and "spawn or forkserver" in done.stderr

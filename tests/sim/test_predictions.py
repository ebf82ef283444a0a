"""Durations predicted from the jobs that have finished, and from nothing else."""

import json

import gymnasium as gym
import numpy as np
import polars as pl
import pytest

import gpuyard
from gpuyard.policies.policy import Function
from tests.building import HOUR, funded, generated, run, scenario, starts


def estimate_after(past, **job):
    """What a policy is shown of a job that arrives when all the `past` ones have ended."""
    jobs = [funded(2, submit=at * HOUR, **{"user": "ana"} | each) for at, each in enumerate(past)]
    jobs += [funded(2, "3h", submit="20h", **{"user": "ana"} | job)]
    env = gym.make("gpuyard/Cluster-v0", scenario=scenario(jobs), predicts=True).unwrapped
    env.reset()
    env.play("fifo", 20 * HOUR)
    return env.view().jobs.estimate[-1]


def lasting(*seconds, **more):
    return [{"duration": each} | more for each in seconds]


def test_it_is_the_mean_of_the_last_five_of_the_same_user_and_size():
    others = lasting(3000, user="bo")
    assert estimate_after([*lasting(900, 10, 20, 30, 40, 50), *others]) == 30
    assert np.isnan(estimate_after(lasting(60), user="cy"))


def test_without_users_the_team_stands_in():
    past = [*lasting(60, user=None, team="a"), *lasting(600, user=None, team="b")]
    assert estimate_after(past, user=None, team="a") == 60


@pytest.mark.parametrize(
    ("past", "expected"),
    [
        (lasting(100, 100, 100, 100, 150, estimate=3000), 110),
        (lasting(100, 100, 100, 150, estimate=3000), 3000),
        (lasting(20, 3000, 100, 2500, 900, estimate=3000), 3000),
    ],
    ids=["steady and overstated", "too few", "erratic"],
)
def test_a_stated_estimate_gives_way_only_to_a_better_record(past, expected):
    assert estimate_after(past, estimate=3000) == expected


def test_a_different_future_changes_no_prediction():
    loaded = gpuyard.load_scenario(generated(workload={"generate": {"estimated": 0}}))
    jobs = loaded.jobs(0).select("id", "submit", "duration", "gpus", "team", "user", "min_runtime")

    def estimates(table):
        described = generated(workload={"jobs": table.to_dicts()})
        env = gym.make("gpuyard/Cluster-v0", scenario=described, predicts=True).unwrapped
        env.reset()
        env.play("fair-share", 30 * HOUR)
        return env.view()

    first = estimates(jobs)
    unfinished = pl.col("id").is_in(first.jobs.id.tolist()) | (pl.col("submit") > first.now)
    longer = pl.when(unfinished).then(3 * pl.col("duration")).otherwise("duration")
    second = estimates(jobs.with_columns(duration=longer))
    assert np.isfinite(first.jobs.estimate).sum() > 10
    np.testing.assert_equal(first.jobs.estimate, second.jobs.estimate)


def test_a_snapshots_history_gives_the_simulators_predictions():
    described = generated(workload={"generate": {"estimated": 0.5, "repetition": 0.9}})
    env = gym.make("gpuyard/Cluster-v0", scenario=described, predicts=True).unwrapped
    env.reset(seed=0)
    trust = list(gpuyard.CANDIDATE_FEATURES).index("prediction_trust")
    trusted = 0
    for _ in range(60):
        observation, seen = env.play("random", HOUR / 2)[0], []
        snapshot = json.loads(json.dumps(gpuyard.take_snapshot(env.view())))
        looking = Function("", lambda obs, view, seen=seen: seen.append(obs), predicts=True)
        gpuyard.decide(snapshot, looking)
        np.testing.assert_allclose(seen[0]["candidates"], observation["candidates"], atol=1e-6)
        trusted += np.count_nonzero(observation["candidates"][:, trust])
    assert trusted > 10


def test_qssf_starts_the_least_predicted_gpu_time_first():
    jobs = [funded(4, 300, user="slow"), funded(4, 10, user="quick"), funded(8, 100, submit=400)]
    jobs += [funded(8, 10, id="new", user="nobody", submit=401)]
    jobs += [funded(4, 50, id=user, user=user, submit=402) for user in ("slow", "quick", "quick2")]
    jobs[-1]["user"] = "quick"
    order = starts(run(jobs, "qssf"))
    assert (order["quick"], order["quick2"], order["slow"], order["new"]) == (500, 500, 550, 600)
    assert starts(run(jobs, "sjf"))["new"] == 500, "the other baselines predict nothing"


@pytest.mark.parametrize(("repetition", "low", "high"), [(0, -0.05, 0.05), (0.5, 0.4, 0.6)])
def test_generated_users_repeat_themselves_as_much_as_asked(repetition, low, high):
    changes = {"workload.generate.repetition": repetition}
    jobs = gpuyard.load_scenario("ai2-256", changes).jobs(0).filter(kind="batch")
    logs = jobs.select(
        now=pl.col("duration").log(), last=pl.col("duration").log().shift().over("user", "gpus")
    ).drop_nulls()
    assert low < np.corrcoef(logs["now"], logs["last"])[0, 1] < high
    assert logs["now"].std() == pytest.approx(1.3, abs=0.1)

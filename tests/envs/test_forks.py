"""An exact fork has the same future. A view's fork has the same past, and knows nothing else."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import polars as pl
import pytest
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given, settings

import gpuyard
from gpuyard.baselines import play_baseline
from gpuyard.envs import ClusterEnv
from gpuyard.envs.view import TABLES
from gpuyard.sim.build.initial_state import build_state
from gpuyard.sim.run import Run
from gpuyard.sim.tables import records, state
from tests.building import HOUR, funded, generated, scenario
from tests.strategies import scenarios, seeds

DAY = 24 * HOUR
fewer = settings(max_examples=settings.default.max_examples // 4)
WEEKS = gpuyard.load_scenario(generated(horizon="14d", failures={"fault_every": "5d"}))


def started(described, seed=0, seconds=0, **options):
    env = ClusterEnv(described, **options)
    env.reset(seed=seed)
    env.play("fair-share", seconds)
    return env


def tables(view):
    return [repr(getattr(view, name).tolist()) for name in TABLES], view.now


def transcript(env, steps=60):
    """All that can be seen of an env while it takes random legal actions, and then to its end."""
    rng, seen = np.random.default_rng(0), [tables(env.view())]
    for _ in range(steps):
        seen.append(env.step(rng.choice(np.flatnonzero(env.action_masks()))))
        if seen[-1][2] or seen[-1][3]:
            return seen
    return [*seen, tables(env.view()), env.play("fair-share")]


def same(one, other):
    """But for the two losses that no view shows, whose totals hold lost jobs' true durations."""
    transcripts = transcript(one), transcript(other)
    for step in (step for own in transcripts for step in own if len(step) == 5):
        for loss in set(step[4]["losses"]) - set(one.view().losses):
            step[4]["losses"][loss] = step[4].get("metrics", {})[f"loss_{loss}"] = 0
    return data_equivalence(*transcripts, exact=True)


def jobs_of(env):
    return env._episode.run.jobs


def somewhere_in(described, seed):
    """A time before the last arrival of one of `scenarios`."""
    return described["workload"]["jobs"][0]["submit"] * (seed % 50) // 60


@fewer
@given(scenarios, seeds)
def test_an_exact_fork_goes_on_as_the_original_does(described, seed):
    env = started(described, seconds=somewhere_in(described, seed), reward=lambda view: view.dt)
    shared = {name: getattr(env.view()._state, name).tobytes() for name in state.CONSTANT}
    fork = env.fork()
    assert same(fork, env)
    assert {name: getattr(fork.view()._state, name).tobytes() for name in shared} == shared


def test_an_exact_fork_outlives_its_original_and_resets_as_it_would():
    env = gym.make("gpuyard/Cluster-v0", scenario=WEEKS).unwrapped
    env.reset(seed=1)
    env.play("fair-share", 9 * DAY)  # by when some of the log has left the usage window
    fork = env.fork().fork()
    expected = transcript(env), env.reset()
    del env
    assert data_equivalence((transcript(fork), fork.reset()), expected, exact=True)


@fewer
@given(scenarios, seeds)
def test_two_tables_with_the_same_past_and_different_futures_give_the_same_fork(described, seed):
    described = described | {"failures": None}  # whose number follows from the last arrival
    env = started(described, seconds=somewhere_in(described, seed))
    now, run, other = env.view().now, env._episode.run, copy.deepcopy(described)
    if run.state.world["done"] or not env.view().can_wait:
        return
    status = dict(zip(run.jobs["id"], run.state.jobs["status"], strict=True))
    jobs = other["workload"]["jobs"]
    for job in jobs:
        if status.get(str(job["id"]), records.FUTURE) != records.FINISHED:
            job["duration"] = 3 * job["duration"] + 1
            if other["rules"]["estimates"] == "exact" and job["submit"] <= now:
                job["duration"] = (job["duration"] - 1) // 3
        if job["submit"] > now:
            job |= {"gpus": 3, "hosts": None, "priority": 77}
    jobs.append(funded(5, 9, id="extra", submit=now + 1, team=jobs[0]["team"], user="new"))
    other["events"] = [event for event in other["events"] if event["at"] <= now]
    for event in other["events"]:
        event["repair_after"] += 99 * (event["at"] + event["repair_after"] > now)
    twin = ClusterEnv(other)
    twin.reset(seed=0)
    twin.play("fair-share", now - twin.view().now)
    assert tables(twin.view()) == tables(env.view())
    ours, theirs = env.view().fork(seed), twin.view().fork(seed)
    assert same(ours, theirs)


def test_two_generated_runs_with_the_same_past_and_different_futures_give_the_same_fork():
    env = started(WEEKS, seconds=3 * DAY)
    one, other = env.view().fork(1), env.view().fork(2)
    assert tables(one.view()) == tables(other.view()) == tables(env.view())
    assert same(one.view().fork(7), env.view().fork(7))
    assert same(other.view().fork(7), env.view().fork(7))
    assert not same(one, other)


@fewer
@given(scenarios, seeds)
def test_a_fork_is_the_run_that_its_own_job_table_would_have_given(described, seed):
    """Here no work is ever lost, and no host goes down, so its table is all that it drew."""
    described = described | {"events": [], "failures": None, "capacity": []}
    described["rules"] |= {"checkpoint_every": 0, "checkpoint_time": 0}
    for job in described["workload"]["jobs"]:
        job |= {"gpu_memory_used_gb": None, "resumable": True}
    step = described["workload"]["jobs"][0]["submit"] // 60
    described["horizon"] = described["horizon"] and max(described["horizon"], 3 * DAY + step)
    described["rules"]["tick"] = max(described["rules"]["tick"], HOUR)
    env = started(described, seconds=somewhere_in(described, seed), reward=lambda view: 0)
    fork = env.view().fork(seed)
    jobs = jobs_of(fork)
    play_baseline(
        replay := Run(env.scenario, 0, jobs, build_state(env.scenario, jobs, 99)), "fair-share"
    )
    fork.play("fair-share")
    for column in ("status", "first_start", "ended_at", "preemptions"):
        assert fork.view()._state.jobs[column].tolist() == replay.state.jobs[column].tolist()
    np.testing.assert_allclose(fork._episode.run.losses(), replay.losses())


def test_a_generated_future_has_the_scenarios_load_and_faults_and_never_the_true_jobs():
    env = started(WEEKS, seconds=DAY)
    now, forks = env.view().now, [env.view().fork(seed) for seed in range(12)]
    drawn = [jobs_of(fork).filter(pl.col("submit") > now) for fork in forks]
    true = [WEEKS.jobs(seed).filter(pl.col("submit") > now) for seed in range(12)]
    for measure in (len, lambda jobs: jobs["duration"].median(), lambda jobs: jobs["gpus"].mean()):
        assert np.mean([*map(measure, drawn)]) == pytest.approx(
            np.mean([*map(measure, true)]), rel=0.1
        )
    assert len({len(jobs) for jobs in drawn}) > 10
    assert drawn[0].join(true[0], on=["submit", "duration"]).is_empty()
    faults = [fork.view()._state.outages["kind"] != records.PERSON for fork in forks]
    assert np.mean([kinds.sum() for kinds in faults]) == pytest.approx(6 * 13 / 5, rel=0.25)


def test_a_tables_future_repeats_its_past_days():
    daily = [funded(1, 60, submit=day * DAY + HOUR, estimate=120) for day in range(3)]
    env = started(scenario([*daily, funded(8, submit="4d")], horizon="6d"), seconds=2 * DAY - HOUR)
    jobs = jobs_of(env.view().fork(0))
    assert jobs["submit"].to_list() == [day * DAY + HOUR for day in range(6)]
    assert jobs_of(env.view().fork(0, seconds=DAY))["submit"][-1] == 3 * DAY + HOUR
    assert (jobs["gpus"].max(), jobs["duration"].unique().to_list()) == (1, [60])


def test_a_duration_is_drawn_from_like_jobs_that_ran_at_least_as_long():
    """Jobs take a tenth or a half of their estimates. One has run for a fifth, one not at all."""
    past = [funded(1, 100 + 400 * (n % 2), submit=1000 * n, estimate=1000) for n in range(40)]
    live = [funded(4, 9999, submit=submit, estimate=2000) for submit in (50_000, 50_400)]
    view = (env := started(scenario(past + live), seconds=50_400)).view()
    drawn = [jobs_of(view.fork(seed))["duration"][40:42].to_list() for seed in range(30)]
    assert [set(each) for each in zip(*drawn, strict=True)] == [{1000}, {200, 1000}]
    assert env.play("fair-share")[4]["dt"] == 9999


def test_a_views_fork_has_the_envs_parts_and_nothing_that_tells_its_jobs():
    jobs = [funded(8, 9), funded(8, 9, submit=5)]
    described = scenario(jobs, events=[{"at": 7, "fail": "main/0", "repair_after": 1}])
    env = gym.make("gpuyard/Cluster-v0", scenario=described, observation="packed")
    env.reset(seed=5)
    fork = env.unwrapped.view().fork(0)
    assert (fork.spec, fork.np_random_seed != 5, fork.scenario.spec.events) == (None, True, ())
    assert fork.scenario.workload.is_empty() and fork.scenario.spec.workload.jobs is None
    assert same(pickle.loads(pickle.dumps(fork)), fork.fork())
    assert fork.step(1)[0]["candidates"].shape[0] == 0
    with pytest.raises(gpuyard.InputError, match="cannot be reset"):
        fork.reset()


@pytest.mark.parametrize("move_on", [lambda env: env.step(1), lambda env: env.reset()])
def test_a_view_cannot_be_forked_once_the_env_has_moved_on(move_on):
    env = started(scenario([funded(8)] * 2))
    view = env.view()
    move_on(env)
    with pytest.raises(gpuyard.InputError, match="has moved on"):
        view.fork(0)


def test_a_policy_can_fork_while_it_is_scored_and_changes_nothing_by_it():
    fair_share, brief = gpuyard.load_policy("fair-share"), generated(horizon="4h")

    def curious(obs, view):
        assert view.fork(view.now, HOUR).play("fifo", HOUR)[1] <= 0.1
        return fair_share(obs, view)

    assert gpuyard.simulate(brief, curious) == gpuyard.simulate(brief)

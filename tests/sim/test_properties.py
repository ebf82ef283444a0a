"""Random scenarios under random legal actions, judged by the independent checker."""

import copy
import csv
import json
import zlib

import numpy as np
import pytest
from hypothesis import given, settings

import gpuyard
from gpuyard.baselines import BASELINES
from gpuyard.envs.episode import Episode
from gpuyard.envs.transitions import DONE, LOOK, MAX_CANDIDATES
from gpuyard.sim.run import Run
from tests.building import funded, generated, play, scenario, unallocated
from tests.checker import check
from tests.strategies import draw_whole_cluster, scenarios, seeds


@pytest.mark.parametrize(
    "policy",
    [*BASELINES, "kai:hold=true,placement=spread", "slurm:backfill=false,placement=fragmentation"],
)
def test_every_baseline_keeps_the_rules(policy):
    """Each on scenarios of its own."""
    first = zlib.crc32(policy.encode())
    for seed in range(first, first + settings().max_examples // 6):
        assert play(draw_whole_cluster(seed), policy).outcomes


@pytest.mark.parametrize("policy", ["random", "fair-share"])
@given(scenarios, seeds)
def test_every_run_keeps_the_rules(policy, described, seed):
    """`play` has the checker replay the run, and work out each measure again."""
    outcomes = play(described, policy, seed).outcomes
    assert all(job["id"] in outcomes for job in described["workload"]["jobs"])


@given(scenarios, seeds)
def test_a_policy_that_holds_and_evicts_all_it_can_keeps_the_rules(described, seed):
    rng = np.random.default_rng(seed)
    names = list(gpuyard.CANDIDATE_FEATURES)
    wild = [names.index(name) for name in ("holds", "evicted_funded", "takes_over", "backfills")]

    def policy(obs, view):
        scores = obs["candidates"][:, wild].sum(axis=1) + rng.random(MAX_CANDIDATES) / 10
        return 1 + int(np.argmax(np.where(obs["action_mask"][1:], scores, -1)))

    assert play(described, policy).end > 0


@pytest.mark.parametrize("policy", ["random", "fair-share"])
def test_a_generated_workload_keeps_the_rules(policy):
    assert play(generated(warmup="6h"), policy).metrics["preemptions"] > 50


@given(scenarios, seeds)
def test_caches_never_change_an_observation(described, seed):
    """A twin that forgets all it has worked out before every step sees the same."""
    rng, loaded = np.random.default_rng(seed), gpuyard.load_scenario(described)
    cached, fresh = (Episode(Run.start(loaded, 0), MAX_CANDIDATES) for _ in range(2))
    while not cached.status & DONE:
        action = int(rng.choice(np.flatnonzero(cached.observation["action_mask"])))
        state = fresh.run.state
        state.pools["version"] += 1
        state.pools["changes"] += 1
        state.world["funded_stale"] = state.world["unallocated_stale"] = -1
        cached.step(action)
        fresh.step(action)
        np.testing.assert_equal(cached.observation, fresh.observation)


@given(scenarios, seeds)
def test_observations_hide_true_durations_and_future_jobs(described, seed):
    """Rule 10: with the truth scrambled mid-run, the features and the view do not change."""
    rng = np.random.default_rng(seed)
    described["rules"]["estimates"] = "given"
    episode = Episode(Run.start(gpuyard.load_scenario(described), 0), MAX_CANDIDATES)
    for _ in range(rng.integers(40)):
        episode.step(int(rng.choice(np.flatnonzero(episode.observation["action_mask"]))))
    twin = copy.deepcopy(episode)
    state = twin.run.state
    state.jobs["work"] *= 7
    state.jobs["end"] += 12345
    state.terms["memory_used"] += 50
    state.terms["busy"] /= 2
    state.outages["at"][state.world["outages_past"] :] += 5
    state.resizes["at"][state.world["resizes_past"] :] += 5
    for name in ("submit", "gpus", "priority", "estimate"):
        state.jobs[name][state.world["arrived"] :] += 3
    state.plans["key"] = -1
    twin.step(LOOK)
    np.testing.assert_equal(episode.observation, twin.observation)
    for table in ("jobs", "hosts", "teams", "pools", "candidates"):
        assert repr(getattr(episode.view, table)) == repr(getattr(twin.view, table))


def test_the_log_grows_when_a_run_outlasts_it():
    """Two teams take turns every minute, far more often than the log first has room for."""
    jobs = [funded(8, "10h", team=team, min_runtime=60) for team in "ab"]
    assert play(scenario(jobs, tick=60)).metrics["preemptions"] > 100


@pytest.mark.parametrize(
    ("file", "row", "column", "value"),
    [
        ("runs.csv", 0, "end", "1799"),
        ("outcomes.csv", 0, "preemptions", "0"),
        ("job_table.csv", 0, "min_runtime", "7200"),  # the victim was protected
        ("job_table.csv", 1, "min_runtime", "0"),  # an unallocated job evicted
        ("job_table.csv", 1, "gpus", "4"),  # the victim was needless
        ("job_table.csv", 1, "submit", "1900"),  # it started before it arrived
        ("metrics.json", None, "occupancy", 0.5),
    ],
)
def test_the_checker_catches_a_doctored_run(tmp_path, file, row, column, value):
    gpuyard.simulate(scenario([unallocated(4, "1h"), funded(8, "1h", submit="30m")]), out=tmp_path)
    check(tmp_path)
    path = tmp_path / file
    if row is None:
        path.write_text(json.dumps(json.loads(path.read_text()) | {column: value}))
    else:
        rows = list(csv.DictReader(path.read_text().splitlines()))
        rows[row][column] = value
        path.write_text("\n".join(map(",".join, [rows[0], *(each.values() for each in rows)])))
    with pytest.raises(AssertionError):
        check(tmp_path)


def test_a_long_queue_gives_up_its_jobs_shortest_first():
    """It is kept as a heap, from whose middle jobs leave when their patience ends."""
    rng = np.random.default_rng(0)
    jobs = [
        funded(8, 10, estimate=int(rng.integers(1, 50)), submit=int(submit), patience=int(patience))
        for submit, patience in rng.integers(1000, size=(300, 2))
    ]
    record = play(scenario(jobs), "sjf")
    waiting = dict(record.jobs)
    for stay in record.stays:
        here = [j for j in waiting.values() if j.submit <= stay.start <= j.submit + j.patience]
        assert waiting.pop(stay.job) is min(here, key=lambda job: job.estimate)
    assert 100 < len(record.stays) < 250

"""A fork up to a pause copies few jobs, and plays exactly as a whole copy does."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuyard
from gpuyard.envs.runs import with_state
from gpuyard.policies.scorer import Weights
from gpuyard.sim.build.short_fork import fork_until_pause
from gpuyard.sim.run import Run
from gpuyard.training.rollouts.engine import play_in_engine
from gpuyard.training.rollouts.tape import Tape
from tests.building import HOUR, generated
from tests.strategies import draw_whole_cluster

JUNK = 0x7F


def compare_forks(described, at, seconds):
    run = Run.start(gpuyard.load_scenario(described), 0)
    run.state.world["predicts"] = True
    gpuyard.load_policy("random").play(run, until=at)
    run.state.world["pause"] = run.state.world["now"] + seconds
    whole, played = run.state.fork(), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(np, "empty", lambda size, kind: np.full(size, JUNK, kind))
        short = fork_until_pause(run.state)
    copied = np.mean(short.jobs["status"] != JUNK)
    for state in (whole, short):
        tape = Tape.blank(1, np.arange(len(gpuyard.CANDIDATE_FEATURES)), True)
        played.append(play_in_engine(with_state(run, state), Weights.zeros(), tape, 0)[0])
        assert state.world["done"] or state.world["now"] == run.state.world["pause"]
    for name in ("state", "losses", "hours"):
        np.testing.assert_equal(*(each.steps[name] for each in played))
    np.testing.assert_equal(*(each.tables["candidate"].rows for each in played))
    return copied, len(played[0].steps)


def test_it_copies_a_small_part_of_a_long_run():
    described = generated(horizon="30d", rules={"window": "2d"})
    copied, decisions = compare_forks(described, 10 * 24 * HOUR, 12 * HOUR)
    assert copied < 0.1 and decisions > 100


@given(st.integers(0, 10**6), st.floats(0, 1), st.floats(0, 0.5))
def test_it_has_every_job_that_it_reads_on_any_cluster(seed, at, ahead):
    described = draw_whole_cluster(seed)
    last = int(gpuyard.load_scenario(described).jobs(0)["submit"].max())
    assert compare_forks(described, int(at * last), 1 + int(ahead * last))[1] > 0

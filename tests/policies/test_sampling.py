"""A policy that samples does so in the same way wherever it runs."""

import numpy as np
import pytest

import gpuyard
from gpuyard.policies.policy import Function, Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.policies.storage import save_policy
from tests.building import ROOT, funded, generated, play, scenario
from tests.serve.snapshots.test_snapshots import compare_passes

STARTS = list(gpuyard.CANDIDATE_FEATURES).index("starts_funded")


@pytest.fixture
def sampling(tmp_path):
    linear = 0.2 * gpuyard.load_policy("tuned-linear").weights.linear
    save_policy(tmp_path / "p.safetensors", Scorer("", Weights.of_linear(linear), sampling_seed=7))
    return gpuyard.load_policy(tmp_path / "p.safetensors")


def test_the_engine_a_step_at_a_time_and_onnx_draw_alike(sampling, tmp_path):
    described = generated(horizon="1d")
    events = play(described, sampling).events
    assert play(described, Function("stepped", sampling)).events == events
    assert play(described, gpuyard.export_onnx(sampling, tmp_path / "p.onnx")).events == events
    for other_seed in (None, 8):
        assert (
            play(described, Scorer("", sampling.weights, sampling_seed=other_seed)).events != events
        )


def test_a_snapshot_gets_the_simulators_draws(sampling):
    answers = compare_passes(generated(horizon="1d"), sampling, every=3)
    assert any("was drawn" in start["reason"] for each in answers for start in each["starts"])


def starts_with_chance(chance, seed=0):
    linear = np.zeros(len(gpuyard.CANDIDATE_FEATURES))
    linear[STARTS] = np.log(chance / (1 - chance))
    return Scorer("coin", Weights.of_linear(linear), sampling_seed=seed)


def test_draws_follow_the_softmax():
    """A thousand jobs, one at a time, each with a chance of a quarter to start on arrival."""
    jobs = [funded(1, 1, submit=86_400 * day) for day in range(1000)]
    outcomes = play(scenario(jobs), starts_with_chance(0.25)).outcomes.values()
    assert np.mean([job.first_start == job.submit for job in outcomes]) == pytest.approx(
        0.25, abs=0.04
    )


def test_asking_again_within_a_tick_makes_no_new_draw():
    def starts(now, seed):
        snapshot = {
            "format": 1,
            "now": now,
            "hosts": [{"name": "n", "gpu": "H100", "gpus": 8}],
            "jobs": [{"id": "a", "submit": 0, "gpus": 4}, {"id": "b", "submit": 0, "gpus": 4}],
        }
        snapshot["jobs"][0] |= {"on": ["n"], "start": 0}
        return len(gpuyard.decide(snapshot, starts_with_chance(0.5, seed))["starts"])

    polls = [{starts(now, seed) for now in range(300, 600, 60)} for seed in range(8)]
    assert {frozenset(seen) for seen in polls} == {frozenset({0}), frozenset({1})}
    assert {starts(now, 0) for now in range(300, 3000, 300)} == {0, 1}


def test_a_flipped_bit_in_a_file_of_an_earlier_format_is_noticed(tmp_path):
    content = bytearray((ROOT / "tests/formats/2/sampling/policy.safetensors").read_bytes())
    content[-4] ^= 1
    (tmp_path / "p.safetensors").write_bytes(content)
    with pytest.raises(gpuyard.InputError, match="do not match their checksum"):
        gpuyard.load_policy(tmp_path / "p.safetensors")

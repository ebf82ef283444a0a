"""`evaluate`: its numbers, its files, and its report."""

import json

import numpy as np
import pytest

import gpuyard
from gpuyard.eval.statistics import interval, resampled_costs
from gpuyard.metrics import Outcome
from tests.building import funded, generated, scenario


def test_results_json_has_the_contracts_shape_and_its_means_are_of_the_seeds(tmp_path):
    results = gpuyard.evaluate(generated(), ["fifo", "fair-share"], seeds="3:7", out=tmp_path)
    assert json.loads((tmp_path / "results.json").read_text()) == results
    fifo, fair_share = results["results"]
    assert (results["format"], fifo["policy"], results["seeds"]) == (1, "fifo", [3, 4, 5, 6])
    assert (fair_share["cost"], fair_share["cost_interval"]) == (1, [1, 1])
    assert fair_share["passes_gates"] and not fifo["passes_gates"]
    assert 1 < fifo["cost_interval"][0] < fifo["cost"] < fifo["cost_interval"][1]
    assert fifo["per_seed"][1]["metrics"] == gpuyard.simulate(generated(), "fifo", seed=4)
    occupancies = [seed["metrics"]["occupancy"] for seed in fifo["per_seed"]]
    assert fifo["metrics"]["occupancy"] == pytest.approx(np.mean(occupancies))


def test_threads_change_no_number():
    one, three = (gpuyard.evaluate(generated(), "random", seeds="0:4", threads=n) for n in (1, 3))
    assert one == three


def test_the_interval_is_paired_so_shared_noise_cancels():
    """Losses vary a hundredfold by seed, but the policy always has half of fair share's."""
    scales = np.logspace(0, 2, 20)
    ours, theirs = (
        [Outcome(0, {}, np.full(5, scale * factor), np.full(5, 1e-9)) for scale in scales]
        for factor in (0.5, 1)
    )
    assert interval(resampled_costs(ours, theirs)) == pytest.approx([0.5, 0.5])


def test_the_report_shows_a_users_text_as_text_and_flags_exact_estimates(tmp_path):
    described = scenario([funded(8, 9)], estimates="exact") | {"description": "<img src=x>"}
    gpuyard.evaluate(described, {"<script>": "fifo"}, seeds="0", out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt; ties with fair share" in page
    assert page.count("<script") == 1 and "<img src=x" not in page
    assert "estimates: exact" in page


@pytest.mark.parametrize("seeds", ["5:5", "3:1", "a:b", "-1:3", "0:99999", [1, 1], []])
def test_wrong_seeds_are_refused(seeds):
    with pytest.raises(gpuyard.InputError, match="seeds: "):
        gpuyard.evaluate(generated(), "fifo", seeds=seeds)


def test_no_other_policy_can_take_the_references_name():
    with pytest.raises(gpuyard.InputError, match="the reference's"):
        gpuyard.evaluate(generated(), {"fair-share": "fifo"})

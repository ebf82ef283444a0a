"""`evaluate`: its numbers, its files, and its report."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import gpuyard
from gpuyard.eval.samples import SHAKES
from gpuyard.policies.policy import Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.policies.storage import save_policy
from tests.building import funded, generated, pool, scenario
from tests.eval.logs import log, windowed_log
from tests.what_if.cases import CONVOY


def test_results_json_has_the_contracts_shape_and_its_means_are_of_the_seeds(tmp_path):
    results = gpuyard.evaluate(generated(), ["fifo", "fair-share"], seeds="3:9", out=tmp_path)
    assert json.loads((tmp_path / "results.json").read_text()) == results
    fifo, fair_share = results["results"]
    assert (results["format"], fifo["policy"], results["seeds"]) == (1, "fifo", [*range(3, 9)])
    assert (fair_share["cost"], fair_share["cost_interval"]) == (1, [1, 1])
    assert fair_share["passes_gates"] and not fifo["passes_gates"]
    assert 1 < fifo["cost_interval"][0] < fifo["cost"] < fifo["cost_interval"][1]
    assert fifo["per_seed"][1]["metrics"] == gpuyard.simulate(generated(), "fifo", seed=4)
    occupancies = [seed["metrics"]["occupancy"] for seed in fifo["per_seed"]]
    assert fifo["metrics"]["occupancy"] == pytest.approx(np.mean(occupancies))


def test_threads_change_no_number():
    one, three = (gpuyard.evaluate(generated(), "random", seeds="0:4", threads=n) for n in (1, 3))
    assert one == three


def test_the_report_shows_a_users_text_as_text_and_flags_exact_estimates(tmp_path):
    described = scenario([funded(8, 9)], estimates="exact") | {"description": "<img src=x>"}
    gpuyard.evaluate(described, {"<script>mine": "fifo"}, seeds="0", out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;mine" in page
    assert "<script>mine" not in page and "<img src=x" not in page
    assert "estimates: exact" in page


@pytest.mark.parametrize("seeds", ["5:5", "3:1", "a:b", "-1:3", "0:99999", [1, 1], []])
def test_wrong_seeds_are_refused(seeds):
    with pytest.raises(gpuyard.InputError, match="seeds: "):
        gpuyard.evaluate(generated(), "fifo", seeds=seeds)


def test_no_other_policy_can_take_the_references_name():
    with pytest.raises(gpuyard.InputError, match="the reference's"):
        gpuyard.evaluate(generated(), {"fair-share": "fifo"})


def test_a_clear_win_on_generated_jobs_is_named():
    (entry,) = gpuyard.evaluate("bursty", "pretrained")["results"]
    assert (entry["verdict"], entry["no_winner"], entry["beats"]) == ("wins", [], ["fair-share"])
    assert (entry["samples"], entry["sample_kind"], entry["shaken"]) == (20, "seeds", None)


def test_one_log_is_one_sample_and_is_rerun_with_shaken_arrivals(tmp_path):
    seen, described = [], log(tmp_path, days=4)
    results = gpuyard.evaluate(described, "sjf", progress=lambda *count: seen.append(count))
    (entry,) = results["results"]
    assert (entry["samples"], entry["sample_kind"], len(entry["per_seed"])) == (1, "log", 1)
    assert "few_samples" in entry["no_winner"] and not entry["beats"]
    assert seen[-1] == (len(seen), 2 * (1 + SHAKES))
    (second,) = gpuyard.evaluate(gpuyard.load_scenario(described).shaken(2), "sjf")["results"]
    assert entry["shaken"]["costs"][1] == pytest.approx(second["cost"])
    assert entry["shaken"]["spread"] == np.ptp([entry["cost"], *entry["shaken"]["costs"]]) > 0


def test_asking_for_more_windows_than_there_are_adds_no_confidence(tmp_path):
    described = windowed_log(tmp_path, windows=6)
    exact, more = (
        gpuyard.evaluate(described, "sjf", seeds=f"1000000:{1000000 + count}")["results"][0]
        for count in (6, 100)
    )
    assert exact == more and (more["samples"], more["sample_kind"]) == (6, "windows")
    assert more["window_dates"][-1] == {"seed": 1000005, "start": "day 7", "end": "day 8"}


def test_an_idle_cluster_has_no_winner(tmp_path):
    described = windowed_log(tmp_path, windows=6) | {"cluster": [pool(hosts=8)]}
    (entry,) = gpuyard.evaluate(described, "pretrained")["results"]
    assert (entry["verdict"], entry["no_winner"][0]) == ("no_winner", "idle")


def test_no_gate_is_passed_where_every_job_was_rejected(tmp_path):
    results = gpuyard.evaluate(scenario([funded(16), funded(32)]), "fifo", out=tmp_path)
    for entry in (*results["results"], *results["reference"]):
        assert (entry["verdict"], entry["no_winner"][0]) == ("no_winner", "nothing_ran")
        assert not (entry["passes_gates"] or entry["gates"]) and entry["metrics"]["rejected"] == 2


def test_a_folder_of_training_seeds_is_one_method_with_their_spread(tmp_path):
    runs = [tmp_path / "mine" / f"seed-{seed}" for seed in (2, 10, 11)]
    for run, gang in zip(runs, (0, 1, -100), strict=True):
        weights = {"fair_share_pick": 10, "starts_funded": 1, "holds": -1, "gang": gang}
        linear = Weights.of_linear([weights.get(name, 0) for name in gpuyard.CANDIDATE_FEATURES])
        save_policy(run / "policy.safetensors", Scorer("", linear))
    results = gpuyard.evaluate(generated(), [tmp_path / "mine", *runs], seeds="0:5", out=tmp_path)
    method, *alone = results["results"]
    costs = [entry["cost"] for entry in alone]
    assert method["training_seeds"] == {
        "policies": list(map(str, runs)),
        "costs": costs,
        "sd": pytest.approx(np.std(costs, ddof=1)),
        "passes_gates": [entry["passes_gates"] for entry in alone],
    }
    assert method["cost"] == pytest.approx(np.mean(costs))
    assert method["cost_interval"][0] < min(costs) < max(costs) < method["cost_interval"][1]
    assert set(method["failed_gates"]) == {key for e in alone for key in e["failed_gates"]}
    assert method["policy_sha256"] == [entry["policy_sha256"][0] for entry in alone]


@pytest.mark.parametrize("meanwhile", [lambda path: path.write_bytes(b"newer"), Path.unlink])
def test_a_result_has_the_hash_of_the_policy_that_was_played(tmp_path, meanwhile):
    """A run that is still training replaces its policy file while that is being evaluated."""
    save_policy(path := tmp_path / "policy.safetensors", gpuyard.load_policy("pretrained"))
    played, policy = hashlib.sha256(path.read_bytes()).hexdigest(), gpuyard.load_policy(path)
    meanwhile(path)
    (entry,) = gpuyard.evaluate(generated(), policy, seeds="0:2", out=tmp_path / "eval")["results"]
    assert entry["policy_sha256"] == [played]
    gpuyard.simulate(generated(), policy, out=tmp_path / "run")
    assert json.loads((tmp_path / "run/run.json").read_text())["policy_sha256"] == played


def test_a_batch_policy_gets_all_seeds_at_once_and_the_same_results(tmp_path):
    sizes = []

    @gpuyard.batched
    def together(obs, views):
        sizes.append(len(views))
        return [1] * len(views)

    policies = {"together": together, "alone": lambda obs, view: 1}
    results = gpuyard.evaluate(generated(horizon="4h"), policies, seeds="0:3", out=tmp_path)
    first, second = results["results"]
    assert first["per_seed"] == second["per_seed"] and sizes[0] == 3


def test_the_data_hash_follows_the_jobs_and_rules_but_not_the_policy_or_the_folder(tmp_path):
    def hash_of(described, policy="fifo"):
        gpuyard.simulate(described, policy, out=tmp_path / "run")
        run = json.loads((tmp_path / "run/run.json").read_text())
        assert run["versions"].keys() >= {"gpuyard", "python", "numpy", "numba", "polars"}
        return run["data_hash"], gpuyard.evaluate(described, policy)["results"][0]["data_hash"]

    (tmp_path / "elsewhere").mkdir()
    first = hash_of(log(tmp_path, days=1))
    assert hash_of(log(tmp_path / "elsewhere", days=1), "sjf") == first
    assert not set(hash_of(log(tmp_path, days=1) | {"rules": {"startup": 1}})) & set(first)
    assert not set(hash_of(log(tmp_path, days=1, seed=1))) & set(first)


def test_an_objective_counts_the_jobs_that_do_not_finish():
    """One host. b gives up after an hour, and c has run for an hour of its ten at the horizon."""
    jobs = [funded(8, "2h"), funded(8, "30m", patience="1h"), funded(8, "10h", estimate="1m")]
    measures = gpuyard.simulate(scenario(jobs, horizon="3h"), "fifo")
    assert measures["mean_jct"] == 7200 and measures["makespan"] is None
    assert measures["loss_jct"] == pytest.approx(2 + (1 + 0.5) + 3)
    assert measures["loss_slowdown"] == pytest.approx(1 + 1.5 / 0.5 + 3 / 10)


@pytest.mark.parametrize("objective", ["jct", "slowdown", {"waste": 1}, "waste=1"])
def test_a_cost_is_its_objectives(objective):
    results = gpuyard.evaluate(scenario(CONVOY), "sjf", objective=objective)
    (entry,), (reference,) = results["results"], results["reference"]
    ((loss, part),) = entry["cost_parts"].items()
    ours, theirs = (each["metrics"][f"loss_{loss}"] for each in (entry, reference))
    assert reference["cost"] == 1 and entry["cost"] == part
    assert part == pytest.approx(ours / theirs if theirs else 1, 0.01)


def test_a_users_own_measure_gets_a_mean_and_a_paired_interval(tmp_path):
    def finished(outcomes):
        return (outcomes["status"] == "finished").sum()

    results = gpuyard.evaluate(generated(), "fifo", seeds="0:5", measures=[finished], out=tmp_path)
    (entry,), (reference,) = results["results"], results["reference"]
    change = entry["metrics"]["finished"] - reference["metrics"]["finished"]
    assert change < 0 and np.mean(entry["differences"]["finished"]) == pytest.approx(change)
    assert "Finished falls from" in (tmp_path / "report.html").read_text()
    with pytest.raises(gpuyard.InputError, match="did you mean 'wait_p50'"):
        gpuyard.evaluate(generated(), "fifo", measures=["wait_50"])


def test_illegal_actions_are_counted_and_told(tmp_path):
    results = gpuyard.evaluate(
        generated(horizon="2h"), lambda obs, view: 99, seeds="0", out=tmp_path
    )
    assert results["results"][0]["metrics"]["illegal_share"] == 1
    assert "Illegal actions were replaced" in (tmp_path / "report.html").read_text()

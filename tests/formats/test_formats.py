"""Files as each version of the formats was stored. They are never edited, and must always open."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.numpy

import gpuyard
from gpuyard.policies.storage import read_tensors
from gpuyard.serve.ledger import Ledger
from gpuyard.training.checkpoints import RunFolder


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Later formats are of a few kinds of file only, so their samples lie beside format 1's."""
    for version in ("1", "2", "3"):
        shutil.copytree(Path(__file__).with_name(version), tmp_path / "stored", dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "stored")


def test_a_scenario_gives_the_measures_that_it_gave(stored):
    then, now = json.loads(Path("run/metrics.json").read_text()), gpuyard.simulate("scenario.yaml")
    assert {key: now[key] for key in then} == pytest.approx(then)


def test_a_runs_record_is_explained(stored):
    assert "evicted by job train" in gpuyard.explain_job("run", "sweep")


@pytest.mark.parametrize("policy", ["ppo", "policy.onnx"])
def test_a_policy_gives_the_results_that_it_gave(stored, policy):
    (then,) = json.loads(Path("results.json").read_text())["results"]
    (now,) = gpuyard.evaluate("scenario.yaml", policy, seeds="0:1")["results"]
    assert then.keys() <= now.keys()
    assert now["cost"] == pytest.approx(then["cost"])


@pytest.mark.parametrize("policy", ["sampling", "sampling.onnx", "attention", "attention.onnx"])
def test_a_sampling_policy_makes_the_draws_that_it_made(stored, policy):
    then = json.loads(Path("measures.json").read_text())[policy.removesuffix(".onnx")]
    now = gpuyard.simulate("busy.yaml", policy, seed=0)
    assert {key: now[key] for key in then} == pytest.approx(then)


@pytest.mark.parametrize("policy", ["predicting.safetensors", "predicting.onnx"])
def test_a_policy_with_guards_and_predictions_makes_the_moves_that_it_made(stored, policy):
    then = json.loads(Path("predicting.json").read_text())
    now = gpuyard.simulate("busy.yaml", policy, seed=0)
    assert {key: now[key] for key in then} == pytest.approx(then)


@pytest.mark.parametrize("run", ["es", "ppo", "sampling", "attention", "ars", "guarded"])
def test_a_training_run_resumes_and_its_options_repeat_it(stored, run):
    before = RunFolder(Path(run)).load_checkpoint()[1]
    gpuyard.train(out=run, resume=True, steps=before.steps + 1)
    assert RunFolder(Path(run)).load_checkpoint()[1].updates == before.updates + 1
    assert gpuyard.train(out="again", config=f"{run}/options.yaml", steps=1).exists()


def test_a_search_that_began_at_the_linear_pretrained_gains_no_layers(stored):
    state, header = read_tensors(path := Path("ars/checkpoint.safetensors"), "checkpoint", 2)
    header["options"]["init"] = "pretrained"
    del header["sha256"]
    safetensors.numpy.save_file(state, path, {"gpuyard": json.dumps(header)})
    Path("ars/options.yaml").unlink()
    gpuyard.train(out="ars", resume=True, steps=header["tally"]["steps"] + 1)
    assert gpuyard.load_policy("ars/last.safetensors").architecture["width"] == 0


def test_a_snapshot_gets_the_decisions_that_it_got(stored):
    snapshot, then = (json.loads(Path(f"{n}.json").read_text()) for n in ("snapshot", "decisions"))
    now = gpuyard.decide(snapshot, "fair-share")
    assert then["starts"] and {key: now[key] for key in then} == then


def test_a_daemons_state_has_its_usage_and_its_journal(stored):
    ledger = Ledger(Path("state"), "slurm")
    assert (ledger.usage(0), len(ledger.changes("StartTime"))) == ({"nlp": 800}, 1)
    ledger.close()

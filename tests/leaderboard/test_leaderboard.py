"""Result files, their verification and their ranking, on a small suite of the same make."""

import json

import numpy as np
import pytest
import yaml

import gpuyard
from gpuyard.eval.workers import Workers
from gpuyard.leaderboard import ranking, runner, site
from gpuyard.leaderboard.entries import read_entry, result_of
from gpuyard.leaderboard.suite import current_suite, make_suite
from gpuyard.policies.loader import policy_names
from gpuyard.policies.scorer import Weights
from gpuyard.policies.storage import save_policy
from gpuyard.scenarios import builtin_names
from tests.building import ROOT, generated
from tests.command import gpuyard_in

PUBLISHED = ROOT / "leaderboard"


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, more in (("one", {}), ("two", {"hosts": 2, "unseen": True})):
        (tmp_path / name).write_text(yaml.safe_dump(generated(horizon="1d", **more)))
    made = make_suite(1, ["one", "two"], range(6), Workers())
    for module in (runner, site):
        monkeypatch.setattr(module, "current_suite", lambda: made)
    return made


def edit(path, change):
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))


def test_an_entry_says_what_ran_and_agrees_with_eval(suite):
    path, entry = runner.run_suite("pretrained", "results")
    assert read_entry(path, suite) == entry
    assert (entry.suite_hash, entry.versions["gpuyard"]) == (suite.hash, gpuyard.__version__)
    assert entry.training.steps > 0 and entry.training.cpu_hours > 0 and entry.policy.sha256
    (result,) = gpuyard.evaluate("two", "pretrained", seeds="0:6")["results"]
    assert entry.results["two"].cost == pytest.approx(result["cost"])
    assert runner.verify(path) == 12


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e: e["results"]["one"].update(cost=0.1), "results.one: its seeds give the cost"),
        (lambda e: e["results"]["one"]["per_seed"].pop(), "not the suite's seeds"),
        (lambda e: e["results"].pop("two"), "results: expected exactly one, two"),
        (
            lambda e: e["results"]["two"]["per_seed"][4]["measures"].update(debug_wait_p90=1),
            "two, seed 4: debug_wait_p90 is 1",
        ),
        (lambda e: e["policy"].update(sha256="0" * 64), "does not have this hash"),
        (lambda e: e["policy"].update(kind="built-in", name="os:abort"), "goes by its own name"),
        (lambda e: e.update(name="fair-share"), "goes by its own name"),
        (lambda e: e["training"].update(scenarios=["two"]), "no entry may train on"),
        (lambda e: e["training"].update(steps=1), "training.steps: the policy file says otherwise"),
        (lambda e: e.update(suite_hash="old"), "run it again"),
    ],
)
def test_verify_catches_an_edit(suite, change, message):
    path, _ = runner.run_suite("tuned-linear", "results")
    edit(path, change)
    with pytest.raises(gpuyard.InputError, match=message):
        runner.verify(path)


def test_verify_catches_a_loss_edited_together_with_its_cost(suite):
    path, entry = runner.run_suite("fifo", "results")
    first, *rest = entry.results["one"].per_seed
    forged = result_of(suite, "one", [first.model_copy(update={"losses": (0.0,) * 5}), *rest])
    path.write_text(entry.model_copy(update={"results": entry.results | {"one": forged}}).text())
    with pytest.raises(gpuyard.InputError, match="one, seed 0: the loss owed is 0"):
        runner.verify(path)


def test_onnx_is_rerun_and_code_never_is(suite, tmp_path):
    onnx, _ = runner.run_suite(gpuyard.export_onnx("pretrained", "net.onnx"), "results")
    assert runner.verify(onnx, seeds=[0]) == 2
    (tmp_path / "submitted.py").write_text("def policy(obs, view):\n    return 1\n")
    code, _ = runner.run_suite("submitted:policy", "results")
    edit(code, lambda entry: entry["policy"].update(name="trap:policy"))
    (tmp_path / "trap.py").write_text("open('imported', 'w')")
    assert runner.verify(code) == 0
    assert "not rerun" in site.build_site("results", "site")
    assert not (tmp_path / "imported").exists()


def test_an_interrupted_run_resumes_where_it_stopped(suite, tmp_path):
    def interrupt(done, total):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runner.run_suite("random", "results", progress=interrupt)
    seen = []
    path, _ = runner.run_suite("random", "results", progress=lambda done, _: seen.append(done))
    assert seen == list(range(6, 13))
    assert runner.verify(path) == 12
    assert [file.name for file in (tmp_path / "results").iterdir()] == ["random.json"]


def test_nobody_trains_on_an_unseen_scenario(suite, tmp_path):
    with pytest.raises(gpuyard.InputError, match="marked unseen"):
        gpuyard.train("campus-192", out="run")
    save_policy(tmp_path / "p.safetensors", Weights.zeros(), {"scenarios": ["two"]})
    with pytest.raises(gpuyard.InputError, match="no entry may train on"):
        runner.run_suite("p.safetensors", "results")


def test_other_jobs_or_rules_are_another_suite(suite, tmp_path):
    (tmp_path / "one").write_text(yaml.safe_dump(generated(horizon="25h")))
    assert make_suite(1, ["one", "two"], range(6), Workers()).hash != suite.hash
    with pytest.raises(gpuyard.InputError, match="not those of suite 1"):
        runner.run_suite("fifo", "results")


def scaled(suite, base, name, *factors):
    """An entry with fair share's losses times a factor, which may differ by test seed."""
    results = {}
    for scenario, case in suite.scenarios.items():
        scores = [
            score.model_copy(update={"losses": tuple(factor * np.array(score.losses))})
            for score, factor in zip(case.fair_share, np.resize(factors, 6), strict=True)
        ]
        results[scenario] = result_of(suite, scenario, scores)
    return base.model_copy(update={"name": name, "results": results})


def test_ties_share_a_rank_training_seeds_widen_the_interval_and_a_failed_gate_unranks(suite):
    fair_share, fifo = (runner.run_suite(name, "results")[1] for name in ("fair-share", "fifo"))
    entries = [fair_share, fifo, scaled(suite, fair_share, "steady", 0.5)]
    entries.append(scaled(suite, fair_share, "noisy", 0.7, 1.3))
    entries += [scaled(suite, fair_share, "lucky", factor) for factor in (0.7, 0.9, 1.3)]
    methods = {method.name: method for method in ranking.summarise(entries, suite)}
    assert ranking.ranks(list(methods.values())) == {
        "steady": 1,
        "fair-share": 2,
        "noisy": 2,
        "lucky": 2,
    }
    chances = [
        ranking.probability_of_improvement(methods[name], methods["fair-share"])
        for name in ("steady", "noisy", "lucky", "fair-share")
    ]
    assert chances == pytest.approx([1, 0.5, 2 / 3, 0.5])


def test_the_interquartile_mean_ignores_the_outer_quarters():
    assert ranking.interquartile_mean(np.array([100, 1, 2, 3, 4, 5, 6, -50])) == 3.5
    assert ranking.interquartile_mean(np.array([0, 1, 2, 7, 99])) == pytest.approx(3.2)


def test_the_site_keeps_names_as_text_and_counts_no_policy_twice(suite, tmp_path):
    path, _ = runner.run_suite("tuned-linear", "results", name="<script>|[a](b)")
    runner.run_suite("fifo", "results")
    markdown = site.build_site("results", "site")
    assert r"\<script\>\|\[a\](b)" in markdown and "| unranked | fifo |" in markdown
    assert "<script" not in (tmp_path / "site/index.html").read_text()
    (tmp_path / "results/copy.json").write_text(path.read_text())
    with pytest.raises(gpuyard.InputError, match="would count twice"):
        site.build_site("results", "site")


def test_the_published_suite_is_what_the_engine_plays_today():
    """If this fails, a change moved fair share or the jobs: see docs/leaderboard.md."""
    suite = current_suite()
    assert list(suite.scenarios) == builtin_names()
    assert sum(case.unseen for case in suite.scenarios.values()) == 2
    fresh = make_suite(suite.version, builtin_names(), suite.seeds[:2], Workers())
    for name, case in fresh.scenarios.items():
        assert case.inputs == suite.scenarios[name].inputs[:2]
        for now, then in zip(case.fair_share, suite.scenarios[name].fair_share, strict=False):
            assert then.difference(now) is None


def test_every_named_policy_has_a_current_entry():
    entries = [read_entry(path, current_suite()) for path in PUBLISHED.glob("results/*.json")]
    for name in policy_names():
        (entry,) = [entry for entry in entries if entry.name == name]
        assert entry.policy == runner.record_of(gpuyard.load_policy(name))


def test_the_command_builds_the_published_leaderboard(tmp_path):
    gpuyard_in(ROOT, f"leaderboard build --out {tmp_path}")
    assert "| pretrained |" in (tmp_path / "leaderboard.md").read_text()

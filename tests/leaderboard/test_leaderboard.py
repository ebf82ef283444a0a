"""Result files and their verification, on a small suite of the same make as the real one."""

import json

import pytest
import yaml

import gpuyard
from gpuyard import CANDIDATE_FEATURES
from gpuyard.cli import leaderboard as cli
from gpuyard.eval.workers import Workers
from gpuyard.leaderboard import runner, site
from gpuyard.leaderboard.entries import read_entry, result_of
from gpuyard.leaderboard.suite import make_suite, save_suite
from gpuyard.policies.policy import Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.policies.storage import save_policy
from tests.building import generated

RUNS = 6 + 6 + 5  # two generated scenarios, and a log with five windows


def edit(path, change):
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))


def test_an_entry_says_what_ran_and_agrees_with_eval(suite):
    path, entry = runner.run_suite("pretrained", "results")
    assert read_entry(path) == entry
    assert (entry.suite_hash, entry.versions["gpuyard"]) == (suite.hash, gpuyard.__version__)
    assert entry.training.steps > 0 and entry.training.cpu_hours > 0 and entry.policy.sha256
    (result,) = gpuyard.evaluate("two", "pretrained", seeds=suite.seeds)["results"]
    assert entry.results["two"].cost == pytest.approx(result["cost"])
    assert runner.verify(path) == RUNS


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e: e["results"]["one"].update(cost=0.1), "results.one: its seeds give the cost"),
        (lambda e: e["results"]["one"]["per_seed"].pop(), "not the suite's seeds"),
        (lambda e: e["results"].pop("two"), "results: expected exactly one, two"),
        (
            lambda e: e["results"]["two"]["per_seed"][4]["measures"].update(debug_wait_p90=1),
            "two, seed 1000004: debug_wait_p90 is 1",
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
    first = first.model_copy(update={"losses": dict.fromkeys(first.losses, 0.0)})
    forged = result_of(suite, "one", [first, *rest])
    path.write_text(entry.model_copy(update={"results": entry.results | {"one": forged}}).text())
    with pytest.raises(gpuyard.InputError, match="one, seed 1000000: the loss owed is 0"):
        runner.verify(path)


def test_onnx_is_rerun_and_code_never_is(suite, tmp_path):
    onnx, _ = runner.run_suite(gpuyard.export_onnx("pretrained", "net.onnx"), "results")
    assert runner.verify(onnx, seeds=suite.seeds[:1]) == 3
    (tmp_path / "submitted.py").write_text("def policy(obs, view):\n    return 1\n")
    code, _ = runner.run_suite("submitted:policy", "results")
    edit(code, lambda entry: entry["policy"].update(name="trap:policy"))
    (tmp_path / "trap.py").write_text("open('imported', 'w')")
    assert runner.verify(code) == 0
    ranked, apart = site.build_site("results", "site").split("### Unverified, and not ranked", 1)
    assert "| net.onnx | 1 |" in ranked and "submitted" not in ranked
    assert "| submitted:policy |" in apart
    assert not (tmp_path / "imported").exists()


def test_an_interrupted_run_resumes_where_it_stopped(suite, tmp_path):
    def interrupt(done, total):
        if done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runner.run_suite("random", "results", progress=interrupt)
    seen = []
    path, _ = runner.run_suite("random", "results", progress=lambda done, _: seen.append(done))
    assert seen == list(range(6, RUNS + 1))
    assert runner.verify(path) == RUNS
    left = {file.name for file in (tmp_path / "results").iterdir()}
    assert left == {"random.json", ".gpuyard-outputs"}


def test_nobody_trains_on_an_unseen_scenario(suite, tmp_path):
    with pytest.raises(gpuyard.InputError, match="marked unseen"):
        gpuyard.train("campus-192", out="run")
    save_policy(
        tmp_path / "p.safetensors", Scorer("", Weights.zeros(), training={"scenarios": ["two"]})
    )
    with pytest.raises(gpuyard.InputError, match="no entry may train on"):
        runner.run_suite("p.safetensors", "results")


def test_other_jobs_or_rules_are_another_suite(suite, tmp_path):
    (tmp_path / "one").write_text(yaml.safe_dump(generated(horizon="25h")))
    assert make_suite(1, suite.tracks, suite.seeds, Workers()).hash != suite.hash
    with pytest.raises(gpuyard.InputError, match="not those of suite 1"):
        runner.run_suite("fifo", "results")


def test_a_file_of_an_earlier_suite_still_verifies_but_is_not_ranked_with_newer_ones(suite):
    old, _ = runner.run_suite("fifo", "results")
    assert "| fifo | 1 |" in site.build_site("results", "site")
    save_suite(make_suite(2, {"generated": ["two"]}, suite.seeds[:5], Workers()))
    runner.run_suite("sjf", "results")
    assert runner.verify(old) == RUNS
    markdown = site.build_site("results", "site")
    assert "earlier suite: fifo.json" in markdown and "| fifo |" not in markdown


def test_a_log_has_as_many_runs_as_windows_and_their_dates_are_shown(suite):
    _, entry = runner.run_suite("fifo", "results", tracks=["real-logs"])
    assert {name: len(result.per_seed) for name, result in entry.results.items()} == {"log": 5}
    markdown = site.build_site("results", "site")
    assert "| log | 5 windows | Its jobs are from day " in markdown
    assert markdown.count("| fifo | 1 |") == 1 and "gpuyard leaderboard run" in markdown


def test_entering_a_second_track_keeps_the_first_if_the_policy_is_the_same(suite):
    runner.run_suite("fifo", "mine.json", tracks=["real-logs"])
    assert runner.verify(runner.run_suite("fifo", "mine.json", tracks=["generated"])[0]) == RUNS
    assert list(runner.run_suite("sjf", "mine.json", tracks=["real-logs"])[1].results) == ["log"]


def test_a_track_without_its_data_is_left_out_with_a_warning_unless_it_was_asked_for(
    suite, tmp_path
):
    (tmp_path / "log").unlink()
    with pytest.warns(UserWarning, match="The track real-logs is left out: log: no such file"):
        path, entry = runner.run_suite("fifo", "results")
    assert list(entry.results) == ["one", "two"] and runner.verify(path) == 12
    with pytest.raises(gpuyard.InputError, match="log: no such file"):
        runner.run_suite("fifo", "results", tracks=["real-logs"])


def test_a_rehearsal_plays_the_suites_own_runs_and_writes_nothing(suite, tmp_path):
    before = set(tmp_path.iterdir())
    results = runner.rehearse("sjf", scenarios=["two"], seeds=suite.seeds[1:3])
    assert set(tmp_path.iterdir()) == before and list(results) == ["two"]
    (entry,) = gpuyard.evaluate("two", "sjf", seeds=suite.seeds[1:3])["results"]
    assert results["two"].cost == pytest.approx(entry["cost"])


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        ({"scenarios": ["tow"]}, "scenario: the suite has none called 'tow'"),
        ({"tracks": ["real-log"]}, "did you mean 'real-logs'"),
        ({"seeds": [3]}, "the suite's are 1000000:1000006"),
        ({"scenarios": ["log"], "seeds": [1000005]}, "these scenarios have fewer"),
    ],
)
def test_a_subset_that_the_suite_lacks_is_refused(suite, subset, message):
    with pytest.raises(gpuyard.InputError, match=message):
        runner.rehearse("fifo", **subset)


def test_spot_checks_with_consecutive_numbers_reach_every_run(suite):
    path, _ = runner.run_suite("fifo", "results")
    edit(path, lambda e: e["results"]["two"]["per_seed"][4]["measures"].update(debug_wait_p90=1))
    caught = []
    for number in range(12):
        try:
            assert runner.verify(path, spot_check=number) == 2
        except gpuyard.InputError:
            caught.append(number)
    assert caught == [9]


def test_a_batch_policy_steps_each_scenarios_seeds_together(suite):
    sizes = set()

    @gpuyard.batched
    def together(obs, views):
        sizes.add(len(views))
        return [1] * len(views)

    subset = {"scenarios": ["two"], "seeds": suite.seeds[:3]}
    assert runner.rehearse(together, **subset) == runner.rehearse(lambda obs, view: 1, **subset)
    assert max(sizes) == 3


def test_a_shipped_policys_name_is_not_for_another(suite):
    with pytest.raises(gpuyard.InputError, match="'pretrained' is a shipped policy's"):
        runner.run_suite("tuned-linear", "results", name="pretrained")


def test_the_command_enters_a_folder_of_training_seeds_as_one_method(suite, tmp_path, capsys):
    for seed in (3, 4):
        weights = Weights.of_linear([seed * (name == "gang") + 1 for name in CANDIDATE_FEATURES])
        policy = Scorer("", weights, training={"method": "es"})
        save_policy(tmp_path / f"mine/seed-{seed}/policy.safetensors", policy)
    cli.run("mine", out=tmp_path / "results", track=["generated"])
    assert capsys.readouterr().out.count("The result file is") == 2
    markdown = site.build_site("results", "site")
    assert "| mine | 1 |" in markdown
    assert "| mine | es | 3 |" in markdown and "| mine | es | 4 |" in markdown


def test_the_site_keeps_names_as_text_and_counts_no_policy_twice(suite, tmp_path):
    path, _ = runner.run_suite("tuned-linear", "results", name="<script>x|[a](b)")
    markdown = site.build_site("results", "site")
    assert r"\<script\>x\|\[a\](b) is first" in markdown and "<script>" not in markdown
    assert "<script>x" not in (tmp_path / "site/index.html").read_text()
    (tmp_path / "results/copy.json").write_text(path.read_text())
    with pytest.raises(gpuyard.InputError, match="would count twice"):
        site.build_site("results", "site")

"""Changes to a scenario, windows of a log, `compare` and `sweep`."""

import json

import pytest
import yaml

import gpuyard
from tests.building import HOUR, funded, generated, scenario, unallocated
from tests.command import gpuyard_in
from tests.traces.samples import SACCT

LOG = [funded(1, 60, submit=100 * row) for row in range(100)]


def with_workload(jobs, **keys):
    described = scenario(jobs)
    described["workload"] |= keys
    return described


def test_changes_reach_rules_pools_teams_and_the_generator():
    changes = {"window": "3d", "cluster.fast.hosts": 5, "cluster.0.speed": 2, "budgets.b/x": 1}
    changes |= {"budgets.a.share": 150, "workload.generate.funded_load": 0.5}
    described = generated()
    loaded = gpuyard.load_scenario(described, changes)
    assert (loaded.spec.rules.window, loaded.spec.gpus, loaded.spec.cluster[0].speed) == (
        72 * HOUR,
        72,
        2,
    )
    assert [branch.share for branch in loaded.branches if branch.is_team] == [0.75, 0.125, 0.125]
    assert (loaded.spec.workload.generate.funded_load, described) == (0.5, generated())


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("rules.windw", "did you mean 'window'"),
        ("cluster.fats.hosts", "did you mean 'fast'"),
        ("budgets.b/z", "no budget is called 'z'"),
        ("format.x", "has no parts"),
    ],
)
def test_a_wrong_key_is_named(key, message):
    with pytest.raises(gpuyard.InputError, match=message):
        gpuyard.load_scenario(generated(), {key: 1})


def test_the_first_rule_that_applies_fills_an_empty_cell():
    jobs = [
        funded(1, qos="low"),
        funded(1, qos="low", min_runtime=5),
        funded(2, estimate=70),
        funded(2),
    ]
    rules = [
        {"when": {"qos": "low"}, "set": {"min_runtime": 0, "resumable": False}},
        {"when": {"gpus_at_least": 2}, "set": {"min_runtime": "estimate"}},
        {"set": {"min_runtime": "1h"}},
    ]
    table = gpuyard.load_scenario(with_workload(jobs, classify=rules)).jobs()
    assert table["min_runtime"].to_list() == [0, 5, 70, HOUR]
    assert table["resumable"].to_list() == [False, False, True, True]
    with pytest.raises(gpuyard.InputError, match="duration_at_most: unknown key"):
        gpuyard.load_scenario(
            with_workload(jobs, classify=[{"when": {"duration_at_most": 1}, "set": {}}])
        )


@pytest.mark.parametrize("size", [{"jobs": 10}, {"length": 1000}])
def test_each_set_of_seeds_draws_its_windows_from_its_own_part(size):
    loaded = gpuyard.load_scenario(with_workload(LOG, windows=size))
    parts = {0: (0, 60), 3_000_000: (0, 60), 2_000_000: (60, 80), 1_000_000: (80, 100)}
    for first, (low, high) in parts.items():
        windows = [loaded.jobs(first + seed) for seed in range(20)]
        rows = {int(name) for window in windows for name in window["id"]}
        assert low <= min(rows) and max(rows) < high and len(rows) > 10
        assert all((len(window), window["submit"][0]) == (10, 0) for window in windows)
    assert loaded.jobs(7).equals(loaded.jobs(7))


def test_load_is_scaled_everywhere_or_in_training_alone():
    windows = {"training_load_scale": [2, 2]}
    loaded = gpuyard.load_scenario(with_workload(LOG, windows=windows, load_scale=0.5))
    assert (loaded.jobs(0)["submit"][1], loaded.jobs(1_000_000)["submit"][1]) == (100, 200)


def test_train_and_eval_keep_to_their_parts(tmp_path):
    """Only the test part has a job that can never run."""
    described = with_workload([*LOG, funded(99, submit=10**4)], windows={})
    policy = gpuyard.train(
        described, algo="es", steps=1, population=4, measure="wait_mean", out=tmp_path
    )
    assert gpuyard.evaluate(described, policy)["results"][0]["metrics"]["rejected"] == 1
    assert [gpuyard.simulate(described, seed=seed)["rejected"] for seed in (0, 2_000_000)] == [0, 0]


def test_compare_gives_each_teams_change_and_the_verdict_for_each_share_that_resumes():
    """With preemption, b starts at once; a's job is lost only where it cannot resume."""
    jobs = [funded(8, "1h", team="b", submit="1h"), unallocated(8, "3h", team="a")]
    result = gpuyard.compare(scenario(jobs, preemption=False), (scenario(jobs), "fair-share"))
    assert [result[side]["teams"]["b"]["wait_mean"] for side in "ab"] == [2 * HOUR, 0]
    lost = {case: each["jobs_lost"] for case, each in result["resuming"].items()}
    assert lost == {"as given": 0, "all": 0, "half": 0, "none": 1}
    assert result["resuming"]["all"]["cost"] < 1 < result["resuming"]["none"]["cost"]


def test_generated_jobs_stay_the_same_when_the_cluster_changes():
    larger = gpuyard.load_scenario(generated(), {"cluster.main.hosts": 40})
    result = gpuyard.compare(generated(), larger, seeds="0:2")
    jobs = [sum(team["jobs"] for team in result[side]["teams"].values()) for side in "ab"]
    assert jobs[0] == jobs[1] and result["b"]["metrics"]["occupancy"] < 0.4
    with pytest.raises(gpuyard.InputError, match="have different jobs"):
        gpuyard.compare(generated(), generated(horizon="1d"))


def test_a_scenario_cannot_name_code_as_its_policy():
    with pytest.raises(gpuyard.InputError, match="no policy of ours"):
        gpuyard.simulate(scenario(LOG) | {"policy": "os:abort"})


def test_two_commands_from_a_log_to_an_answer(tmp_path):
    (tmp_path / "log.txt").write_text(SACCT.replace("cv", "<b>cv"))
    said = gpuyard_in(tmp_path, "import log.txt --gpus 16 --out site").stdout
    assert "Dropped 1: a step of a job." in said and "Offered load" in said and "swamp" in said
    said = gpuyard_in(tmp_path, said.rpartition("Next: gpuyard")[2] + " --set-b startup=0").stdout
    assert "If no job can resume" in said and "recorded" in said
    page = (tmp_path / "site/compare/report.html").read_text()
    assert "&lt;b&gt;cv" in page and "<b>cv" not in page
    assert (
        json.loads((tmp_path / "site/compare/compare.json").read_text())["recorded"]["wait_mean"]
        == 30
    )
    gpuyard_in(tmp_path, "eval site --policy fifo --set tick=1m --out site/eval")
    assert "Recorded and simulated waits" in (tmp_path / "site/eval/report.html").read_text()


def test_a_sweep_plots_raw_measures(tmp_path):
    """The second team gets in when the first one's protection ends."""
    jobs = [funded(8, team="a"), funded(8, "1h", team="b")]
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(scenario(jobs)))
    gpuyard_in(tmp_path, "sweep s.yaml max_min_runtime=1h,2h --measure wait_p50 --out out")
    points = json.loads((tmp_path / "out/sweep.json").read_text())["points"]
    assert [(p["value"], p["metrics"]["wait_p50"]) for p in points] == [("1h", 1800), ("2h", 3600)]
    assert "Wait, median" in (tmp_path / "out/sweep.svg").read_text()
    assert (
        "wait_p50"
        in gpuyard_in(tmp_path, "sweep s.yaml tick=1 --measure wait_50 --out o", 1).stderr
    )

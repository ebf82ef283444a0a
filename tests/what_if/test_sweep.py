"""`sweep`: its points, and the value that it recommends."""

import csv
import json

import pytest
import yaml

import gpuyard
from gpuyard.cli.sweep import _parse_setting
from gpuyard.what_if import sweep_verdict
from gpuyard.what_if.axes import Axis
from gpuyard.what_if.results import Sweep
from gpuyard.what_if.sweep_tables import points_table
from tests.building import funded, generated, scenario
from tests.command import gpuyard_in
from tests.what_if.cases import CONVOY, EVICTION, batch_cluster, crowd


def verdict_on(result):
    return sweep_verdict.verdict_on(Sweep(**result))


def test_the_command_plots_a_grid_of_cost_and_raw_measures(tmp_path):
    """The second team gets in when the first one's protection ends."""
    jobs = [funded(8, team="a"), funded(8, "1h", team="b")]
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(scenario(jobs)))
    line = "sweep s.yaml max_min_runtime=1h,2h startup=0,60 --measure wait_p50 --measure cost"
    done = gpuyard_in(tmp_path, f"{line} --out out")
    points = json.loads((tmp_path / "out/sweep.json").read_text())["points"]
    waits = {(p["value"], p["second_value"]): p["metrics"]["wait_p50"] for p in points}
    assert waits == {("1h", 0): 1800, ("1h", 60): 1830, ("2h", 0): 3600, ("2h", 60): 3630}
    assert "Wait, median" in (tmp_path / "out/sweep.svg").read_text()
    rows = list(csv.DictReader((tmp_path / "out/sweep.csv").read_text().splitlines()))
    assert [float(row["cost"]) for row in rows] == [point["cost"] for point in points]
    assert "8h, 0" in done.stdout and "25 of 25 runs" in done.stderr


def test_a_sweep_over_policies_plays_each_and_recommends_the_best():
    result = gpuyard.sweep(batch_cluster(CONVOY), "policy", ["fifo", "sjf"])
    fifo, sjf = result["points"]
    assert [(p["policy"], p["is_today"]) for p in (fifo, sjf)] == [("fifo", True), ("sjf", False)]
    assert sjf["metrics"]["wait_mean"] < fifo["metrics"]["wait_mean"] and fifo["cost"] == 1
    answer = verdict_on(result)
    assert answer.headline.startswith("Recommended: policy=sjf. It passes every gate")
    assert "shaken by seconds" in "".join(answer.notes)


def test_the_fewest_hosts_that_do_as_well_as_the_most_are_recommended():
    """Six hosts start every job at once, and a seventh would stand idle."""
    result = gpuyard.sweep(batch_cluster(crowd(), hosts=2), "cluster.0.hosts", [1, 4, 7, 12])
    assert [p["verdict"] for p in result["points"]] == ["fails_gates", "wins", "wins", "wins"]
    assert (result["recommended"][0]["chosen"], result["recommended"][0]["as_good"]) == (2, [3])
    assert points_table(Sweep(**result)).rows[0][:3] == ["2", "today", "1.00"]
    assert any("cluster.0.hosts=1 fails" in point for point in verdict_on(result).points)


def test_a_value_that_kills_jobs_is_never_recommended():
    jobs = [job | {"resumable": False} for job in EVICTION]
    result = gpuyard.sweep(batch_cluster(jobs, "fair-share"), "preemption", [False, True])
    answer = verdict_on(result)
    assert answer.headline.startswith("No other value does better than today")
    assert answer.points[0] == "preemption=true does harm: it kills 1 more job for good."


def test_a_value_that_beats_only_one_guess_at_today_is_not_recommended():
    calibration = {"trusted": False, "warning": "It missed.", "guesses": ["fifo", "sjf"]}
    answer = verdict_on(
        gpuyard.sweep(batch_cluster(CONVOY, calibration=calibration), "policy", ["sjf"])
    )
    assert answer.headline.startswith("No value is") and "depends on a guess" in answer.headline
    assert answer.warnings == ["It missed."]


def test_each_level_of_demand_gets_the_smallest_of_its_best_clusters():
    today = batch_cluster(crowd(), hosts=6)
    result = gpuyard.sweep(
        today, "cluster.0.hosts", [6, 12, 24], second=("workload.load_scale", [1, 2])
    )
    answer = verdict_on(result)
    assert answer.headline.startswith("No value is")
    assert answer.points[0].startswith("These cannot be told apart: cluster.0.hosts=6, workload")
    assert answer.points[1].startswith("At workload.load_scale=2: choose cluster.0.hosts=12")
    alone = verdict_on(gpuyard.sweep(today, "workload.load_scale", [0.5, 2])).headline
    assert "hold at workload.load_scale=0.5." in alone and alone.endswith("load_scale=2.")


def test_too_few_seeds_recommend_nothing():
    result = gpuyard.sweep(generated(), "cluster.0.hosts", [4, 40], seeds="0:2")
    assert "2 seeds are too few" in verdict_on(result).headline


def test_a_setting_that_changes_nothing_is_said_to():
    result = gpuyard.sweep(batch_cluster(crowd()), "eviction_delay", ["1m", "2m"])
    assert "makes no difference" in verdict_on(result).headline


@pytest.mark.parametrize(
    ("key", "values", "today"),
    [
        ("max_min_runtime", ["1h", "480m"], "480m"),
        ("rules.window", ["1d"], "7d"),
        ("budgets.b/x", [1, 2], 3),
        ("cluster.fast.speed", [2], 1.6),
    ],
)
def test_todays_value_is_found_among_the_values_or_in_the_scenario(key, values, today):
    assert Axis(key, values).today(gpuyard.load_scenario(generated())) == today


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (
            "policy=fifo,slurm:age_weight=1,size_weight=0,sjf",
            ["fifo", "slurm:age_weight=1,size_weight=0", "sjf"],
        ),
        ("workload.generate.min_runtimes=[1h,2h],[4h]", [["1h", "2h"], ["4h"]]),
        ("tick = 1, 2, 1", [1, 2]),
    ],
)
def test_a_value_may_hold_commas(text, values):
    assert _parse_setting(text)[1] == values


@pytest.mark.parametrize(
    ("arguments", "more", "message"),
    [
        (("tick", [1]), {"measures": ["wait_50"]}, "did you mean 'wait_p50'"),
        (("policy", ["fifo"], ["sjf"]), {}, "both swept and given"),
        (("policy", ["fiffo"]), {}, "did you mean 'fifo'"),
        (("tick", [1]), {"second": ("rules.tick", [2])}, "swept twice"),
        (("tick", range(1, 12)), {"second": ("startup", range(10))}, "110 values; give 1 to 100"),
    ],
)
def test_a_wrong_sweep_is_refused(arguments, more, message):
    with pytest.raises(gpuyard.InputError, match=message):
        gpuyard.sweep(scenario(crowd()), *arguments, **more)


def test_the_choice_is_made_on_validation_seeds_whatever_is_reported():
    first, second = (
        gpuyard.sweep(generated(), "cluster.0.hosts", [4, 8], seeds=f"{start}:{start + 8}")
        for start in (1_000_000, 1_000_008)
    )
    assert first["chosen_on"] == second["chosen_on"] == [*range(2_000_000, 2_000_008)]
    assert first["points"][1]["cost"] != second["points"][1]["cost"]
    assert first["recommended"][0]["chosen"] == second["recommended"][0]["chosen"] == 1


def test_the_first_measure_decides():
    """Shortest first lowers the cost, and starts the long job last."""
    today = batch_cluster(CONVOY)
    by_cost, by_measure = (
        gpuyard.sweep(today, "policy", ["sjf"], measures=[first, "wait_p50"])
        for first in ("cost", "preemptions")
    )
    assert [each["recommended"][0]["chosen"] for each in (by_cost, by_measure)] == [0, None]
    assert "evictions stays at 0" in verdict_on(by_measure).headline


def test_a_proposal_is_measured_against_the_imported_today(tmp_path):
    rows = "".join(f"{n},{600 * n},7200,8,{'ab'[n > 5]}\n" for n in range(12))
    (tmp_path / "log.csv").write_text(f"id,submit,duration,gpus,team\n{rows}")
    imported = gpuyard.import_log(tmp_path / "log.csv", tmp_path / "site", gpus=8)
    changes = {"max_min_runtime": "2h", "cluster.0.price": 2}
    proposal = gpuyard.load_scenario(imported.scenario, changes)
    result = gpuyard.sweep(proposal, "max_min_runtime", ["30m", "4h", "8h"])
    today, answer = result["today"], verdict_on(result)
    assert (today["policy"], today["metrics"]["preemptions"]) == ("easy-backfill", 0)
    assert today["metrics"]["idle_money"] == 0 and not any(p["is_today"] for p in result["points"])
    assert answer.notes[0] == f"Today is {imported.today}." and "Keep" not in answer.headline
    assert "the log does not say which can resume" in answer.warnings[-1]

"""`sweep`: its points, and the value that it recommends."""

import csv
import json

import pytest
import yaml

import gpuyard
from gpuyard.cli.sweep import _parse_setting
from gpuyard.what_if.axes import Axis
from gpuyard.what_if.sweep_tables import points_table
from gpuyard.what_if.sweep_verdict import verdict_on
from tests.building import funded, generated, scenario
from tests.command import gpuyard_in
from tests.what_if.cases import CONVOY, EVICTION, batch_cluster, crowd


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
    assert "shaken by seconds" in answer.points[0]


def test_the_fewest_hosts_that_do_as_well_as_the_most_are_recommended():
    """Six hosts start every job at once, and a seventh would stand idle."""
    result = gpuyard.sweep(batch_cluster(crowd(), hosts=2), "cluster.0.hosts", [1, 4, 7, 12])
    assert [p["verdict"] for p in result["points"]] == ["fails_gates", "wins", "wins", "wins"]
    assert (result["recommended"][0]["chosen"], result["recommended"][0]["as_good"]) == (2, [3])
    assert points_table(result).rows[0][:3] == ["2", "today", "1.00"]
    assert any("cluster.0.hosts=1 fails" in point for point in verdict_on(result).points)


def test_a_value_that_kills_jobs_is_never_recommended():
    jobs = [job | {"resumable": False} for job in EVICTION]
    result = gpuyard.sweep(batch_cluster(jobs, "fair-share"), "preemption", [False, True])
    answer = verdict_on(result)
    assert answer.headline.startswith("Keep today's preemption=false.")
    assert answer.points[0] == "preemption=true does harm: it kills 1 more job for good."


def test_a_value_that_beats_only_one_guess_at_today_is_not_recommended():
    calibration = {"trusted": False, "warning": "It missed.", "guesses": ["fifo", "sjf"]}
    answer = verdict_on(
        gpuyard.sweep(batch_cluster(CONVOY, calibration=calibration), "policy", ["sjf"])
    )
    assert answer.headline.startswith("Keep today's") and "depends on a guess" in answer.headline
    assert answer.warnings == ["It missed."]


def test_each_level_of_demand_gets_the_smallest_cluster_that_bears_it():
    today = batch_cluster(crowd(), hosts=6)
    result = gpuyard.sweep(
        today, "cluster.0.hosts", [6, 12, 24], second=("workload.load_scale", [1, 2])
    )
    answer = verdict_on(result)
    assert answer.headline.startswith("Keep today's cluster.0.hosts=6, workload.load_scale=1.")
    assert answer.points[0].startswith("At workload.load_scale=2, choose cluster.0.hosts=12")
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

"""The commands, each in its own process."""

import json
import shlex
import subprocess
import sys
import tomllib

import pytest
import yaml

from tests.building import ROOT, funded, generated, play, scenario
from tests.checker import check
from tests.command import gpuyard_in


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "small.yaml").write_text(yaml.safe_dump(generated(horizon="1d")))
    return tmp_path


def test_simulate_writes_the_contracts_files_and_the_checker_accepts_them(folder):
    shown = gpuyard_in(folder, "simulate small.yaml --policy fifo --seed 3 --out run").stdout
    assert "Occupancy" in shown
    check(folder / "run")
    run = json.loads((folder / "run/run.json").read_text())
    assert [run[key] for key in ("format", "scenario", "policy", "seed")] == [
        1,
        "small.yaml",
        "fifo",
        3,
    ]
    headers = {
        name: (folder / "run" / name).read_text().split()[0]
        for name in ("outcomes.csv", "runs.csv")
    }
    assert headers == {
        "outcomes.csv": "id,team,gpus,submit,min_runtime,status,first_start,finish,"
        "preemptions,reason",
        "runs.csv": "job,start,end,hosts,gpus,ended_by",
    }


def test_the_checker_reads_names_that_look_like_formulas():
    jobs = [funded(8, "2h", id="@a", team="=1+1", min_runtime=60), funded(8, 9, id="-b", team="'=")]
    outcomes = play(scenario(jobs)).outcomes
    assert {row.id: row.team for row in outcomes.values()} == {"@a": "=1+1", "-b": "'="}


def test_simulate_never_writes_over_an_input(folder):
    jobs = "id,submit,duration,gpus\na,0,1,1\n"
    (folder / "runs.csv").write_text(jobs)
    (folder / "s.yaml").write_text(
        yaml.safe_dump(scenario([]) | {"workload": {"jobs": "runs.csv"}})
    )
    assert "runs.csv is an input" in gpuyard_in(folder, "simulate s.yaml --out .", 1).stderr
    assert (folder / "runs.csv").read_text() == jobs
    assert not (folder / "run.json").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate gone.yaml --out out", "gone.yaml: No such file"),
        ("simulate small.yaml --out small.yaml/out", "cannot make this folder"),
        ("eval small.yaml --policy fifoo --out out", "did you mean 'fifo'"),
        ("train small.yaml --option enves=3 --out out", "did you mean 'envs'"),
        ("import small.yaml --out out", "small.yaml"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(folder, line, message):
    (error,) = gpuyard_in(folder, line, 1).stderr.strip().splitlines()
    assert message in error
    assert not (folder / "out").exists()


def test_eval_scores_a_function_from_the_working_folder(folder):
    (folder / "mine.py").write_text("def first(obs, view):\n    return 1\n")
    shown = gpuyard_in(folder, "eval small.yaml --policy mine:first --seeds 0:5 --out out").stdout
    (entry,) = json.loads((folder / "out/results.json").read_text())["results"]
    assert "{:.2f}-{:.2f}".format(*entry["cost_interval"]) in shown


def test_the_demo_trains_and_reports(folder):
    assert "Its learning curve" in gpuyard_in(folder, "demo --minutes 0.01 --out demo").stdout
    results = json.loads((folder / "demo/results.json").read_text())["results"]
    assert [entry["policy"] for entry in results] == ["fifo", "fair-share", "demo/agent"]
    assert "demo/agent" in (folder / "demo/report.html").read_text()


def test_list_names_scenarios_and_policies(folder):
    assert {"ai2-1024", "fair-share", "pretrained"} <= set(
        gpuyard_in(folder, "list").stdout.split()
    )


def without(folder, modules, line):
    """Run a command as if `modules` were not installed."""
    code = f"import sys; sys.modules |= dict.fromkeys({modules}); from gpuyard import __main__"
    command = [sys.executable, "-c", code, *line.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_help_imports_nothing_heavy(folder):
    assert "simulate" in without(folder, ["numba", "polars", "torch"], "--help").stdout


def test_a_trained_policy_runs_without_torch_and_training_says_what_to_install(folder):
    (folder / "s.yaml").write_text(yaml.safe_dump(scenario([funded(1)])))
    assert without(folder, ["torch"], "eval s.yaml --policy pretrained --out out").returncode == 0
    advice = without(folder, ["torch"], "train s.yaml --out t").stderr.partition("run: ")[2]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = sorted(project["optional-dependencies"]["train"])
    assert shlex.split(advice) == [sys.executable, "-m", "pip", "install", *needed]


def test_an_escape_character_in_a_name_reaches_no_terminal_and_no_page(folder):
    name = "a\x1b[2J\x9b\u202eb"
    jobs = [funded(8, 60, id=name, team=name, **{name: "x"}), funded(8, 60, team="other")]
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(scenario(jobs, description=name)))
    done = gpuyard_in(folder, f"compare {name}.yaml:fifo {name}.yaml --out out")
    refused = gpuyard_in(folder, f"simulate {name}.csv --out out", 1)
    assert done.stderr.startswith("Warning: ")
    for text in (
        done.stdout,
        done.stderr,
        refused.stderr,
        (folder / "out/report.html").read_text(),
    ):
        assert r"a\x1b[2J\x9b\u202eb" in text and not set(text) & set("\x1b\x9b\u202e")

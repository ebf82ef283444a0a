"""Changes to a scenario, and the way from a log to an answer."""

import json

import pytest

import gpuyard
from tests.building import HOUR, funded, generated, scenario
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


def test_a_scenario_cannot_name_code_as_its_policy():
    with pytest.raises(gpuyard.InputError, match="no policy of ours"):
        gpuyard.simulate(scenario(LOG) | {"policy": "os:abort"})


def test_two_commands_from_a_log_to_an_answer(tmp_path):
    (tmp_path / "log.txt").write_text(SACCT.replace("cv", "<b>cv"))
    said = gpuyard_in(tmp_path, "import log.txt --gpus 16 --out site").stdout
    assert "Dropped 1: a step of a job." in said and "Offered load" in said and "swamp" in said
    said = gpuyard_in(tmp_path, said.rpartition("Next: gpuyard")[2] + " --set-b startup=0").stdout
    assert "the worst hit first" in said and "recorded" in said
    page = (tmp_path / "site/compare/report.html").read_text()
    assert "&lt;b&gt;cv" in page and "<b>cv" not in page
    assert (
        json.loads((tmp_path / "site/compare/compare.json").read_text())["recorded"]["wait_mean"]
        == 30
    )
    gpuyard_in(tmp_path, "eval site --policy fifo --set tick=1m --out site/eval")
    assert "Recorded and simulated waits" in (tmp_path / "site/eval/report.html").read_text()

"""Files of kinds that users of similar tools have reported, each with its right value."""

import polars as pl
import pytest

import gpuyard
from tests.traces.importing import INPUTS, essence, pools, read, shares, warned


def test_dates_that_a_spreadsheet_made_serial_days(tmp_path):
    done, jobs = read(tmp_path, INPUTS / "csv-date-serial/table.csv")
    assert jobs["submit"].to_list() == [0, 21600, 75600, 259200, 615600]
    assert warned(done, "spreadsheet's dates")
    assert (
        str(gpuyard.load_scenario(done.scenario).spec.workload.start_date) == "2024-01-01 12:00:00"
    )


@pytest.mark.parametrize(("name", "first"), [("commas.csv", 1209600), ("points.tsv", 86400)])
def test_marks_between_thousands(tmp_path, name, first):
    _, jobs = read(tmp_path, INPUTS / "csv-thousands" / name)
    assert essence(jobs) == [(0, first, 4), (600, 3600, 2), (900, 450, 0.5)]


def test_evicted_pods_end_when_their_conditions_say(tmp_path):
    done, jobs = read(tmp_path, INPUTS / "k8s-evicted/pods.json")
    assert (essence(jobs), done.gpu_hours) == ([(0, 3600, 1), (600, 10800, 4), (1200, 7200, 2)], 17)


def test_time_slices_in_kubernetes(tmp_path):
    folder = INPUTS / "k8s-shared-gpus"
    done, jobs = read(tmp_path, folder / "pods.json", nodes=folder / "nodes.json")
    assert (done.gpus, jobs["gpus"].to_list()) == (7, [0.25, 0.25, 2])
    assert [pool[2:] for pool in pools(done)] == [(2, 4), (1, 4), (4, None)]


def test_a_held_job_arrives_when_it_becomes_eligible(tmp_path):
    _, jobs = read(tmp_path, INPUTS / "sacct-eligible/sacct.txt")
    expected = [("201", 0, 0), ("203", 3600, 600), ("202", 21600, 300)]
    assert jobs.select("id", "submit", "recorded_wait").rows() == expected


def test_gpus_that_are_only_in_the_gres_columns(tmp_path):
    done, jobs = read(tmp_path, INPUTS / "sacct-gres-not-in-tres/sacct.txt")
    assert (essence(jobs), done.dropped) == ([(0, 7200, 4), (600, 3600, 2)], {"no GPUs": 1})


def test_a_requeued_job_in_json(tmp_path):
    _, jobs = read(tmp_path, INPUTS / "sacct-json-requeued/sacct.json")
    assert essence(jobs) == [(0, 10800, 4), (600, 1800, 2)]


@pytest.mark.parametrize("name", ["sacct-comment.txt", "sacct-name.txt"])
def test_a_line_break_in_free_text(tmp_path, name):
    _, jobs = read(tmp_path, INPUTS / "sacct-newline" / name)
    assert essence(jobs) == [(0, 7200, 4), (600, 3600, 2), (1200, 10800, 1)]


def test_mig_instances_and_shards_in_slurm(tmp_path):
    folder = INPUTS / "slurm-mig-shard"
    done, jobs = read(tmp_path, folder / "sacct.txt", nodes=folder / "sinfo.txt")
    assert (done.gpus, jobs["gpus"].to_list()) == (4, [1 / 7, 0.25, 1])
    gpuyard.simulate(done.today, out=tmp_path)
    hosts = pl.read_csv(tmp_path / "runs.csv").sort("job")["hosts"].to_list()
    assert hosts == ["a100_1g.10gb-x2/0", "l40s-x2/0", "l40s-x2/0"]


def test_fairshare_parent(tmp_path):
    folder = INPUTS / "sshare-parent"
    done, _ = read(tmp_path, folder / "sacct.txt", shares=folder / "sshare-account.txt")
    assert shares(done) == {"optics": 0.4, "botany": 0.45, "zoology": 0.15}
    done, jobs = read(tmp_path, folder / "sacct.txt", shares=folder / "sshare-user.txt")
    assert shares(done) == {"optics": 0.4, "botany/(own users)": 0.3, "botany/zoology": 0.3}
    assert jobs["team"][1] == "botany/(own users)"


def test_yaml_indented_with_non_breaking_spaces(tmp_path):
    gpuyard.simulate(INPUTS / "yaml-nbsp/scenario.yaml", "fifo", out=tmp_path)
    assert pl.read_csv(tmp_path / "outcomes.csv")["finish"].to_list() == [3660, 7260]

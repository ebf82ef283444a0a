"""The real-log track: its files, what is filled in, and the size of its clusters."""

import csv
import dataclasses
import functools
import hashlib
import http.server
import socket
import threading

import numpy as np
import polars as pl
import pytest

import gpuyard
from gpuyard.scenarios import descriptions, tracks
from gpuyard.scenarios.datasets import download
from gpuyard.scenarios.datasets.filling import Fill
from gpuyard.scenarios.datasets.sources import DATASETS
from gpuyard.scenarios.seeds import TEST_SEEDS
from tests.building import pool, trace
from tests.command import gpuyard_in

LOG = b"run_time,submit_time,gpu_num\n60,1500000000,1\n0,1500000010,1\n90.2,1500000020,8\n"
ON_ONE_HOST = {"format": 1, "cluster": [pool()], "workload": {"log": "philly"}}


@pytest.fixture
def real_logs(monkeypatch):
    monkeypatch.setenv("GPUYARD_DATA", str(trace("SOURCES.tsv").parent))


@pytest.fixture
def small_philly(monkeypatch):
    """The name `philly` stands for LOG."""
    real = DATASETS["philly"]
    source = dataclasses.replace(real.source, sha256=hashlib.sha256(LOG).hexdigest())
    monkeypatch.setitem(DATASETS, "philly", dataclasses.replace(real, source=source))
    return source


@pytest.fixture
def published(small_philly, tmp_path, monkeypatch):
    """The file that a loopback server offers in GitHub's place. The cache starts empty."""
    source = small_philly
    file = tmp_path / "site" / source.repository / source.commit / source.path
    file.parent.mkdir(parents=True)
    file.write_bytes(LOG)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(download, "SERVER", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("GPUYARD_DATA", raising=False)
        yield file
        server.shutdown()


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_log_is_downloaded_once(published):
    first = gpuyard.load_scenario(ON_ONE_HOST)
    published.unlink()
    assert gpuyard.load_scenario(ON_ONE_HOST).jobs().equals(first.jobs())
    assert first.jobs().select("submit", "duration", "gpus").rows() == [(0, 60, 1), (20, 91, 8)]
    assert str(first.spec.workload.start_date) == "2017-07-14 02:40:00"


def test_a_damaged_copy_in_the_cache_is_downloaded_again(published):
    (cached,) = gpuyard.load_scenario(ON_ONE_HOST).inputs
    cached.write_bytes(LOG[:-9])
    assert len(gpuyard.load_scenario(ON_ONE_HOST).jobs()) == 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("changed", "SHA-256"), ("gone", "answered 404"), ("offline", "cannot be reached")],
)
def test_a_failed_download_says_what_to_do_and_leaves_no_file(
    published, tmp_path, monkeypatch, fault, cause
):
    published.write_bytes(LOG + b"1,1,1\n")
    if fault == "gone":
        published.unlink()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if fault == "offline":
            monkeypatch.setattr(download, "SERVER", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(gpuyard.InputError, match=f"{cause}.*set GPUYARD_DATA"):
            gpuyard.load_scenario(ON_ONE_HOST)
    assert not files_in(tmp_path / "cache")


def test_the_data_folder_is_checked_and_never_filled(
    published, small_philly, tmp_path, monkeypatch
):
    monkeypatch.setenv("GPUYARD_DATA", str(tmp_path / "data"))
    with pytest.raises(gpuyard.InputError, match=r"philly_df_schedule\.csv: No such file"):
        gpuyard.load_scenario(ON_ONE_HOST)
    assert not files_in(tmp_path / "cache") and not files_in(tmp_path / "data")
    file = download.download(small_philly, tmp_path / "data")  # as `gpuyard fetch --out` does
    assert gpuyard.load_scenario(ON_ONE_HOST).inputs == (file,)
    file.write_bytes(LOG[:-9])
    with pytest.raises(gpuyard.InputError, match="hash is not that of the published log"):
        gpuyard.load_scenario(ON_ONE_HOST)
    with pytest.raises(gpuyard.InputError, match="already there, and is not the published log"):
        download.download(small_philly, tmp_path / "data")
    assert file.read_bytes() == LOG[:-9]


def test_only_the_real_logs_need_their_data(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUYARD_DATA", str(tmp_path))
    assert {"philly", "ai2-88"} <= descriptions().keys()
    assert len(gpuyard.load_scenario("ai2-88").jobs()) > 0
    assert "thetagpu" in gpuyard_in(tmp_path, "list").stdout
    refused = gpuyard_in(tmp_path, "fetch venus", status=1).stderr
    assert refused.startswith("error: ") and "GPUYARD_DATA" in refused


def test_an_imported_folder_with_a_real_logs_name_is_still_opened(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUYARD_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("id,submit,duration,gpus\n1,0,5,1\n")
    gpuyard.import_log("log.csv", "venus")
    assert len(gpuyard.load_scenario("venus").jobs()) == 1


def test_a_batch_gets_one_team_whatever_comes_later():
    """Batches of five jobs, a minute apart, with an hour between batches."""
    row = np.arange(10_000)
    jobs = pl.DataFrame({"submit": row // 5 * 3600 + row % 5 * 60, "gpus": 1.0})
    fill = Fill(seed=1, teams={"a": 3, "b": 1}, gpu_types={"any": 9, "h100": 1})
    filled = fill.apply(jobs)
    assert len(filled.group_by(pl.col("submit") // 3600, "team", "gpu_types").len()) == 2_000
    assert (filled["team"] == "a").mean() == pytest.approx(0.75, abs=0.03)
    assert filled["gpu_types"].eq_missing("H100").mean() == pytest.approx(0.1, abs=0.02)
    assert fill.apply(jobs[:1_002]).equals(filled[:1_002])
    assert not fill.model_copy(update={"seed": 2}).apply(jobs).equals(filled)


def test_the_sources_are_the_recorded_ones():
    with trace("SOURCES.tsv").open() as file:
        recorded = {row["file"]: row for row in csv.DictReader(file, delimiter="\t")}
    for source in {dataset.source for dataset in DATASETS.values()}:
        expected = [recorded[source.file][key] for key in ("repo", "commit", "path", "sha256")]
        assert [source.repository, source.commit, source.path, source.sha256] == expected


@pytest.mark.parametrize("name", ["philly", "thetagpu", "itp-02", "helios", "venus"])
def test_a_log_reads_as_the_importer_reads_it(name, tmp_path):
    dataset = DATASETS[name]
    file, queues = trace(dataset.source.file), ["cluster02"] * (name == "itp-02")
    imported = gpuyard.load_scenario(gpuyard.import_log(file, tmp_path, queues=queues).scenario)
    ours = dataset.read(file)[0].drop("id")
    assert ours.equals(imported.workload.select(ours.columns))


@pytest.mark.parametrize("name", tracks()["real-logs"])
def test_queues_form_under_fair_share(name, real_logs):
    scenario = gpuyard.load_scenario(name)
    runs = [gpuyard.simulate(scenario, seed=s) for s in scenario.independent_seeds(TEST_SEEDS)]
    assert len(runs) == len(scenario.windows()) >= 6
    assert np.mean([run["occupancy"] for run in runs]) >= 0.6
    assert np.mean([run["wait_p90"] for run in runs]) >= 300
    assert not any(run["rejected"] for run in runs)
    assert scenario.spec.unseen == (name in ("helios", "venus"))


def test_budgets_come_from_the_training_part_alone(real_logs):
    def shares(**periods):
        changes = {f"workload.windows.periods.{part}": days for part, days in periods.items()}
        return gpuyard.load_scenario("thetagpu", changes).branches

    assert shares() == shares(validation=["190d", "200d"], test=["200d", "210d"])
    assert shares() != shares(train=["98d", "150d"])


def test_a_change_of_budgets_or_cluster_leaves_the_jobs_as_they_were(real_logs):
    changed = gpuyard.load_scenario("itp-02", {"budgets.a": 1, "cluster.main.hosts": 9})
    assert changed.jobs(3).equals(gpuyard.load_scenario("itp-02").jobs(3))
    assert "teams are not from the log" in changed.spec.assumed[0] and "MIT" in changed.credit

"""The studies, on one seed: they run from the command line, and their arms differ as they must."""

import json

import pytest

import gpuyard
from gpuyard.studies import cheating, protection, run_study, runner
from gpuyard.studies.study import Study
from tests.command import gpuyard_in


def test_the_command_writes_a_table_and_a_plot(tmp_path):
    gpuyard_in(tmp_path, "study dharma --seeds 0:2 --out out")
    busy = json.loads((tmp_path / "out/study.json").read_text())["figures"]["Mixed: busy GPUs, %"]
    assert all(a < b for a, b in zip(busy["FIFO, reserved"], busy["aware, elastic"], strict=True))
    assert "51.6 to 72.4" in (tmp_path / "out/study.md").read_text()
    assert "Mixed: busy GPUs" in (tmp_path / "out/study.svg").read_text()


def test_monopolies_leave_gpus_idle_and_squatters_leave_them_unused(tmp_path):
    figures = run_study("ai2", tmp_path, [0])["figures"]
    occupied, busy = figures["Occupancy, %"], figures["Busy, %"]
    assert occupied["monopolies"] < occupied["budgets"]
    unused = {arm: occupied[arm][0] - busy[arm][0] for arm in busy}
    assert unused["priorities"] > 2 * unused["budgets"]


def test_a_label_gains_nothing_from_a_policy_that_does_not_read_it(tmp_path, monkeypatch):
    monkeypatch.setattr(cheating, "POLICIES", ("fifo", "fair-share-plus"))
    figures = run_study("cheating", tmp_path, [0])["figures"]
    gain = figures["Marks all debug: its gain, min"]
    assert gain["fifo"] == [0] != gain["fair-share-plus"]
    assert figures["Understates: its gain, min"]["fifo"] == [0]


def test_a_longer_cap_keeps_the_largest_jobs_longer_behind_protected_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(protection, "CAPS", ("1s", "8h"))
    figures = run_study("protection", tmp_path, [0])["figures"]
    short, long = (own[0] for own in figures["Behind protected jobs, h"].values())
    assert long > 3 * short
    assert figures["Wait p90 of 128 GPUs, h"]["a cap of 8h"][0] > 0


def test_a_paired_study_gives_the_interval_of_the_change_and_not_of_the_seeds(
    tmp_path, monkeypatch
):
    def play(seed):
        return {"before": {"x": 100.0 * seed, "y": None}, "after": {"x": 100.0 * seed + 2, "y": 1}}

    monkeypatch.setitem(runner.STUDIES, "paired", Study("", "", play, {}, paired=True))
    changes = run_study("paired", tmp_path, "0:5", threads=1)["changes"]
    assert changes == {"x": (2, 2), "y": None}
    assert "| +2.0 to +2.0 |" in (tmp_path / "study.md").read_text()


def test_an_unknown_study_is_named(tmp_path):
    with pytest.raises(gpuyard.InputError, match="did you mean 'dharma'"):
        run_study("darma", tmp_path, [0])

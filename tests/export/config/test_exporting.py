"""The command, and the summary that it writes."""

import json

import pytest
import typer
import yaml
from typer.testing import CliRunner

from gpuyard import InputError
from gpuyard.cli import export_config
from tests.building import ROOT
from tests.export.config.exporting import described, exported


def test_the_command_gives_the_steps_the_gaps_and_a_calibrations_warning(tmp_path):
    scenario = described(calibration={"trusted": False, "warning": "The waits do not fit."})
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(scenario))
    app = typer.Typer()
    app.command()(export_config.command)
    arguments = [str(tmp_path / "s.yaml"), "--to", "Slurm", "--out", str(tmp_path / "out")]
    shown = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    for words in ("1. Run sacctmgr.sh", "cannot run fair-share", "As exported", "do not fit."):
        assert words in shown
    written = sorted(path.name for path in (tmp_path / "out").glob("[!.]*"))
    assert written == ["export.json", "sacctmgr.sh", "slurm.conf"]


@pytest.mark.parametrize("to", ["slurm", "kueue"])
def test_a_fitted_limit_is_simulated_but_never_imposed_on_real_users(tmp_path, to):
    lost = {"when": {"gpus_at_least": 8}, "max_jobs": 9}  # neither scheduler has it
    guessed = {"max_jobs": 1, "fitted": True}
    without = exported(tmp_path / "without", to, "fifo", limits=[lost])
    done = exported(tmp_path / "with", to, "fifo", limits=[lost, guessed])
    for name in done["files"]:
        assert (tmp_path / "with" / name).read_text() == (tmp_path / "without" / name).read_text()
    assert "fitted are guesses" in done["steps"][-1] and done["steps"][:-1] == without["steps"]
    for side in ("asked", "exported"):
        assert done[side]["metrics"]["wait_mean"] > without[side]["metrics"]["wait_mean"]


def test_an_unknown_scheduler_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="did you mean 'kueue'"):
        exported(tmp_path / "out", "queue", "fifo")
    assert not (tmp_path / "out").exists()


def test_the_summary_keeps_every_key_of_format_1(tmp_path):
    stored = json.loads((ROOT / "tests/formats/export-config-1/export.json").read_text())
    done = exported(tmp_path, "kueue", "kueue")
    assert done == json.loads((tmp_path / "export.json").read_text())
    assert done["format"] == stored["format"] and done.keys() >= stored.keys()
    assert done["gaps"][0].keys() >= stored["gaps"][0].keys()

"""The operator's tutorial, command by command, on the first weeks of its log."""

import json
import re
import shlex

from typer.testing import CliRunner

from gpuyard.cli.app import app
from tests.building import ROOT, trace

FETCH = '"$(gpuyard fetch thetagpu)"'


def test_the_operators_tutorial_runs(tmp_path, monkeypatch):
    rows = trace("thetagpu/data_thetagpu.csv").read_text().splitlines()
    (tmp_path / "log.csv").write_text("\n".join(rows[:3000]))
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/tutorials/operator.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).replace("\\\n", "")
    script = re.sub(r"--steps \d+", "--steps 1000", script)
    script = re.sub(r"gpuyard (compare|sweep)", r"\g<0> --seeds 1000000:1000005", script)
    commands = [shlex.split(line.replace(FETCH, "log.csv"))[1:] for line in script.splitlines()]
    said = {}
    for arguments in commands:
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        said[arguments[0]] = " ".join(done.stdout.split())
    assert list(said) == ["import", "calibrate", "train", "compare", "sweep", "export-config"]
    verdict = json.loads((tmp_path / "verdict/compare.json").read_text())
    assert (verdict["parts"], verdict["sample_kind"]) == (["test"], "arrangements")
    assert "seen" not in verdict["no_winner"]
    page = (tmp_path / "calibrated/report.html").read_text()
    assert "a GPU here is a node" in page and "budget is the GPU-hours that it used" in page
    warning = json.loads((tmp_path / "calibrated/calibration.json").read_text())["warning"]
    assert warning
    assert all(warning in said[command] for command in ("compare", "sweep", "export-config"))

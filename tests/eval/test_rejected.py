"""Every verdict says how many jobs were rejected, and none is given where all were."""

import html

import pytest
import yaml
from typer.testing import CliRunner

from gpuyard.cli.app import app
from tests.building import funded, scenario
from tests.calibration.test_calibrate import imported, recorded_log

LINES = [
    "eval s.yaml --policy fifo",
    "compare s.yaml s.yaml:fifo",
    "sweep s.yaml rules.tick=1m,2m",
]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shown_by(folder, line):
    """The terminal's text, and the page's."""
    done = CliRunner().invoke(app, [*line.split(), "--out", "out"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    (page,) = (folder / "out").glob("*.html")
    return done.stdout, html.unescape(page.read_text())


@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("others", [[], [funded(8, "1h"), funded(8, "2h")]], ids=["all", "some"])
def test_a_comparison_reports_them(tmp_path, line, others):
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(scenario([funded(16), funded(32), *others])))
    terminal, page = shown_by(tmp_path, line)
    for text in (terminal, page):
        assert "were rejected, and are left out of every wait: 2 under" in text
        assert ("Nothing is judged: jobs were rejected" in text) == (not others)
    assert others or not {"passed", "passes", "pass", "ties"} & set(terminal.split())


def test_a_calibration_reports_them(tmp_path):
    jobs = recorded_log()[:300]
    jobs[[5, 250], "gpus"] = 64
    imported(tmp_path / "log", jobs)
    for text in shown_by(tmp_path, "calibrate log"):
        assert "left out of every wait: 2 under the fitted scenario" in text

import pytest
import yaml

from gpuyard.eval.workers import Workers
from gpuyard.leaderboard import suite as suites
from gpuyard.scenarios.seeds import TEST_SEEDS
from tests.building import generated
from tests.eval.logs import windowed_log


@pytest.fixture
def suite(tmp_path, monkeypatch):
    """The only suite there is, for one test: two small generated scenarios and a log."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(suites, "FOLDER", tmp_path / "suites")
    described = {
        "one": generated(horizon="1d"),
        "two": generated(hosts=2, horizon="1d", unseen=True),
        "log": windowed_log(tmp_path, windows=5),
    }
    for name, scenario in described.items():
        (tmp_path / name).write_text(yaml.safe_dump(scenario))
    tracks = {"generated": ["one", "two"], "real-logs": ["log"]}
    suites.save_suite(suites.make_suite(1, tracks, TEST_SEEDS[:6], Workers()))
    return suites.current_suite()

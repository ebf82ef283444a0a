"""The engineer's tutorial, as far as it needs no cluster."""

import re
import subprocess
import sys

from tests.building import ROOT
from tests.command import gpuyard_in


def test_the_engineers_tutorial_runs(tmp_path):
    page = (ROOT / "docs/tutorials/engineer.md").read_text()
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        assert gpuyard_in(tmp_path, line.removeprefix("gpuyard ")).stdout
    assert (tmp_path / "checked/report.html").exists() and (tmp_path / "agent.onnx").exists()
    (loop,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    done = subprocess.run(
        [sys.executable, "-c", loop], cwd=tmp_path, capture_output=True, text=True
    )
    assert " starts on " in done.stdout and not done.stderr

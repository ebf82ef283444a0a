"""The `gpuyard` command, run as a user runs it."""

import subprocess
import sys
from pathlib import Path

GPUYARD = str(Path(sys.executable).with_name("gpuyard"))


def gpuyard_in(folder, line, status=0):
    done = subprocess.run([GPUYARD, *line.split()], cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done

"""A real Slurm and a real Kubernetes API server on loopback, and daemons that talk to them."""

import json
import shutil
import subprocess
import time

from tests.building import ROOT
from tests.command import GPUYARD


def script(name, *arguments):
    done = subprocess.run([ROOT / "scripts" / name, *map(str, arguments)], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def until(condition, each_time=lambda: None, seconds=90):
    """Waits for something that another process does. The limit only ends a test that hangs."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        each_time()
        time.sleep(pause := min(2 * pause, 0.2))
    return result


def serve(folder, line, environment=None):
    """Starts `gpuyard serve`, with its output in `folder`."""
    with (folder / "output.txt").open("w") as output:
        return subprocess.Popen(
            [GPUYARD, "serve", *line.split()],
            cwd=folder,
            stdout=output,
            stderr=output,
            env=environment,
        )


def stand_in(folder, command, script):
    """Writes a program that runs `script` and then the real `command`, which it has as `$real`."""
    (folder / command).unlink(missing_ok=True)
    real = shutil.which(command)
    (folder / command).write_text(f'#!/bin/bash\nreal={real}\n{script}\nexec $real "$@"\n')
    (folder / command).chmod(0o755)


def logged(state, event):
    path = state / "decisions.jsonl"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [line for line in map(json.loads, lines) if line["event"] == event]

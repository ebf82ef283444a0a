"""Ctrl-C and SIGTERM end a command whatever it is doing. benchmarks/interrupts.py times them."""

import contextlib
import os
import pty
import signal
import subprocess
import sys
import time

import pytest
import yaml

import gpuyard
from gpuyard.eval import progress
from tests.building import funded, generated, scenario
from tests.command import GPUYARD, gpuyard_in
from tests.servers import until

# Stands for a kernel that never returns: Python gets no chance to run a handler in that thread.
STUCK = """
import pathlib, numba

@numba.njit("void(int64)", nogil=True)
def spin(x):
    while x != 0:
        x = x * 6364136223846793005 | 1

def policy(obs, view):
    pathlib.Path("stuck").touch()
    spin(1)
"""


@contextlib.contextmanager
def started(folder, command, **more):
    with subprocess.Popen(
        command,
        cwd=folder,
        text=True,
        # A test runner in the background passes on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | more,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def stop(process, number, status=None):
    """The limit only ends a test that hangs."""
    process.send_signal(number)
    output = process.communicate(timeout=30)[0] or ""
    assert process.returncode == (128 + number if status is None else status), output
    assert "Traceback" not in output
    return output


def running(code):
    head = "from gpuyard.interrupts import *\nwith stop_on_signals():\n"
    return [sys.executable, "-uc", head + "\n".join(f"    {line}" for line in code)]


def test_simulate_shows_progress_in_a_kernel_and_gives_the_cursor_back(tmp_path):
    (tmp_path / "stuck.py").write_text(STUCK)
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(scenario([funded(1), funded(1)])))
    screen, terminal = pty.openpty()
    command = [GPUYARD, *["simulate", "s.yaml", "--policy", "stuck:policy", "--out", "run"]]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with started(tmp_path, command, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        while not (b"0 of 2 jobs have ended" in shown and (tmp_path / "stuck").exists()):
            shown += os.read(screen, 10**4)
        stop(process, signal.SIGINT)
    with contextlib.suppress(OSError), os.fdopen(screen, "rb", buffering=0) as rest:
        while more := rest.read(10**4):
            shown += more
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")
    assert not list((tmp_path / "run").iterdir())


def test_eval_stops_while_its_workers_compile(tmp_path):
    command = [GPUYARD, *["eval", "ai2-88", "--policy", "fifo", "--threads", "2", "--out", "out"]]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with started(tmp_path, command, env=environment) as process:
        assert "Compiling" in process.stdout.readline()
        stop(process, signal.SIGTERM)
    assert not list((tmp_path / "out").iterdir())


def test_train_stopped_in_a_kernel_says_how_to_resume(tmp_path):
    (tmp_path / "stuck.py").write_text(STUCK)
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(generated(horizon="6h")))
    line = "train s.yaml --algo imitate --teacher stuck:policy --option validation_seeds=1 --out r"
    with started(tmp_path, [GPUYARD, *line.split()]) as process:
        until(lambda: (tmp_path / "stuck").exists() or process.poll() is not None, seconds=600)
        assert "To carry on: gpuyard train --resume --out r\n" in stop(process, signal.SIGTERM)
    assert (tmp_path / "r/checkpoint.safetensors").exists()


def test_a_daemon_unwinds_even_from_inside_a_policy(tmp_path):
    code = [
        "import gpuyard, time; from gpuyard.serve.snapshots.decider import REHEARSAL",
        "run_as_service(60)",
        "try: gpuyard.decide(REHEARSAL, lambda obs, view: print('asked') or time.sleep(60))",
        "finally: print('handed on')",
    ]
    with started(tmp_path, running(code)) as process:
        assert process.stdout.readline() == "asked\n"
        assert stop(process, signal.SIGTERM, status=0) == "handed on\n"


def test_a_signal_to_a_policys_own_worker_stops_only_that_worker(tmp_path):
    (tmp_path / "forks.py").write_text(
        "import multiprocessing, time\n"
        "fork = multiprocessing.get_context('fork')\n"
        "ready = fork.Event()\n"
        "worker = fork.Process(target=lambda: (ready.set(), time.sleep(20)))\n"
        "worker.start(), ready.wait(), worker.terminate(), worker.join()\n"
        "assert worker.exitcode == -15\n"
        "def policy(obs, view): return 1\n"
    )
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(scenario([funded(1)])))
    gpuyard_in(tmp_path, "simulate s.yaml --policy forks:policy --out run")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_draft_is_removed_by_a_stop_or_after_a_kill_by_the_next_command(tmp_path, number):
    from gpuyard.files import write_all

    code = [
        "import pathlib, time; from gpuyard.drafts import draft_of",
        "with draft_of(pathlib.Path('slow.csv')) as draft: print(draft); time.sleep(60)",
    ]
    (tmp_path / ".mine.part").touch()
    with started(tmp_path, running(code)) as process:
        draft = tmp_path / process.stdout.readline().strip()
        write_all(tmp_path, {"quick.csv": ""})
        assert draft.exists()
        stop(process, number, -9 if number == signal.SIGKILL else None)
    assert draft.exists() == (number == signal.SIGKILL)
    write_all(tmp_path, {"quick.csv": ""})
    assert sorted(path.name for path in tmp_path.iterdir()) == [".mine.part", "quick.csv"]


def test_progress_follows_the_clock_and_the_jobs(monkeypatch):
    def policy(obs, view):
        count = len(seen)
        while len(seen) < count + 2:
            time.sleep(0.001)
        return 1

    monkeypatch.setattr(progress, "INTERVAL_S", 0.001)
    seen = []
    jobs = [funded(8, 10), funded(8, 10, submit=20), funded(8, 10, submit=90)]
    gpuyard.simulate(scenario(jobs, horizon=100), policy, progress=seen.append)
    assert {(0, 0, 0, 3), (1 / 3, 20, 1, 3), (0.9, 90, 2, 3)} <= set(seen)

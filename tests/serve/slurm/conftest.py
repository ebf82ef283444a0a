import contextlib
import functools
import os

import pytest

from gpuyard.serve.daemon import Daemon, Site
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.monitoring import LOG, Monitor
from gpuyard.serve.slurm.scheduler import Slurm
from gpuyard.serve.snapshots import Decider
from tests import servers
from tests.servers.slurm import stop_watcher


@pytest.fixture
def slurm(slurm_server):
    yield slurm_server
    slurm_server.clear()


@pytest.fixture
def start_daemon(tmp_path):
    """A daemon that has made one pass, and whose others the test makes. Another call restarts."""
    with contextlib.ExitStack() as opened:

        def start(partition=None, lease=600, grace=0, apply=True, **options):
            opened.close()
            ledger = opened.enter_context(contextlib.closing(Ledger(tmp_path, "slurm")))
            monitor = Monitor(print, tmp_path / LOG)
            opened.callback(monitor.close)
            cluster = Slurm(ledger, monitor, tmp_path, partition, lease, grace, apply)
            decider = Decider("fair-share", None)
            decider.rehearse()
            daemon = Daemon(cluster, ledger, monitor, decider, Site(), apply, **options)
            daemon.one_pass()
            return daemon

        yield start
    stop_watcher(tmp_path)


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Puts a shell script before one of Slurm's commands."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return functools.partial(servers.stand_in, tmp_path)

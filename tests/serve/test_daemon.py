"""What the daemon does whatever the scheduler: consent, reasons, health, the log and the report."""

import contextlib
import json
import re
import shutil
import socket
import subprocess
import urllib.error
import urllib.request
from types import SimpleNamespace

import pytest

from gpuyard.serve import monitoring
from gpuyard.serve.cluster import ClusterState, Job, TransientError
from gpuyard.serve.consent import Evict, require_consent
from gpuyard.serve.finished import History
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.memory import Memory
from gpuyard.serve.monitoring import LOG, Monitor
from gpuyard.serve.to_snapshot import describe
from gpuyard.serve.wait_reasons import BURST, PER_SECOND, ReasonWriter
from gpuyard.traces.nodes import Load
from tests.building import ROOT
from tests.command import GPUYARD, gpuyard_in


def job(name="job", **more):
    return Job(name, "team", 0, 1, Load(8), **more)


@pytest.mark.parametrize(
    ("declares", "comes_back", "evicted_under"),
    [
        ({"min_runtime": "1h"}, False, ["opted-in", "resumable", "all"]),
        ({"resumable": "true"}, True, ["opted-in", "resumable", "all"]),
        ({}, True, ["resumable", "all"]),
        ({"kind": "batch"}, False, ["all"]),
        ({"min_runtime": "0", "resumable": "false"}, True, ["all"]),
    ],
)
def test_a_job_may_be_evicted_if_it_opted_in_or_the_flag_covers_it(
    declares, comes_back, evicted_under
):
    for evict in Evict:
        one = job(terms={"resumable": comes_back})
        one.declare(declares)
        require_consent([one], evict)
        assert bool(one.spared) == (evict not in evicted_under)


def test_an_unallocated_job_is_charged_once_it_opts_out(tmp_path):
    with contextlib.closing(Ledger(tmp_path, "slurm")) as ledger:
        for now, resumable, used in ((10, "true", {}), (20, "false", {"team": 160})):
            one = job(on=("n0",))
            one.declare({"min_runtime": "0", "resumable": resumable})
            require_consent([one], Evict.OPTED_IN)
            ledger.charge(ClusterState(now, {}, {"job": one}), 1000)
            assert ledger.usage(0) == used


def test_reasons_are_shown_at_a_bounded_rate_and_a_failure_starves_no_other():
    jobs, tried = {str(n): job(str(n)) for n in range(5000)}, []

    def show_reason(one, reason):
        tried.append(one.id)
        if int(one.id) < BURST:
            raise TransientError
        one.shown_reason = reason

    writer = ReasonWriter(SimpleNamespace(show_reason=show_reason))
    for now in (0, 5, 10):
        writer.show(ClusterState(now, {}, jobs), dict.fromkeys(jobs, "why"))
    assert tried == list(jobs)[: BURST + 10 * PER_SECOND]


def test_the_health_checks_and_the_watchdog(tmp_path, monkeypatch):
    said = []
    monitor = Monitor(said.append)
    monitor.publish("127.0.0.1", 0)

    def health():
        for path in ("healthz", "readyz"):
            address = re.search(r"http://\S+/", said[0])[0] + path
            try:
                yield urllib.request.urlopen(address).status
            except urllib.error.HTTPError as error:
                yield error.read().decode().strip()

    assert list(health()) == [200, "no pass has ended yet"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        monkeypatch.chdir(tmp_path)  # a socket's path must be short
        monkeypatch.setenv("NOTIFY_SOCKET", "notify")
        systemd.bind("notify")
        monitor.note_pass(None)
        assert systemd.recv(100, socket.MSG_DONTWAIT) == b"READY=1\nWATCHDOG=1"
    assert list(health()) == [200, 200]
    monitor.note_pass("squeue: no answer")
    assert list(health()) == [200, "squeue: no answer"]
    monkeypatch.setattr(monitoring, "HUNG_AFTER_S", 0)
    assert list(health()) == ["no pass has ended in 0 s"] * 2


def test_the_log_is_bounded(tmp_path):
    with contextlib.closing(Monitor(print, tmp_path / LOG, log_mb=1)) as monitor:
        for _ in range(300):
            monitor.log("leave", quiet=True, reason="x" * 10_000)
    assert 2**19 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 2**20


def test_the_report_reads_the_rotated_logs_and_skips_a_run_that_applied(tmp_path):
    def write(name, *lines):
        text = "".join(json.dumps({"time": at, "event": e} | rest) + "\n" for at, e, rest in lines)
        (tmp_path / name).write_text(text + '{"time": 1, "ev')

    assert "no shadow run" in gpuyard_in(tmp_path, "serve report --state .", 1).stderr
    write(
        f"{LOG}.2",
        (1000, "begin", {"policy": "agent", "apply": False}),
        (1000, "would_start", {"job": "1", "team": "[red]nlp"}),
        (1010, "would_start", {"job": "2", "team": "[red]nlp"}),
    )
    write(
        f"{LOG}.1",
        (1020, "seen_start", {"job": "2", "team": "[red]nlp", "chosen": True}),
        (1600, "seen_start", {"job": "1", "team": "[red]nlp", "chosen": True}),
        (1600, "leave", {"job": "3", "team": "vision", "reason": "it is held"}),
        (1600, "fallback", {"reason": "it took more than 5 s"}),
    )
    write(
        LOG,
        (9000, "begin", {"policy": "other", "apply": True}),
        (9000, "leave", {"job": "4", "team": "vision", "reason": "it is held"}),
    )
    said = " ".join(gpuyard_in(tmp_path, "serve report --state .").stdout.split())
    assert "agent shadowed the cluster for 10.0 min" in said and "took more than 5 s" in said
    assert "[red]nlp 1 1 10.0 min 0 0 0 0" in said and "start 1 vision 1 3 it is held" in said


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    unit = (ROOT / "deploy/gpuyard-slurm.service").read_text()
    (tmp_path / "a.service").write_text(unit.replace("/opt/gpuyard/bin/gpuyard", GPUYARD))
    done = subprocess.run(
        ["systemd-analyze", "verify", tmp_path / "a.service"], capture_output=True
    )
    assert done.returncode == 0 and b"a.service" not in done.stderr


def test_a_job_that_has_gone_from_its_hosts_joins_the_history_and_a_restart_keeps_it(tmp_path):
    ledger, nodes = Ledger(tmp_path, "slurm"), {}
    memory = Memory(ledger, predicts=True)
    budgeting = SimpleNamespace(settle=lambda *_: {}, team=str.upper)
    for now, start in ((100, 40), (200, None), (230, 200)):  # it is evicted, and comes back
        placed = {} if start is None else {"on": ("n0",), "start": start, "speed": 2}
        state = ClusterState(now, nodes, {"job": job(terms={"user": "ana"}, **placed)})
        ledger.charge(state, 10**6)
        history = memory.recall(state, budgeting)["history"]
        assert state.jobs["job"].terms.get("work_done") == (None if now == 100 else 60)
    assert history == []
    memory.recall(ClusterState(235, nodes, {}), budgeting)
    (row,) = History(ledger).finished
    assert row == {
        "team": "TEAM",
        "user": "ana",
        "gpus": 8,
        "estimate": None,
        "duration": 120,
        "end": 230,
    }
    ledger.close()


@pytest.mark.parametrize(("done", "left"), [(0, 100), (60, 40), (130, None)])
def test_a_requeued_jobs_estimate_is_the_work_that_it_has_left(done, left):
    state = ClusterState(200, {}, {"job": job(terms={"estimate": 100, "work_done": done})})
    starts = SimpleNamespace(victims=set, evicted={}, open={}, resting={})
    (row,) = describe(state, starts, str, None)["jobs"]
    assert row["estimate"] == left

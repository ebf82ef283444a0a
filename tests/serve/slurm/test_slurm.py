"""`serve slurm` against a real slurmctld, two slurmd and slurmdbd. Hosts have 8 GPUs."""

import contextlib
import time

import pytest

import gpuyard
from gpuyard.serve.daemon import Daemon, Site
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.monitoring import Monitor
from gpuyard.serve.slurm.scheduler import Slurm
from gpuyard.serve.snapshots import Decider
from gpuyard.traces.slurm.sacct import COMMAND
from tests.command import gpuyard_in
from tests.servers import logged, serve, until

pytestmark = pytest.mark.xdist_group("slurm")
SPARE = "min_runtime=0"


@pytest.fixture
def slurm(slurm_server):
    yield slurm_server
    slurm_server.clear()


@pytest.fixture
def start_daemon(tmp_path):
    """A daemon whose passes the test makes. Another call is a restart."""
    with contextlib.ExitStack() as opened:

        def start(partition=None, **options):
            opened.close()
            ledger = opened.enter_context(contextlib.closing(Ledger(tmp_path, "slurm")))
            monitor = Monitor(print, tmp_path / "decisions.jsonl")
            opened.callback(monitor.close)
            cluster, decider = Slurm(ledger, monitor, partition, 60), Decider("fair-share", None)
            decider.rehearse()
            return Daemon(cluster, ledger, monitor, decider, Site(), True, **options)

        yield start


def test_order_placement_and_requeueing_follow_the_policy(slurm, start_daemon, tmp_path):
    """The gang evicts both unallocated jobs, one a minute at most, and then they come back."""
    daemon = start_daemon(evictions_per_minute=1)
    spare = [slurm.submit(gpus, comment=SPARE) for gpus in (8, 2)]
    until(lambda: len(slurm.running()) == 2, daemon.one_pass)
    assert slurm.running() == {spare[0]: "n0", spare[1]: "n1"}
    gang = slurm.submit(16, account="b", comment="x|y\n1|RUNNING min_runtime=1h")
    until(lambda: logged(tmp_path, "evict"), daemon.one_pass)
    for _ in range(3):
        daemon.one_pass()
    assert len(logged(tmp_path, "evict")) == 1
    daemon = start_daemon(evictions_per_minute=2)
    until(lambda: gang in slurm.running(), daemon.one_pass)
    until(lambda: not any(slurm.jobs()[job].wanted for job in spare), daemon.one_pass)
    assert slurm.running() == {gang: "n[0-1]"}
    assert [slurm.jobs()[job].restarts for job in spare] == ["1", "1"]
    slurm.run("scancel", gang)
    until(lambda: sorted(slurm.running()) == sorted(spare), daemon.one_pass)
    assert len(logged(tmp_path, "start")) == 5


def test_protected_jobs_and_those_that_cannot_requeue_stay(slurm, start_daemon, tmp_path):
    daemon = start_daemon()
    protected = slurm.submit(8, "--time=30", comment="min_runtime=1h")
    fixed = slurm.submit(4, "--no-requeue", comment=SPARE)
    until(lambda: len(slurm.running()) == 2, daemon.one_pass)
    daemon.one_pass()
    slurm.run("scontrol", "update", f"JobId={protected}", f"Comment={SPARE}")
    waiting = slurm.submit(8, account="b")
    for _ in range(3):
        daemon.one_pass()
    assert sorted(slurm.running()) == sorted([protected, fixed])
    assert [(hold["job"], hold["hosts"]) for hold in logged(tmp_path, "hold")] == [
        (waiting, ["n0"])
    ]
    assert logged(tmp_path, "evict") == []


def test_jobs_that_slurm_blocks_or_that_are_not_ours_are_not_touched(slurm, start_daemon, tmp_path):
    daemon = start_daemon(partition="main")
    theirs = slurm.submit(8, "--partition=other", "--begin=now", comment=SPARE)
    until(lambda: theirs in slurm.running())
    reservation = ("Reservation=later", "StartTime=now+1day", "Duration=5", "Nodes=n0")
    slurm.run("scontrol", "create", *reservation, "Accounts=a", "Flags=ignore_jobs")
    blocked = {
        slurm.submit(1, f"--dependency=afterok:{theirs}"): "dependency",
        slurm.submit(1, "--begin=now+1hour"): "begin time",
        slurm.submit(1, "--hold"): "held",
        slurm.submit(1, "--reservation=later"): "eservation",
    }
    untouched = {theirs, *blocked, slurm.submit(0, "--begin=now+1hour")}
    ours = [slurm.submit(8, "--time=10", account="b") for _ in range(2)]
    until(lambda: ours[0] in slurm.running(), daemon.one_pass)
    assert sorted(slurm.running()) == sorted([theirs, ours[0]])
    assert not untouched & {job for line in logged(tmp_path, "scontrol") for job in line["jobs"]}
    reasons = {line["job"]: line["reason"] for line in logged(tmp_path, "leave")}
    assert reasons.keys() == blocked.keys() and all(blocked[j] in reasons[j] for j in blocked)
    slurm.clear()
    slurm.run("scontrol", "delete", "Reservation=later")


@pytest.mark.parametrize("limit", ["MaxJobs=0", "GrpTRES=gres/gpu=4"])
def test_nobody_is_evicted_for_a_job_that_a_limit_stops(slurm, start_daemon, tmp_path, limit):
    daemon = start_daemon()
    spare = slurm.submit(16, comment=SPARE)
    until(lambda: spare in slurm.running(), daemon.one_pass)
    slurm.run("sacctmgr", "-i", "modify", "account", "c", "set", limit)
    try:
        limited = slurm.submit(8, account="c")
        until(lambda: logged(tmp_path, "give_up") or logged(tmp_path, "evict"), daemon.one_pass)
        assert logged(tmp_path, "evict") == []
        assert "Assoc" in logged(tmp_path, "give_up")[0]["reason"]
        assert slurm.jobs()[limited].wanted == ""
    finally:
        slurm.run(
            "sacctmgr", "-i", "modify", "account", "c", "set", limit.rpartition("=")[0] + "=-1"
        )


def test_arrays_features_and_excluded_nodes(slurm, start_daemon):
    daemon = start_daemon()
    array = slurm.submit(1, "--array=1-2", "--exclude=n0", "--constraint=rack0")
    named = slurm.submit(2, "--nodelist=n0")
    until(lambda: len(slurm.running()) == 3, daemon.one_pass)
    assert slurm.running() == {f"{array}_1": "n1", f"{array}_2": "n1", named: "n0"}


def test_a_job_that_vanishes_mid_decision_is_given_up(slurm, start_daemon, tmp_path):
    daemon = start_daemon()
    gone, next_one = slurm.submit(16), slurm.submit(16)
    look = daemon.cluster.read
    daemon.cluster.read = lambda starting: (look(starting), slurm.run("scancel", gone))[0]
    daemon.one_pass()
    daemon.cluster.read = look
    until(lambda: next_one in slurm.running(), daemon.one_pass)
    assert [line["job"] for line in logged(tmp_path, "give_up")] == [gone]


def test_usage_is_read_from_accounting_and_survives_a_restart(slurm, start_daemon):
    earlier = slurm.submit(8, "--begin=now", account="c", work="sleep 2")
    until(lambda: f"{earlier}|COMPLETED" in slurm.run("sacct", "-aXP", "-o", "JobID,State"))
    daemon = start_daemon()
    daemon.one_pass()
    used = daemon.ledger.usage(0)
    assert used["c"] >= 16
    assert start_daemon().ledger.usage(0) == used


def test_shadow_then_apply_then_a_restart_of_slurm_a_kill_and_a_release(slurm, tmp_path):
    state, flags = tmp_path / "gpuyard-slurm", "slurm --policy pretrained --interval 0.5"
    daemon = serve(tmp_path, flags)
    try:
        until(lambda: "shadow" in (tmp_path / "output.txt").read_text(), seconds=300)
        first = slurm.submit(16)
        before = slurm.jobs()
        until(lambda: logged(state, "would_start"))
        assert slurm.jobs()[first].eligible == before[first].eligible
        assert logged(state, "scontrol") == []
        daemon.terminate()
        daemon.wait()

        daemon = serve(tmp_path, f"{flags} --apply --lease 8")
        until(lambda: first in slurm.running())
        assert "another gpuyard" in gpuyard_in(tmp_path, "serve slurm", 1).stderr
        slurm.restart()
        second, third = slurm.submit(16, "--begin=now"), slurm.submit(16, "--begin=now")
        until(lambda: any(third in line["jobs"] for line in logged(state, "scontrol")))
        assert daemon.poll() is None
    finally:
        daemon.kill()
        daemon.wait()
    slurm.run("scancel", first)
    until(lambda: second in slurm.running())

    gpuyard_in(tmp_path, "serve slurm --apply --passes 1 --lease 3000")
    assert int(slurm.jobs()[third].eligible) > time.time() + 2000
    gpuyard_in(tmp_path, "serve slurm --release")
    slurm.run("scancel", second)
    until(lambda: third in slurm.running())
    assert "has no nodes" in gpuyard_in(tmp_path, "serve slurm --partition none", 1).stderr


def test_the_accounting_imports_as_the_jobs_that_ran(slurm, tmp_path):
    asked = {slurm.submit(n, "--begin=now", account="b", work="sleep 2"): n for n in (1, 4, 16)}
    array = slurm.submit(2, "--begin=now", "--array=1-2", "-J", "a|b", account="b", work="sleep 2")
    asked |= {f"{array}_{task}": 2 for task in (1, 2)}
    sacct = ["sacct", "--allusers", "--duplicates", f"--jobs={','.join(asked)}"]
    until(lambda: slurm.run(*sacct, "-X").count("COMPLETED") == len(asked))
    fields = "JobID%20,JobName,Account,State,Submit,Start,End,Elapsed,Timelimit%20,AllocTRES%99"
    commands = {
        "nodes": "scontrol show nodes",
        "shares": "sshare -a",
        "config": "scontrol show config",
    }
    for name, command in commands.items():
        (tmp_path / name).write_text(slurm.run(*command.split()))
    documented = COMMAND.replace("YYYY-MM-DD", "now-1hour").split()[1:]
    for flags in (documented, ["-p", "-o", fields], ["-o", fields]):
        (tmp_path / "log").write_text(slurm.run(*sacct, *flags))
        files = {name: tmp_path / name for name in commands}
        done = gpuyard.import_log(tmp_path / "log", tmp_path / "out", **files)
        jobs = gpuyard.load_scenario(done.today).jobs()
        assert (dict(jobs.select("id", "gpus").rows()), done.gpus) == (asked, 16)
        assert set(jobs["team"]) == {"b"} and jobs["duration"].min() >= 2

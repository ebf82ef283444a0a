"""Slurm, read through its commands and steered through `scontrol`.

Slurm starts whatever fits. So each waiting job gets a begin time a little ahead, which is renewed
like a lease and runs out by itself if the daemon dies. To start a job is to name its nodes and
bring its begin time to now.
"""

import contextlib
import os
import secrets
import subprocess
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from gpuyard.serve.cluster import ClusterState, Job, RefusedError, Stay, UnreachableError
from gpuyard.serve.ledger import Change, Ledger
from gpuyard.serve.monitoring import Monitor
from gpuyard.serve.slurm.squeue import FIELDS, NO_ROOM, Row, job_of, time_in
from gpuyard.traces.declarations import declared, in_comment
from gpuyard.traces.slurm.nodes import read_scontrol_nodes
from gpuyard.traces.slurm.notation import gpus_in
from gpuyard.traces.slurm.shares import read_sshare

TIMEOUT_S, JOBS_PER_COMMAND = 60, 200
BEGIN, NODES, NOT_BEFORE = "StartTime", "ReqNodeList", "not before"
HAS_BEGIN_TIME = "it has a begin time"
NO_ANSWER = ("Unable to contact", "Socket timed out", "Connection refused", "Zero Bytes")
ACCOUNTING = ("JobID", "Start", "End", "Account", "AllocTRES", "Comment")


class Slurm:
    def __init__(
        self, ledger: Ledger, monitor: Monitor, partition: str | None, lease: int, grace: int = 0
    ) -> None:
        self.warning_s = grace
        self.ledger, self.monitor, self.partition, self.lease = ledger, monitor, partition, lease
        self._rows: dict[str, Row] = {}
        self._deferred: dict[str, int] = {}  # the jobs with a begin time of ours ahead, and it
        self._pins: dict[str, Change] = {}

    def read(self, starting: Any) -> ClusterState:
        # The queue first: a job that ends in between then leaves room unused, not used twice.
        self._rows = self._queue()
        listed = read_scontrol_nodes(_run("scontrol", "--all", "-o", "-d", "show", "nodes"))
        nodes = {n.name: n for n in listed if self.partition in (None, *n.partitions)}
        if not nodes:
            raise RefusedError(f"the partition {self.partition!r} has no nodes")
        now = int(time.time())
        leases = {(change.job, change.value) for change in self.ledger.changes(BEGIN)}
        not_before = {change.job: change.value for change in self.ledger.changes(NOT_BEFORE)}
        self._pins = {change.job: change for change in self.ledger.changes(NODES)}
        self._deferred, jobs = {}, {}
        for name, row in self._rows.items():
            pin = self._pins.get(name)
            job = job_of(row, nodes, pin.was if pin else row["ReqNodes"])
            if job is None or self.partition not in (None, row["Partition"]):
                continue
            jobs[name], begin = job, time_in(row, "EligibleTime")
            if job.on or begin <= now:
                continue
            gated = f"gpuyard-gate={begin}" in row["admin_comment"].split()
            if gated or (name, begin) in leases:
                self._deferred[name] = begin
            else:
                job.blocked = job.blocked or HAS_BEGIN_TIME
            if not_before.get(name, 0) > now:
                job.blocked = job.blocked or HAS_BEGIN_TIME
        return ClusterState(now, nodes, jobs)

    def history(self, since: int) -> Iterator[Stay]:
        scope = [f"--partition={self.partition}"] if self.partition else []
        mark, now = secrets.token_hex(8), int(time.time())
        command = ["sacct", "-a", "-X", "-D", "-n", "-P", f"--delimiter={mark}", *scope]
        try:
            text = _run(
                *command,
                "-S",
                _date(max(since, 1)),
                "-o",
                ",".join(("Cluster%1", *ACCOUNTING, "UID")),
            )
        except (RefusedError, UnreachableError) as error:
            self.monitor.log("no_accounting", reason=f"usage is counted as it is seen: {error}")
            return
        cells, step = text.split(mark), len(ACCOUNTING) + 1
        for at in range(1, len(cells) - step + 1, step):
            job, start, end, account, tres, comment = cells[at : at + step - 1]
            # A running job's comment is not stored yet, so that stay is taken from the queue.
            if start.isdecimal() and end.isdecimal() and (gpus := gpus_in(tres)[0]):
                terms: dict[str, Any] = {}
                with contextlib.suppress(ValueError):
                    terms = declared(in_comment(comment))
                yield Stay(
                    job, int(start), min(int(end), now), account, gpus, terms.get("min_runtime")
                )

    def budgets(self) -> dict[str, Any] | None:
        try:
            return read_sshare(_run("sshare", "-a", "-P", "-o", "Account,User,RawShares"))
        except (RefusedError, UnreachableError, ValueError) as error:
            self.monitor.log("no_shares", reason=f"accounts get equal shares: {error}")
            return None

    def keep_waiting(self, state: ClusterState, sent: Collection[str]) -> None:
        self._unpin([job for job in self._pins if job not in sent])
        evicted = self.ledger.load("requeued", {})
        due = []
        for name, job in state.jobs.items():
            if job.on or name in sent:
                continue
            begin = time_in(self._rows[name], "EligibleTime")
            # Slurm delays a requeued job until its old credentials have expired, and would then
            # start it. The lease takes over from that delay, and keeps to it.
            if evicted.pop(name, None) and job.blocked == HAS_BEGIN_TIME:
                self.ledger.journal([Change(name, NOT_BEFORE, begin, None, begin)])
                with contextlib.suppress(RefusedError):
                    self._defer([name], begin + self.lease)
            elif not job.blocked and self._deferred.get(name, 0) < state.now + self.lease / 2:
                due.append(name)
        self.ledger.save(requeued={name: True for name in evicted if name in state.jobs})
        with contextlib.suppress(RefusedError):  # some have started or gone meanwhile
            self._defer(due, state.now + self.lease)

    def start(self, job: Job, hosts: list[str], victims: Sequence[Job]) -> bool:
        pin, now = self._pins.get(job.id), int(time.time())
        if pin and pin.value == ",".join(hosts) and job.id not in self._deferred:
            return self._rows[job.id]["Reason"].startswith(NO_ROOM)
        # On a running job, naming nodes would shrink it. One that has just been deferred waits.
        if self._deferred.get(job.id, 0) < now + 2:
            self._defer([job.id], now + self.lease)
        was = pin.was if pin else self._rows[job.id]["ReqNodes"]
        self._pins[job.id] = Change(job.id, NODES, ",".join(hosts), was, None)
        self.ledger.journal([self._pins[job.id]])
        self._update([job.id], f"{NODES}={','.join(hosts)}", f"{BEGIN}=now")
        del self._deferred[job.id]
        return False  # Slurm has yet to say whether a limit stops it

    def close(self) -> None:
        pass

    def warn(self, victim: Job, evict_at: int, reason: str) -> None:
        _run("scancel", "--full", "--signal=URG", victim.id)

    def show_reason(self, job: Job, reason: str) -> None:
        pass

    def cancel_start(self, job: str) -> None:
        self._unpin([job] * (job in self._pins))

    def evict(self, victim: Job, reason: str) -> None:
        self.ledger.save(requeued=self.ledger.load("requeued", {}) | {victim.id: True})
        _run("scontrol", "requeue", victim.id)

    def release(self) -> list[str]:
        self._unpin(list(self._pins))
        not_before = {change.job: change.value for change in self.ledger.changes(NOT_BEFORE)}
        now = int(time.time())
        for job in self._deferred:
            if not_before.get(job, 0) > now:
                self._update([job], f"{BEGIN}={_date(not_before[job])}")
        with contextlib.suppress(RefusedError):
            self._update([j for j in self._deferred if not_before.get(j, 0) <= now], f"{BEGIN}=now")
        self.ledger.strike(BEGIN, self._deferred)
        return list(self._pins)

    def _queue(self) -> dict[str, Row]:
        # A comment can hold any text, so the separator is one that nobody can know.
        mark = f"|{secrets.token_hex(8)}|"
        command = ("squeue", "--all", "--array", "--noheader")
        cells = _run(*command, "-O", ",".join(f"{field}:{mark}" for field in FIELDS)).split(mark)
        excluded = dict(
            line.partition(" ")[::2] for line in _run(*command, "-o", "%i %x").split("\n")
        )
        rows = {}
        for at in range(0, len(cells) - 1, len(FIELDS)):
            row = dict(zip(FIELDS, map(str.strip, cells[at : at + len(FIELDS)]), strict=True))
            if row["JobArrayID"] in excluded:
                rows[row["JobArrayID"]] = row | {"ExcNodes": excluded[row["JobArrayID"]]}
        return rows

    def _defer(self, jobs: list[str], until: int) -> None:
        self.ledger.journal(Change(job, BEGIN, until, None, until) for job in jobs)
        self._update(jobs, f"{BEGIN}={_date(until)}")
        self._deferred |= dict.fromkeys(jobs, until)

    def _unpin(self, jobs: list[str]) -> None:
        """A running job's nodes cannot be unnamed, so its entry stays until it waits or ends."""
        for job in jobs:
            if job in self._rows:
                if self._rows[job]["State"] != "PENDING":
                    continue
                try:
                    self._update([job], f"{NODES}={self._pins[job].was}")
                except RefusedError:
                    continue
            self.ledger.strike(NODES, [job])
            del self._pins[job]

    def _update(self, jobs: Sequence[str], *settings: str) -> None:
        refusal = None
        for at in range(0, len(jobs), JOBS_PER_COMMAND):
            some = jobs[at : at + JOBS_PER_COMMAND]
            self.monitor.log("scontrol", quiet=True, jobs=some, set=settings)
            try:
                _run("scontrol", "update", f"JobId={','.join(some)}", *settings)
            except RefusedError as error:
                refusal = error
        if refusal:
            raise refusal


def _date(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def _run(*command: str) -> str:
    # The user's own defaults for these commands would change what they print.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SACCT_"))}
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_S,
            env=inherited | {"SLURM_TIME_FORMAT": "%s", "TZ": "UTC"},
            stdin=subprocess.DEVNULL,
        )
    except FileNotFoundError:
        raise UnreachableError(
            f"{command[0]} is not on the PATH; run this where Slurm is"
        ) from None
    except subprocess.TimeoutExpired:
        raise UnreachableError(f"{command[0]} gave no answer in {TIMEOUT_S} s") from None
    if done.returncode:
        said = (done.stderr.strip() or done.stdout.strip() or "it failed").splitlines()[-1]
        kind = UnreachableError if any(text in said for text in NO_ANSWER) else RefusedError
        raise kind(f"{command[0]}: {said}")
    return done.stdout

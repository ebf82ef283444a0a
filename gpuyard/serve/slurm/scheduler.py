"""Slurm, read through its commands and steered through `scontrol`.

Slurm starts whatever fits, so every waiting job stands behind a gate (gate.py). To start a job is
to let it through, with its nodes named and its priority raised above that of the jobs that wait.
"""

import contextlib
import functools
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gpuyard.serve.cluster import (
    ClusterState,
    Job,
    RefusedError,
    Stay,
    TransientError,
    UnreachableError,
)
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.monitoring import Monitor
from gpuyard.serve.slurm import accounting, commands
from gpuyard.serve.slurm.arrays import Throttles
from gpuyard.serve.slurm.commands import change, run, seconds_at, update_jobs
from gpuyard.serve.slurm.gate import LicenseGate, has_license, own_licenses
from gpuyard.serve.slurm.job_changes import NICE, NODES, JobChanges
from gpuyard.serve.slurm.limits import SHARED_REASON, LimitedUsers, Limits
from gpuyard.serve.slurm.placement import Placement, can_name_nodes
from gpuyard.serve.slurm.squeue import (
    NODES_TAKEN,
    NOT_BLOCKED,
    WAITING,
    Row,
    fewest_nodes,
    job_of,
    read_queue,
    warning_of,
)
from gpuyard.serve.slurm.watcher import MARK, keep_watching
from gpuyard.traces.nodes import Load, Node
from gpuyard.traces.slurm.nodes import read_scontrol_nodes
from gpuyard.traces.slurm.notation import NOTHING

REASON_PREFIX = "gpuyard: "
LEAD, LOWEST_NICE = 10_000, -(2**31 - 3)  # a started job's priority leads the queue's by this much
# From an eviction to the start: KillWait, an epilog, and a cycle of Slurm's scheduler.
HANDOVER_S = 120


class Slurm:
    def __init__(
        self,
        ledger: Ledger,
        monitor: Monitor,
        folder: Path,
        partition: str | None,
        lease: int,
        grace: int = 0,
        apply: bool = True,
    ) -> None:
        self.ledger, self.monitor, self.partition = ledger, monitor, partition
        self.warning_s, self.apply, self.gate = grace, apply, LicenseGate(monitor, partition, lease)
        self._watch = functools.partial(keep_watching, folder, partition, lease)
        self._limited, self._throttles = LimitedUsers(), Throttles()
        self._may_comment = True
        self._has_room_since: dict[str, int] = {}

    @functools.cached_property
    def version(self) -> commands.Version:
        """That of the commands, which decides what they print."""
        return commands.version_in(run("squeue", "--version"))

    @functools.cached_property
    def config(self) -> commands.Record:
        return commands.read_config()

    def read(self, starting: Mapping[str, list[str]]) -> ClusterState:
        self._reservations = commands.show("reservations")
        self.gate.read(self._reservations)
        # The queue first: a job that ends in between then leaves room unused, not used twice.
        rows = self._rows = read_queue(self.version)
        listed = read_scontrol_nodes(run("scontrol", "--all", "-o", "-d", "show", "nodes"))
        nodes = {n.name: n for n in listed if self.partition in (None, *n.partitions)}
        if not nodes:
            raise RefusedError(f"the partition {self.partition!r} has no nodes")
        if self.apply and not self.gate.license:
            self._set_up()
        now = self._now = int(time.time())
        is_closed, gate = self.gate.is_closed(), self.gate.name  # and it was, all through this read
        self._surely_waiting = {j for j in rows if is_closed and has_license(rows[j], gate)}
        self._changes = JobChanges(self.ledger, self.monitor, rows)
        self._placement = Placement(nodes, rows.values(), self._reservations, now)
        self._starting = starting
        self._under_way: dict[str, bool] = {}  # this pass's starts so far; True with victims
        self._clearing: set[str] = set()  # the hosts that their victims are on
        self._limits: Limits | None = None
        self._has_room_since = {j: t for j, t in self._has_room_since.items() if j in starting}
        # The waiting jobs in each of Slurm's records: an array's tasks share one.
        self._tasks: dict[str, list[str]] = defaultdict(list)
        self._limited.review(rows, now)
        jobs = self._jobs(nodes)
        self._throttles.block(jobs.values(), starting, now)
        if not self.apply and self._enforces_limits():
            Limits.read().block((j for j in jobs.values() if not (j.on or j.blocked)), rows)
        return ClusterState(now, nodes, jobs)

    def history(self, since: int) -> Iterable[Stay]:
        try:
            return list(accounting.past_stays(since, self.partition))
        except (RefusedError, UnreachableError) as error:
            self.monitor.log("no_accounting", reason=f"usage is counted as it is seen: {error}")
            return ()

    def budgets(self) -> dict[str, Any] | None:
        try:
            self.ledger.save(shares=accounting.shares())
        except (RefusedError, UnreachableError, ValueError) as error:
            self.monitor.log("no_shares", reason=f"the last known apply, or equal ones: {error}")
        return self.ledger.load("shares", None)

    def cancel_start(self, job: str) -> None:
        row = self._rows.get(job)
        if self.apply and row and row["State"] == "PENDING" and job in self._changes.in_force[NICE]:
            # First, since the job would otherwise be free to start on any node.
            with contextlib.suppress(RefusedError):
                self._changes.update(job, self.gate.setting(row, closed=True))
        self._changes.undo(job)

    def keep_waiting(self, state: ClusterState, exempt: Collection[str]) -> None:
        held = [job for job in state.jobs.values() if not (job.on or job.handed_over)]
        held = [job for job in held if job.id not in exempt]
        self.gate.renew()
        self._watch()
        rows = {job: row for job, row in self._waiting().items() if job not in exempt}
        self.gate.sort(rows, (job.id for job in held))
        for job in self._changes.jobs().difference(exempt):
            with contextlib.suppress(TransientError):
                self._changes.undo(job)

    def start(self, job: Job, hosts: list[str], victims: Sequence[Job]) -> bool:
        row, pin = self._rows[job.id], self._changes.in_force[NODES].get(job.id)
        to_evict = any(not victim.leaving for victim in victims)
        named = ",".join(hosts) + MARK
        # The watcher clears the nodes if the lease runs out.
        is_named = not pin or (pin.value == named and row["ReqNodes"] not in NOTHING)
        is_through = is_named and self._is_through(job.id)
        if to_evict:
            self._check_hosts(job, hosts, victims)
        if to_evict or not is_through:
            self._check_limits(job, to_evict)
        self._under_way[job.id] = bool(victims)
        self._clearing.update(hosts if victims else ())
        if not is_through or self._clearing.intersection(hosts):
            self._has_room_since.pop(job.id, None)
        elif self._now - self._has_room_since.setdefault(job.id, self._now) > HANDOVER_S:
            raise RefusedError(f"Slurm has not started it, and gives the reason {row['Reason']}")
        if not is_through:
            self._let_through(job, hosts)
        return is_through and self._lacks_only_room(job.id, hosts)

    def warn(self, victim: Job, evict_at: int, reason: str) -> None:
        row = self._rows[victim.id]
        options = warning_of(row | {"Comment": ""} if victim.notice else row)
        with contextlib.suppress(RefusedError):
            message = f"this job will be requeued at {commands.date(evict_at)}Z: {reason}"
            change(self.monitor, "scontrol", "notify", row["JobID"], REASON_PREFIX + message)
        change(self.monitor, "scancel", *options, victim.id)

    def evict(self, victim: Job, reason: str) -> None:
        # Without `Incomplete`, a job that has just finished would be run again.
        change(self.monitor, "scontrol", "requeue", "Incomplete", victim.id)
        with contextlib.suppress(RefusedError, TransientError):  # then the next pass does it
            self._changes.update(victim.id, self.gate.setting(self._rows[victim.id], closed=True))

    def show_reason(self, job: Job, reason: str) -> None:
        tasks = [t for t in self._tasks[self._rows[job.id]["JobID"]] if t not in self._under_way]
        try:
            if tasks and self._may_comment:
                update_jobs(self.monitor, tasks, f"AdminComment={REASON_PREFIX}{reason}")
        except RefusedError as error:
            if "denied" not in str(error):
                raise
            self._may_comment = False
            self.monitor.log("no_reasons", reason="only an administrator can set AdminComment")

    def release(self) -> list[str]:
        for job in self._changes.jobs():
            self._changes.undo(job)
        self.gate.remove()
        self.gate.sort(self._waiting(), held=())
        for tasks in self._tasks.values():
            if self._rows[tasks[0]]["admin_comment"].startswith(REASON_PREFIX):
                with contextlib.suppress(RefusedError):
                    update_jobs(self.monitor, tasks, "AdminComment=")
        if still_named := list(self._changes.in_force[NODES]):
            self._watch()
        return still_named

    def close(self) -> None:
        """The lease is left to run out, so that a restart lets no job slip through."""

    def _jobs(self, nodes: Mapping[str, Node]) -> dict[str, Job]:
        largest = Load(*map(max, zip(*(node.size for node in nodes.values()), strict=True)))
        counts_memory, jobs = "MEMORY" in self.config.get("SelectTypeParameters", ""), {}
        for name, row in self._rows.items():
            if self.partition not in (None, row["Partition"]):
                continue
            if row["State"] == "PENDING":
                row["NumNodes"] = str(fewest_nodes(row, largest))
            if job := job_of(row, nodes, max(1, largest.gpus)):
                jobs[name], job.terms["priority"] = job, -int(self._changes.own(NICE, name))
                if not counts_memory:  # then Slurm lists a node's whole memory for each job
                    job.load = job.load._replace(memory_gb=0)
                if not job.on:
                    self._assess(job, row, name in self._starting)
        return jobs

    def _enforces_limits(self) -> bool:
        return "limits" in self.config.get("AccountingStorageEnforce", "")

    def _assess(self, job: Job, row: Row, is_starting: bool) -> None:
        """Whether a waiting job could start, where, and what its owner has been told."""
        is_gated = has_license(row, self.gate.name)
        reason = "" if row["Reason"].startswith(NOT_BLOCKED) else row["Reason"]
        if reason == "Licenses" and (is_gated or not own_licenses(row, self.gate.name)):
            reason = ""
        stopped = reason and f"Slurm's reason is {reason}"
        if SHARED_REASON.search(reason):
            self._limited.note(job, stopped, self._rows, self._now)
        elif not is_starting:
            stopped = stopped or self._limited.reason(job, row)
        if seconds_at(row["EligibleTime"]) > self._now:
            job.blocked = job.blocked or "it has a begin time, its own or from a requeue"
        job.blocked = job.blocked or stopped
        if not job.blocked:
            self._placement.constrain(job, row, self._changes.own(NODES, job.id))
        comment, tasks = row["admin_comment"], self._tasks[row["JobID"]]
        is_ours = comment in NOTHING or comment.startswith(REASON_PREFIX)
        job.shown_reason = comment.removeprefix(REASON_PREFIX) if is_ours and not tasks else None
        tasks.append(job.id)

    def _set_up(self) -> None:
        """Before the first change."""
        commands.require_known(self.version)
        commands.require_known(commands.version_in(self.config.get("SLURM_VERSION", "")))
        self.gate.set_up(self.config["ClusterName"], self.version)
        self.gate.read(self._reservations)

    def _waiting(self) -> dict[str, Row]:
        return {job: row for job, row in self._rows.items() if row["State"] == "PENDING"}

    def _is_through(self, job: str) -> bool:
        is_gated = has_license(self._rows[job], self.gate.name)
        return job in self._changes.in_force[NICE] and not is_gated

    def _lacks_only_room(self, job: str, hosts: list[str]) -> bool:
        """By Slurm's word. Of several jobs that wait for one node, it says so of the first, and of
        the others that the node is taken. Any other reason is from before it tried the job."""
        if not self._rows[job]["Reason"].startswith(NODES_TAKEN):
            return self._rows[job]["Reason"] == "Resources"
        return any(
            self._rows.get(other, {}).get("Reason") == "Resources" and self._is_through(other)
            for other, theirs in self._starting.items()
            if set(theirs).intersection(hosts)
        )

    def _check_hosts(self, job: Job, hosts: list[str], victims: Sequence[Job]) -> None:
        row, latest = self._rows[job.id], self._now + self.warning_s + HANDOVER_S
        if not can_name_nodes(row, job, self._changes.own(NODES, job.id)):
            raise RefusedError("Slurm chooses its nodes, so nobody is evicted for it")
        if obstacle := self._placement.obstacle(row, hosts, {v.id for v in victims}, latest):
            raise RefusedError(obstacle)

    def _check_limits(self, job: Job, to_evict: bool) -> None:
        starts = self._under_way | {job.id: to_evict}
        if any(starts.values()) and self._enforces_limits():
            self._limits = self._limits or Limits.read()
            if reason := self._limits.objection(job.id, starts, self._rows):
                self._limited.note(job, reason, self._rows, self._now)
                raise RefusedError(reason)

    def _let_through(self, job: Job, hosts: list[str]) -> None:
        row, name = self._rows[job.id], job.id
        if name not in self._surely_waiting:
            self._stop(name)
        others = (
            r for other, r in self._waiting().items() if other not in self._changes.in_force[NICE]
        )
        priority = int(row["PriorityLong"])
        best = max((int(other["PriorityLong"]) for other in others), default=priority)
        # One that waits for victims would keep Slurm from starting another on the same node.
        lead = best - priority + (LEAD if self._clearing.intersection(hosts) else 2 * LEAD)
        values = {NICE: str(max(LOWEST_NICE, int(row["Nice"]) - lead))}
        if self._changes.own(NODES, name) in NOTHING and can_name_nodes(row, job, ""):
            values[NODES] = ",".join(hosts) + MARK
        is_told = self._may_comment and row["admin_comment"].startswith(REASON_PREFIX)
        settings = [self.gate.setting(row, closed=False), *["AdminComment="] * is_told]
        self._changes.make(name, values, *settings)

    def _stop(self, job: str) -> None:
        """Make sure that a job waits. Naming the nodes of one that runs would shrink it."""
        self._changes.update(job, self.gate.setting(self._rows[job], closed=True))
        if run("squeue", "--all", "-h", "-r", "-j", job, "-o", "%T").strip() not in WAITING:
            raise RefusedError("Slurm has started it already, or it is gone")

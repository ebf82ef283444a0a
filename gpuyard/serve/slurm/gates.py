"""Keeping jobs from starting, in a way that ends by itself if the daemon dies."""

import contextlib
import itertools
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Self

from gpuyard.serve.cluster import FatalError, RefusedError, TransientError
from gpuyard.serve.ledger import Change, Ledger
from gpuyard.serve.monitoring import Monitor
from gpuyard.serve.slurm.commands import (
    Record,
    Version,
    change,
    date,
    seconds_at,
    show,
    update_jobs,
)
from gpuyard.serve.slurm.squeue import Row
from gpuyard.traces.slurm.notation import NOTHING

BEGIN = "StartTime"
LICENSES, JOBS_PER_COMMAND = 1_000_000, 200
RETRY_S = 60  # after Slurm has refused to change a job
SAFE_S = 2  # a lease with less left may run out before the next command


def gate_name(partition: str | None) -> str:
    """Of the license and of its reservation. Each daemon of a cluster has its own."""
    return f"gpuyard-{partition.lower()}" if partition else "gpuyard"


def own_licenses(row: Row, name: str) -> list[str]:
    """A job's licenses, without the gate's."""
    listed = [] if row["Licenses"] in NOTHING else row["Licenses"].split(",")
    return [each for each in listed if re.split("[@:*]", each)[0] != name]


def has_license(row: Row, name: str) -> bool:
    return name in row["Licenses"] and ",".join(own_licenses(row, name)) != row["Licenses"]


class LicenseGate:
    """Each waiting job asks for a license, and one reservation holds all of those licenses.

    The reservation's end is the lease. One request renews it, however many jobs wait, and when it
    runs out, Slurm schedules them as it did before. A license does not touch a job's age.
    """

    def __init__(self, monitor: Monitor, name: str, listed: Record, lease: int) -> None:
        self.monitor, self.name, self.lease = monitor, name, lease
        self.license, self.count = listed["LicenseName"], listed["Total"]
        self._end: int | None = None  # the reservation's, where there is one
        self._ours: list[int] = []  # the last ends that we set, or tried to
        self._refused_at: dict[str, float] = {}

    @classmethod
    def find(cls, monitor: Monitor, name: str, lease: int) -> Self | None:
        for each in show("licenses"):
            if each.get("LicenseName", "").partition("@")[0] == name:
                return cls(monitor, name, each, lease)
        return None

    @classmethod
    def add(cls, monitor: Monitor, name: str, lease: int, cluster: str, version: Version) -> Self:
        """A license in the accounting database needs no change to slurm.conf."""
        allowed = "allowed" if version >= (23, 2) else "percentallowed"
        where = (f"server={cluster}", f"cluster={cluster}", f"{allowed}=100")
        what = (f"name={name}", "type=license", f"count={LICENSES}")
        change(monitor, "sacctmgr", "--immediate", "add", "resource", *what, *where)
        for _ in range(20):
            if gate := cls.find(monitor, name, lease):
                return gate
            time.sleep(0.5)
        raise TransientError("the license that was added has not reached slurmctld")

    def read(self, reservations: list[Record]) -> None:
        self._end = None
        for each in reservations:
            if each.get("ReservationName") == self.name:
                end = seconds_at(each["EndTime"])
                if (
                    self._ours
                    and end > time.time()
                    and end > self._ours[0]
                    and end not in self._ours
                ):
                    raise FatalError(f"another gpuyard has taken the reservation {self.name}")
                self._end = end if self.license in each["Licenses"] else 0

    def is_closed(self) -> bool:
        return (self._end or 0) > time.time() + SAFE_S

    def renew(self) -> None:
        now = int(time.time())
        if self._ours and (self._end or 0) > max(now + self.lease * 2 / 3, now + SAFE_S + 1):
            return
        end = now + self.lease
        self._ours = [*self._ours[-20:], end]
        lease = (f"ReservationName={self.name}", f"EndTime={date(end)}")
        if (self._end or 0) > now + 1:
            change(self.monitor, "scontrol", "update", *lease)
        else:
            self.remove()  # Slurm does not extend one that has ended
            held = (f"Licenses={self.license}:{self.count}", "Flags=LICENSE_ONLY,IGNORE_JOBS")
            change(
                self.monitor,
                *(
                    "scontrol",
                    "create",
                    "reservation",
                    *lease,
                    "StartTime=now",
                    "Users=root",
                    *held,
                ),
            )
        self._end = end

    def remove(self) -> None:
        if self._end is not None:
            with contextlib.suppress(RefusedError):  # Slurm may have cleared it away just now
                change(self.monitor, "scontrol", "delete", f"ReservationName={self.name}")
        self._end = None

    def setting(self, row: Row, closed: bool) -> str:
        return "Licenses=" + ",".join(own_licenses(row, self.name) + [self.license] * closed)

    def sort(self, rows: Mapping[str, Row], held: Iterable[str]) -> None:
        """Of these waiting jobs, give the license to those `held`, and take it from the others."""
        held, now = set(held), time.monotonic()
        wrong = [job for job, row in rows.items() if has_license(row, self.name) != (job in held)]
        self._refused_at = {job: self._refused_at[job] for job in self._refused_at.keys() & wrong}
        alike = defaultdict(list)
        for job in wrong:
            if self._refused_at.get(job, -RETRY_S) + RETRY_S <= now:
                alike[self.setting(rows[job], job in held)].append(job)
        for setting, jobs in alike.items():
            for batch in _batches(jobs):
                if held:
                    self.renew()
                try:
                    update_jobs(self.monitor, batch, setting)
                except RefusedError:  # for some: the others are not among the wrong next time
                    self._refused_at |= dict.fromkeys(batch, now)
                except TransientError:
                    continue


class BeginTimeGate:
    """Where there is no license, each waiting job gets a begin time a little ahead as its lease.

    That costs a request for each job at each renewal, and resets the job's age.
    """

    def __init__(self, ledger: Ledger, monitor: Monitor, lease: int) -> None:
        self.ledger, self.monitor, self.lease = ledger, monitor, lease
        self.deferred: dict[str, int] = {}  # the jobs with a begin time of ours ahead, and it

    def read(self, rows: Mapping[str, Row], now: int) -> None:
        leases = {(each.job, each.value) for each in self.ledger.changes(BEGIN)}
        self.deferred = {
            job: begin
            for job, row in rows.items()
            if (begin := seconds_at(row["EligibleTime"])) > now
            # The mark is from a job_submit.lua that gives each new job its first lease.
            and ((job, begin) in leases or f"gpuyard-gate={begin}" in row["admin_comment"].split())
        }

    def holds(self, job: str) -> bool:
        return self.deferred.get(job, 0) > time.time() + SAFE_S

    def renew(self, jobs: Iterable[str], now: int) -> None:
        due = [job for job in jobs if self.deferred.get(job, 0) < now + self.lease / 2]
        end = now + self.lease
        self.ledger.journal(Change(job, BEGIN, end, None, end) for job in due)
        for batch in _batches(due):
            with contextlib.suppress(RefusedError, TransientError):  # some have started or gone
                update_jobs(self.monitor, batch, f"{BEGIN}={date(end)}")
            self.deferred |= dict.fromkeys(batch, end)

    def remove(self) -> None:
        for batch in _batches(list(self.deferred)):
            with contextlib.suppress(RefusedError):
                update_jobs(self.monitor, batch, f"{BEGIN}=now")
        self.ledger.strike(BEGIN, self.deferred)


def _batches(jobs: list[str]) -> Iterable[list[str]]:
    """An array's tasks stay together, since they take one request."""
    arrays = defaultdict(list)
    for job in jobs:
        arrays[job.partition("_")[0]].append(job)
    groups = list(arrays.values())
    for at in range(0, len(groups), JOBS_PER_COMMAND):
        yield list(itertools.chain(*groups[at : at + JOBS_PER_COMMAND]))

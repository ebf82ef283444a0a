"""Keeping jobs from starting, in a way that ends by itself if the daemon dies."""

import contextlib
import itertools
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping

from gpuyard.serve.cluster import FatalError, RefusedError, TransientError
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

LICENSES, JOBS_PER_COMMAND = 1_000_000, 200
RETRY_S = 60  # after Slurm has refused to change a job
SAFE_S = 2  # a lease with less left may run out before the next command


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

    def __init__(self, monitor: Monitor, partition: str | None, lease: int) -> None:
        self.monitor, self.lease = monitor, lease
        # Of the license and of its reservation. Each daemon of a cluster has its own.
        self.name = f"gpuyard-{partition.lower()}" if partition else "gpuyard"
        self.license, self.count = "", ""  # as Slurm lists them, once it is set up
        self._end: int | None = None  # the reservation's, where there is one
        self._ours: list[int] = []  # the last ends that we set, or tried to
        self._refused_at: dict[str, float] = {}

    def set_up(self, cluster: str, version: Version) -> None:
        """A license in the accounting database needs no change to slurm.conf."""
        if self._find():
            return
        allowed = "allowed" if version >= (23, 2) else "percentallowed"
        where = (f"server={cluster}", f"cluster={cluster}", f"{allowed}=100")
        what = (f"name={self.name}", "type=license", f"count={LICENSES}")
        try:
            change(self.monitor, "sacctmgr", "--immediate", "add", "resource", *what, *where)
        except RefusedError as error:
            raise FatalError(
                f"--apply needs a license with which to keep jobs waiting, and could not add one"
                f" ({error}). Add Licenses={self.name}:{LICENSES} to slurm.conf, and reconfigure"
            ) from None
        for _ in range(100):
            if self._find():
                return
            time.sleep(0.1)
        raise TransientError("the license that was added has not reached slurmctld")

    def _find(self) -> bool:
        for each in show("licenses"):
            if each.get("LicenseName", "").partition("@")[0] == self.name:
                self.license, self.count = each["LicenseName"], each["Total"]
        return bool(self.license)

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
        if self._end is not None and self._end <= now + 1:
            self.remove()  # Slurm does not extend one that has ended
            time.sleep(1)  # job_submit.lua sees only the first change to reservations in a second
        end = int(time.time()) + self.lease
        self._ours = [*self._ours[-20:], end]
        lease = (f"ReservationName={self.name}", f"EndTime={date(end)}")
        if self._end:
            change(self.monitor, "scontrol", "update", *lease)
        else:
            held = (f"Licenses={self.license}:{self.count}", "Flags=LICENSE_ONLY,IGNORE_JOBS")
            create = ("create", "reservation", "StartTime=now", "Users=root")
            change(self.monitor, "scontrol", *create, *lease, *held)
        self._end = end

    def remove(self) -> None:
        if self._end is not None:
            # Slurm's Lua plugin notices changes to reservations by the second. If one goes in the
            # second of the last change, `job_submit.lua` can read freed memory and crash slurmctld.
            time.sleep(1)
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


def _batches(jobs: list[str]) -> Iterable[list[str]]:
    """An array's tasks stay together, since they take one request."""
    arrays = defaultdict(list)
    for job in jobs:
        arrays[job.partition("_")[0]].append(job)
    groups = list(arrays.values())
    for at in range(0, len(groups), JOBS_PER_COMMAND):
        yield list(itertools.chain(*groups[at : at + JOBS_PER_COMMAND]))

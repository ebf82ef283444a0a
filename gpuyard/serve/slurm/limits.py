"""The limits of accounts, users and QOSs.

Slurm's reason for a job that a limit stops can be `Resources` while its nodes are busy. And two
jobs can each be within a limit while their victims leave, and yet not both start. So before an
eviction, `Limits` adds up the starts under way.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from gpuyard.serve.cluster import Job
from gpuyard.serve.slurm.commands import Record, record_of, run, show
from gpuyard.serve.slurm.squeue import Row, gpus_of, running
from gpuyard.traces.slurm.notation import gigabytes, seconds_in, tres_of

Limit = tuple[str, str, str]  # whose it is, its name, and the resource that it counts

SUMMED = r"Grp(Jobs|TRES|TRESMins|TRESRunMins)|MaxJobs|Max(Jobs|TRES|TRESRunMins)P[AU]"
PER_JOB = ("MaxTRESPJ", "MaxTRESMinsPJ")
KNOWN = re.compile("|".join((SUMMED, *PER_JOB)))
# Slurm's reasons for the summed limits.
SHARED_REASON = re.compile(r"Grp|PerUser|PerAccount|MaxJobs")
# `4(1)` or `cpu=N(1),gres/gpu=4(1)`: the limit, N for none, and what is in use if it is summed.
AMOUNT = re.compile(r"(?:^|,)(?:([^,=]+)=)?(\d+)(?:\((\d+)\))?")
RETRY_S = 60


class Limits:
    """What is left under each limit. Where a job's QOS and its partition's both set one, Slurm
    heeds only one of them, and this heeds both."""

    def __init__(self, assoc_mgr: str, partitions: list[Record]) -> None:
        self.partition_qos = {p["PartitionName"]: p.get("QoS", "") for p in partitions if p}
        self.parents: dict[str, str] = {}
        self.left: dict[str, dict[Limit, float]] = {}
        for line in assoc_mgr.split("\n"):
            record = record_of(line.partition("Account Limits")[0])
            if line.startswith("ClusterName="):
                account = record["Account"]
                if record["UserName"]:
                    self._add(f"user {_id(record['UserName'])} in account {account}", record)
                else:
                    self.parents[account] = record["ParentAccount"].partition("(")[0]
                    for_its_users = dict.fromkeys(("MaxJobs", *PER_JOB), "")
                    self._add(f"account {account}", record | for_its_users)
            elif line.startswith("QOS="):
                qos = f"QOS {record['QOS'].partition('(')[0]}"
                self._add(qos, record)
                for name, inner in re.findall(r"(\S+)=\{([^}]*)\}", line):
                    who = f"user {_id(name)}" if "PU=" in inner else f"account {name}"
                    self._add(f"{who} in {qos}", record_of(inner))

    @classmethod
    def read(cls) -> "Limits":
        return cls(
            run("scontrol", "-o", "show", "assoc_mgr", "flags=assoc,qos"), show("partitions")
        )

    def objection(self, job: str, starts: Mapping[str, bool], rows: Mapping[str, Row]) -> str:
        """No start may leave too little of a limit for one that evicts. `starts` has this job and
        the others under way, and says which of them evict."""
        demands = {name: self.demands(rows[name]) for name in starts}
        for limit in self.exceeded(sum(demands.values(), Counter[Limit]())):
            if limit in demands[job] and any(limit in demands[n] for n in starts if starts[n]):
                return _passes(limit)
        return ""

    def block(self, waiting: Iterable[Job], rows: Mapping[str, Row]) -> None:
        """For shadow mode, which cannot try a job: block those that a limit would stop, if Slurm
        started the jobs in its own order."""
        taken: Counter[Limit] = Counter()
        for job in sorted(waiting, key=lambda job: -int(rows[job.id]["PriorityLong"])):
            own = self.demands(rows[job.id])
            if limit := next(self.exceeded({each: taken[each] + own[each] for each in own}), None):
                job.blocked = _passes(limit)
            else:
                taken.update(own)

    def demands(self, row: Row) -> Counter[Limit]:
        """What a job would take of each limit that it is under."""
        gpus, types = gpus_of(row)
        asked = {
            name: 1024 * gigabytes(amount) if name == "mem" else float(amount)
            for name, amount in tres_of(row["tres-alloc"]).items()
            if name == "mem" or amount.isdecimal()
        } | {"": 1, "gres/gpu": gpus}
        minutes = (seconds_in(row["TimeLimit"]) or 0) / 60
        demands: Counter[Limit] = Counter()
        lifted = set()  # a QOS's limit takes the place of the same one on an account or a user
        for owner in self._owners(row):
            for limit, left in self.left.get(owner, {}).items():
                _, name, resource = limit
                if "QOS " in owner:
                    lifted.add((name.removesuffix("PU"), resource))
                elif (name, resource) in lifted:
                    continue
                # A job that names no GPU type may get any.
                amount = asked.get(resource, gpus * (not types and "gres/gpu:" in resource))
                amount *= minutes if "Mins" in name else 1
                if name not in PER_JOB or amount > left:  # so that those are never added up
                    demands[limit] = amount  # type: ignore[assignment]
        return +demands

    def exceeded(self, demands: Mapping[Limit, float]) -> Iterator[Limit]:
        return (limit for limit, amount in demands.items() if amount > self.left[limit[0]][limit])

    def _add(self, owner: str, record: Record) -> None:
        for name in filter(KNOWN.fullmatch, record):
            for resource, most, used in AMOUNT.findall(record[name]):
                left = int(most) - int(used or 0)
                self.left.setdefault(owner, {})[owner, name, resource] = left

    def _owners(self, row: Row) -> Iterator[str]:
        user, account = f"user {row['UserID']}", row["Account"]
        for qos in {row["QOS"], *map(self.partition_qos.get, row["Partition"].split(","))}:
            yield from (f"QOS {qos}", f"{user} in QOS {qos}", f"account {account} in QOS {qos}")
        yield f"{user} in account {account}"
        while account:
            yield f"account {account}"
            account = self.parents.get(account, "")


class Stop(NamedTuple):
    gpus: float
    reason: str
    until: int
    running: set[str]  # the account's jobs at the time


class LimitedUsers:
    """Most limits show only when a job is tried. Once one has, the same user's jobs that are no
    smaller are not tried in turn, each keeping GPUs idle for a pass."""

    def __init__(self) -> None:
        self._stops: dict[tuple[str, ...], Stop] = {}

    def note(self, job: Job, reason: str, rows: Mapping[str, Row], now: int) -> None:
        row = rows[job.id]
        if not self.reason(job, row):
            own = {
                r["JobArrayID"] for r in running(rows.values()) if r["Account"] == row["Account"]
            }
            self._stops[_user(row)] = Stop(job.charged_gpus, reason, now + RETRY_S, own)

    def review(self, rows: Mapping[str, Row], now: int) -> None:
        """The limit may have room again once one of the account's jobs has ended."""
        runs = {row["JobArrayID"] for row in running(rows.values())}
        self._stops = {k: s for k, s in self._stops.items() if s.until > now and s.running <= runs}

    def reason(self, job: Job, row: Row) -> str:
        stop = self._stops.get(_user(row))
        return stop.reason if stop and job.charged_gpus >= stop.gpus else ""


def _passes(limit: Limit) -> str:
    return f"it would pass the limit {limit[1]} of {limit[0]}"


def _user(row: Row) -> tuple[str, ...]:
    return row["Account"], row["UserID"], row["QOS"], row["Partition"]


def _id(user: str) -> str:
    """`ann(1000)`, or in some releases just `1000`."""
    return user.rpartition("(")[2].rstrip(")")

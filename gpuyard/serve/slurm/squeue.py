"""A row of `squeue` as a job."""

import math
import re
from collections.abc import Mapping

from gpuyard.serve.cluster import Job
from gpuyard.traces.declarations import in_comment
from gpuyard.traces.nodes import Load, Node
from gpuyard.traces.slurm.notation import (
    NOTHING,
    expand_hosts,
    gigabytes,
    gpus_in,
    seconds_in,
    tres_of,
)

FIELDS = (
    "JobArrayID", "State", "Reason", "Account", "Partition", "SubmitTime", "EligibleTime",
    "StartTime", "TimeLimit", "NumNodes", "NumTasks", "NumCPUs", "tres-alloc", "tres-per-node",
    "tres-per-job", "tres-per-task", "cpus-per-tres", "NodeList", "ReqNodes", "Feature",
    "Dependency", "Reservation", "PriorityLong", "Nice", "BatchFlag", "Requeue", "HetJobID",
    "OverSubscribe", "Deadline", "admin_comment", "Comment",
)  # fmt: skip
Row = dict[str, str]

# The reasons of a job that Slurm has looked at, and found nothing wrong with but the room.
NO_ROOM = ("Resources", "Priority", "Nodes required for job", "ReqNodeNotAvail, May be reserved")
NOT_LOOKED_AT = ("None", "BeginTime", "Cleaning", "WaitingForScheduling")
UNAVAILABLE = "ReqNodeNotAvail, UnavailableNodes"
ON_HOSTS = ("RUNNING", "CONFIGURING", "COMPLETING")


def time_in(row: Row, field: str) -> int:
    """0 where there is none."""
    return int(row[field]) if row[field].isdecimal() else 0


def job_of(row: Row, nodes: Mapping[str, Node], wanted: str) -> Job | None:
    """None for a job that is not on GPUs or waiting for them. `wanted` are its own ReqNodes."""
    width = int(re.split(r"\D", row["NumNodes"])[0] or 1) or 1
    tres = tres_of(row["tres-alloc"])
    # The total is there only where the site accounts for GPUs.
    gpus, types = max(
        (gpus_in(row[field])[0] * times, gpus_in(row[field])[1])
        for field, times in (
            ("tres-alloc", 1),
            ("tres-per-job", 1),
            ("tres-per-node", width),
            ("tres-per-task", int(row["NumTasks"]) if row["NumTasks"].isdecimal() else 1),
        )
    )
    if not gpus or row["State"] not in ("PENDING", *ON_HOSTS) or width > gpus:
        return None
    cpus = max(int(tres.get("cpu", row["NumCPUs"])), gpus * gpus_in(row["cpus-per-tres"])[0])
    memory = gigabytes(tres.get("mem", "0"))
    job = Job(
        id=row["JobArrayID"],
        team="" if row["Account"] in NOTHING else row["Account"],
        submit=time_in(row, "SubmitTime"),
        width=width,
        load=Load(math.ceil(gpus / width), cpus / width, memory / width),
        terms={"estimate": seconds_in(row["TimeLimit"]), "priority": -int(row["Nice"])},
    )
    try:
        job.declare(in_comment(row["Comment"]))
    except ValueError as error:
        job.blocked = f"its comment cannot be read: {error}"
    if row["State"] in ON_HOSTS:
        job.on = tuple(expand_hosts(row["NodeList"]))
        job.start, job.leaving = time_in(row, "StartTime"), row["State"] == "COMPLETING"
        # Any other could only be cancelled, which is never done.
        requeues = (row["BatchFlag"], row["Requeue"]) == ("1", "1")
        job.spared = _special(row) if requeues else "Slurm cannot requeue it"
        return job if job.on else None
    job.blocked = job.blocked or _blocked(row, job, wanted)
    job.allowed = _allowed(row, nodes, types, wanted)
    if row["OverSubscribe"] == "NO" and job.allowed:  # --exclusive
        whole = max(nodes[name].size.gpus for name in job.allowed)
        job.load = job.load._replace(gpus=max(whole, job.load.gpus))
    return job


def _special(row: Row) -> str:
    if row["Reservation"] not in NOTHING:
        return "it has a reservation"
    return "it is heterogeneous" if row["HetJobID"] not in NOTHING else ""


def _blocked(row: Row, job: Job, wanted: str) -> str:
    if row["Dependency"] not in NOTHING:
        return "it has a dependency"
    if row["PriorityLong"] == "0":
        return "it is held"
    # Where the nodes were named by us, it is no fault of the job's that one is still clearing.
    ours = (UNAVAILABLE,) * (wanted != row["ReqNodes"])
    if not row["Reason"].startswith(NO_ROOM + NOT_LOOKED_AT + ours):
        return f"Slurm's reason is {row['Reason']}"
    if row["Deadline"] not in NOTHING:
        return "it has a deadline, which waiting could make it miss"
    if row["Feature"] not in NOTHING and not re.fullmatch(r"[\w.&,-]+|[\w.|-]+", row["Feature"]):
        return "its constraint is more than a list of features"
    if wanted and len(expand_hosts(wanted)) != job.width:
        return "it names some of its nodes, and not all"
    return _special(row)


def _allowed(row: Row, nodes: Mapping[str, Node], types: list[str], wanted: str) -> frozenset[str]:
    partitions, feature = set(row["Partition"].split(",")), row["Feature"]
    choices = [set(re.split("[&,]", choice)) for choice in feature.split("|")]
    names = set(expand_hosts(wanted) or nodes) - set(expand_hosts(row["ExcNodes"]))
    return frozenset(
        name
        for name in names & nodes.keys()
        if partitions.intersection(nodes[name].partitions)
        and (not types or nodes[name].gpu in types)
        and (feature in NOTHING or any(each.issubset(nodes[name].features) for each in choices))
    )

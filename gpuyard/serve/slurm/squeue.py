"""Slurm's queue, and a row of it as a job."""

import math
import re
import secrets
import signal
from collections.abc import Iterable, Mapping

from gpuyard.serve.cluster import Job, RefusedError
from gpuyard.serve.slurm.commands import Version, run, seconds_at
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
    "JobArrayID", "JobID", "State", "Reason", "Account", "UserID", "QOS", "Partition", "SubmitTime",
    "EligibleTime", "StartTime", "TimeLimit", "NumNodes", "NumTasks", "NumCPUs", "NTPerNode",
    "tres-alloc", "tres-per-node", "tres-per-job", "tres-per-task", "tres-per-socket", "Sockets",
    "cpus-per-tres", "MinMemory", "NodeList", "ReqNodes", "Feature", "Licenses", "Dependency",
    "Reservation", "PriorityLong", "Nice", "BatchFlag", "Requeue", "HetJobID", "OverSubscribe",
    "admin_comment", "Comment", "UserName",
)  # fmt: skip
# These fields, and `ExcNodes` and `Exclusive` in the form that Slurm 26.05 gives them.
Row = dict[str, str]

EXCLUSIVE_SINCE = (26, 5)
# Until then, OverSubscribe said with whom a job would not share its nodes.
OLD_EXCLUSIVE = {"NO": "NODE", "USER": "USER", "MCS": "MCS", "TOPO": "TOPO"}
# `squeue` names a waiting job's state after a flag that it has. A row says PENDING for all of them.
WAITING = ("PENDING", "EXPEDITING", "REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD")
ON_HOSTS = ("RUNNING", "CONFIGURING", "COMPLETING")
# How Slurm's reasons begin, where nothing but room is known to stand in a job's way.
NOT_LOOKED_AT = ("None", "BeginTime", "Cleaning", "SchedDefer", "WaitingForScheduling")
NODES_TAKEN = ("Nodes required for job", "ReqNodeNotAvail")
NOT_BLOCKED = (*NOT_LOOKED_AT, *NODES_TAKEN, "Resources", "Priority")


def read_queue(version: Version) -> dict[str, Row]:
    fields = (*FIELDS, "Exclusive") if version >= EXCLUSIVE_SINCE else FIELDS
    # A comment can hold any text, so the separator is one that nobody can know.
    mark = f"|{secrets.token_hex(8)}|"
    command = ("squeue", "--all", "--array", "--noheader")
    cells = run(*command, "-O", ",".join(f"{field}:{mark}" for field in fields)).split(mark)
    if len(cells) % len(fields) != 1:
        raise RefusedError("squeue: it did not print the fields that were asked for")
    # Slurm 22.05 has no long name for this one.
    excluded = dict(line.partition(" ")[::2] for line in run(*command, "-o", "%i %x").split("\n"))
    rows = {}
    for at in range(0, len(cells) - 1, len(fields)):
        row = dict(zip(fields, map(str.strip, cells[at : at + len(fields)]), strict=True))
        if not row.setdefault("Exclusive", OLD_EXCLUSIVE.get(row["OverSubscribe"], "NO")):
            raise RefusedError("squeue: it did not say which jobs are exclusive")
        if row["JobArrayID"] in excluded:
            row["ExcNodes"] = excluded[row["JobArrayID"]]
            row["State"] = "PENDING" if row["State"] in WAITING else row["State"]
            rows[row["JobArrayID"]] = row
    # Jobs that were submitted in the same second then go in the order of their ids.
    return {
        job: rows[job] for job in sorted(rows, key=lambda job: [*map(int, re.findall(r"\d+", job))])
    }


def gpus_of(row: Row) -> tuple[int, list[str]]:
    """How many GPUs a job has or asks for, and of which types."""
    asked = [
        (gpus_in(row[field]), times)
        for field, times in (
            ("tres-alloc", 1),  # it has GPUs only where the site accounts for them
            ("tres-per-job", 1),
            ("tres-per-node", _width(row)),
            ("tres-per-task", _count(row["NumTasks"]) or 1),
            ("tres-per-socket", _width(row) * (_count(row["Sockets"]) or 1)),
        )
        if "gpu" in row[field]
    ]
    types = next((types for (_, types), _ in asked if types), [])
    return max((count * times for (count, _), times in asked), default=0), types


def fewest_nodes(row: Row, largest: Load) -> int:
    """A waiting job's NumNodes is Slurm's guess, which for `--nodes=1-2` can be the most. Its TRES
    have the least that it named, but its tasks may need more."""
    tres, tasks = tres_of(row["tres-alloc"]), _count(row["NumTasks"]) or 1
    task = (int(tres.get("cpu", 0)) / tasks, gigabytes(tres.get("mem", "0")) / tasks)
    fit = [most // own for own, most in zip(task, largest[1:], strict=True) if 0 < own <= most]
    per_node = min([_count(row["NTPerNode"]) or tasks, *fit])
    return min(_width(row), max(int(tres.get("node", _width(row))), math.ceil(tasks / per_node)))


def job_of(row: Row, nodes: Mapping[str, Node], largest_host: int) -> Job | None:
    """None for a job that is not on GPUs or waiting for them."""
    width, gpus, tres = _width(row), gpus_of(row)[0], tres_of(row["tres-alloc"])
    if not gpus or row["State"] not in ("PENDING", *ON_HOSTS) or width > gpus:
        return None
    if row["State"] == "PENDING" and "gpu" not in row["tres-per-node"]:
        width = max(width, math.ceil(gpus / largest_host))  # --gpus, with no --nodes
    cpus = max(int(tres.get("cpu", row["NumCPUs"])), gpus * gpus_in(row["cpus-per-tres"])[0], width)
    memory = gigabytes(tres.get("mem", "0"))
    job = Job(
        id=row["JobArrayID"],
        team="" if row["Account"] in NOTHING else row["Account"],
        submit=seconds_at(row["SubmitTime"]),
        width=width,
        load=Load(math.ceil(gpus / width), cpus / width, memory / width),
        terms={"estimate": seconds_in(row["TimeLimit"]), "priority": -int(row["Nice"])},
    )
    # The labels that an imported log has, so that a scenario's rules find the same jobs.
    job.terms |= {"user": row["UserName"], "queue": row["Partition"], "qos": row["QOS"]}
    try:
        warning_of(row)
        job.declare(in_comment(row["Comment"]))
    except ValueError as error:
        job.notice = f"its comment is ignored: {error}"
    if row["State"] == "PENDING":
        job.blocked, job.handed_over = _special(row) or _not_ready(row), bool(_special(row))
        return job
    job.on = tuple(expand_hosts(row["NodeList"]))
    job.start, job.leaving = seconds_at(row["StartTime"]), row["State"] == "COMPLETING"
    # Any other could only be cancelled, which is never done.
    requeues = row["BatchFlag"] != "0" and row["Requeue"] == "1"  # BatchFlag counts failed launches
    job.spared = _special(row) if requeues else "Slurm cannot requeue it"
    if not job.leaving and not _is_even(row, gpus, [nodes.get(host) for host in job.on]):
        job.spared = job.spared or "Slurm does not list how its GPUs are spread over its nodes"
    return job if job.on else None


def warning_of(row: Row) -> list[str]:
    """`scancel`'s options for warning a job. Most signals would kill a job that does not expect
    them, so unless it names one, it gets the one that a process ignores by default."""
    text = in_comment(row["Comment"]).get("signal") if "signal=" in row["Comment"] else None
    if text is None:
        return ["--full", f"--signal={signal.SIGURG.value}"]
    if not (match := re.fullmatch(r"(B:)?(?:SIG)?(USR1|USR2|URG|HUP|INT|TERM)", text.upper())):
        raise ValueError(f"signal: {text[:40]!r} is not one of USR1, USR2, URG, HUP, INT, TERM")
    return ["--batch"] * bool(match[1]) + [f"--signal={signal.Signals['SIG' + match[2]].value}"]


def running(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row["State"] in ON_HOSTS]


def _count(text: str) -> int:
    return int(text) if text.isdecimal() else 0


def _width(row: Row) -> int:
    return int(re.split(r"\D", row["NumNodes"])[0] or 1) or 1


def _is_even(row: Row, gpus: int, hosts: list[Node | None]) -> bool:
    """Whether a running job is sure to have the same number of GPUs on each of its hosts."""
    per_task = "gpu" in row["tres-per-task"] and row["NTPerNode"] not in ("0", *NOTHING)
    stated = "gpu" in row["tres-per-node"] or per_task
    return stated or len(hosts) in (1, gpus) or gpus == sum(h.size.gpus for h in hosts if h)


def _special(row: Row) -> str:
    if row["Reservation"] not in NOTHING:
        return "it has a reservation"
    if "|" in row["Licenses"]:
        return "it has a choice of licenses"
    return "it is heterogeneous" if row["HetJobID"] not in NOTHING else ""


def _not_ready(row: Row) -> str:
    if row["Dependency"] not in NOTHING:
        return "it has a dependency"
    return "it is held" if row["PriorityLong"] == "0" else ""

"""A run's files as plain objects, and what follows from the scenario alone."""

import csv
import json
import math
import re
from pathlib import Path
from types import SimpleNamespace

from tests.checker.budgets import Budgets
from tests.checker.limits import applies, in_service

GPU_MEMORY_GB = {"H100": 80, "B200": 180, "B300": 288, "V100": 32, "H200": 141, "A100": 80}
GPU_MEMORY_GB |= {"L40S": 48}
NUMBERS = {
    "submit", "duration", "gpus", "min_runtime", "estimate", "priority", "gpu_memory_gb", "cpus",
    "memory_gb", "patience", "first_start", "finish", "preemptions", "start", "end", "time",
    "deadline", "gpu_memory_used_gb", "busy", "begin", "time_limit", "until",
}  # fmt: skip
# Text that a spreadsheet would run as a formula is written after one more apostrophe.
ESCAPE = re.compile(r"^'(?='*[=+\-@\t\r])")


def read_rows(path):
    def value(name, text):
        if text == "":
            return None
        if name in NUMBERS:
            return int(text) if text.isdigit() else float(text)
        return ESCAPE.sub("", text) if text[0] == "'" else text

    def values(name, column):
        return map({text: value(name, text) for text in set(column)}.get, column)

    with path.open(newline="", encoding="utf-8") as file:
        names, *rows = csv.reader(file)
    columns = map(values, names, zip(*rows, strict=True))
    return [Row(names, row) for row in zip(*columns, strict=True)]


class Row(SimpleNamespace):
    def __init__(self, names, values):
        vars(self).update(zip(names, values, strict=True))


class Pool(Row):
    """Equal only to itself, so that it can be a key."""

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__


class Record:
    def __init__(self, folder):
        folder = Path(folder)
        run = json.loads((folder / "run.json").read_text())
        spec, self.predicts = run["spec"], run.get("predicts")
        self.end, self.warmup, self.horizon = run["end"], spec["warmup"], spec["horizon"]
        self.rules = SimpleNamespace(**spec["rules"])
        self.outages = run["outages"]
        for event in spec["events"]:
            kind = "fail" if event["fail"] else "drain"
            listed = {"at": event["at"], "kind": kind, "host": event[kind], "since": 0}
            assert listed | {"repair_after": event["repair_after"]} in self.outages, event
        self.periods = spec.get("capacity", [])
        self.speeds, self.services = spec["speeds"], spec["services"]
        self.seats = math.prod(spec["cpu_hosts"].values()) if spec["cpu_hosts"] else 0
        self.pools = [Pool(pool, pool.values()) for pool in spec["cluster"]]
        for pool in self.pools:
            pool.slices, pool.slice_compute, pool.slice_memory = slicing(pool)
            pool.host_names = [f"{pool.name}/{number}" for number in range(pool.hosts)]
        self.pool_of = {host: pool for pool in self.pools for host in pool.host_names}
        self.gpus = sum(pool.hosts * pool.gpus_per_host for pool in self.pools)
        self.unit = math.lcm(*(pool.slices for pool in self.pools))
        for pool in self.pools:
            amounts = ((amount or math.inf) + 1e-9 for amount in (pool.cpus, pool.memory_gb))
            pool.room = pool.gpus_per_host * self.unit, *amounts
        self.metrics = json.loads((folder / "metrics.json").read_text())
        self.jobs = {job.id: job for job in read_rows(folder / "job_table.csv")}
        self.outcomes = {row.id: row for row in read_rows(folder / "outcomes.csv")}
        self.stays = read_rows(folder / "runs.csv")
        self.events = read_rows(folder / "events.csv")
        for job in self.jobs.values():
            job.funded, job.resumable = job.min_runtime > 0, job.resumable == "true"
            job.whole_gpus = math.ceil(job.gpus)
            job.pinned = job.funded and job.preemptible == "false"
            job.after = [name for name in (job.after or "").split("|") if name in self.jobs]
            job.limits = [limit for limit in spec.get("limits", []) if applies(limit, job)]
            if self.rules.estimates == "exact":
                job.estimate = job.duration
        equal = {team: {"share": 1} for team in run["teams"]}
        self.budgets = Budgets(spec["budgets"] or equal, spec["budget_changes"], self.pools)
        for job in self.jobs.values():
            job.shapes = {pool: shape for pool in self.pools if (shape := self.shape(job, pool))}

    def shape(self, job, pool):
        """(hosts, (parts, CPUs, RAM) on each) that a job takes in a pool, or None. Rule 2.

        GPUs are counted in whole parts, `unit` to a GPU.
        """
        if job.hosts:
            hosts, gpus = int(job.hosts), math.ceil(job.whole_gpus / int(job.hosts))
        elif job.whole_gpus <= pool.gpus_per_host:
            hosts, gpus = 1, job.whole_gpus
        else:
            hosts, gpus = math.ceil(job.whole_gpus / pool.gpus_per_host), pool.gpus_per_host
        if (pool.mig or pool.time_slices) and job.gpus >= 1:
            return None
        if pool.mig and job.gpus > 1 / pool.slices + 1e-9:
            return None
        parts = gpus * self.unit // pool.slices
        caps = [cap for _, cap in self.budgets.caps[job.team] if job.funded]
        caps += [limit["max_gpus"] for limit in job.limits if limit["max_gpus"]]
        if caps and hosts * parts > min(caps) * self.unit:
            return None
        each = parts, (job.cpus or 0) / hosts, (job.memory_gb or 0) / hosts
        fits = (
            hosts <= pool.hosts
            and parts <= pool.gpus_per_host * self.unit
            and each[1] <= (pool.cpus or math.inf)
            and each[2] <= (pool.memory_gb or math.inf)
            and (not job.gpu_types or pool.gpu.upper() in job.gpu_types.split("|"))
            and (job.gpu_memory_gb or 0) <= pool.slice_memory
            and set(pool.taints) <= set((job.tolerations or "").split("|"))
        )
        return (hosts, each) if fits else None

    def size(self, host, time):
        """The parts that it has in service."""
        return in_service(self.periods, self.pool_of[host], host, time) * self.unit

    def protection(self, job):
        rules = self.rules
        first_checkpoint = rules.checkpoint_every and rules.checkpoint_every + rules.checkpoint_time
        return max(min(job.min_runtime, rules.max_min_runtime), first_checkpoint)

    def asks_for(self, job):
        """The parts that count as a job's demand: for a slice, the least that it could occupy."""
        slices = [each[0] for _, each in job.shapes.values() if job.gpus < 1]
        return min([job.whole_gpus * self.unit, *slices])

    def speed(self, job, pool):
        """Alone, and within a rack."""
        table = {gpu.upper(): speed for gpu, speed in self.speeds.get(job.workload, {}).items()}
        return table.get(pool.gpu.upper(), pool.speed) * min(
            1, pool.slice_compute / min(1, job.gpus)
        )


def slicing(pool):
    """The slices of a GPU, the most of its compute that one gets, and its memory."""
    memory = pool.gpu_memory_gb or GPU_MEMORY_GB[pool.gpu.upper()]
    if not pool.mig:
        return pool.time_slices or 1, 1, memory / (pool.time_slices or 1)
    units, own = map(int, pool.mig.removesuffix("gb").split("g."))
    return max(n for n in range(1, 8) if n * units <= 7 and n * own <= memory + 1), units / 7, own

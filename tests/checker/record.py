"""A run's files as plain objects, and what follows from the scenario alone."""

import csv
import json
import math
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

GPU_MEMORY_GB = {"H100": 80, "B200": 180, "B300": 288, "V100": 32}
NUMBERS = {
    "submit", "duration", "gpus", "min_runtime", "estimate", "priority", "gpu_memory_gb", "cpus",
    "memory_gb", "patience", "first_start", "finish", "preemptions", "start", "end", "time",
    "deadline",
}  # fmt: skip


def read_rows(path):
    def value(name, text):
        if text == "":
            return None
        return (int(text) if text.isdigit() else float(text)) if name in NUMBERS else text

    with path.open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file)
        return [SimpleNamespace(**{k: value(k, text) for k, text in row.items()}) for row in rows]


class Record:
    def __init__(self, folder):
        folder = Path(folder)
        run = json.loads((folder / "run.json").read_text())
        spec = run["spec"]
        self.end, self.warmup, self.horizon = run["end"], spec["warmup"], spec["horizon"]
        self.rules = SimpleNamespace(**spec["rules"])
        self.outages = sorted(spec["events"], key=lambda event: event["at"])
        self.pools = [SimpleNamespace(**pool) for pool in spec["cluster"]]
        self.pool_of = {f"{p.name}/{n}": p for p in self.pools for n in range(p.hosts)}
        self.gpus = sum(pool.hosts * pool.gpus_per_host for pool in self.pools)
        self.metrics = json.loads((folder / "metrics.json").read_text())
        self.jobs = {job.id: job for job in read_rows(folder / "job_table.csv")}
        self.outcomes = {row.id: row for row in read_rows(folder / "outcomes.csv")}
        self.stays = read_rows(folder / "runs.csv")
        self.events = read_rows(folder / "events.csv")
        for job in self.jobs.values():
            job.funded, job.resumable = job.min_runtime > 0, job.resumable == "true"
            job.whole_gpus = math.ceil(job.gpus)
            if self.rules.estimates == "exact":
                job.estimate = job.duration
        # For each team, the branches from the top down to it, as (name, weight among siblings).
        self.paths, self.shares = {}, {}
        if spec["budgets"] is None:
            spec["budgets"] = {team: {"share": 1, "children": {}} for team in run["teams"]}
        self._walk(spec["budgets"], [], Fraction(1))

    def _walk(self, siblings, path, share):
        total = sum(Fraction(budget["share"]) for budget in siblings.values())
        for name, budget in siblings.items():
            full = f"{path[-1][0]}/{name}" if path else name
            weight = Fraction(budget["share"])
            own = share * weight / total if total else 0
            if budget["children"]:
                self._walk(budget["children"], [*path, (full, weight)], own)
            else:
                self.paths[full], self.shares[full] = [*path, (full, weight)], own

    def shape(self, job, pool):
        """(hosts, (GPUs, CPUs, RAM) on each) that a job takes in a pool, or None. Rule 2."""
        if job.hosts:
            hosts, gpus = int(job.hosts), math.ceil(job.whole_gpus / int(job.hosts))
        elif job.whole_gpus <= pool.gpus_per_host:
            hosts, gpus = 1, job.whole_gpus
        else:
            hosts, gpus = math.ceil(job.whole_gpus / pool.gpus_per_host), pool.gpus_per_host
        each = gpus, (job.cpus or 0) / hosts, (job.memory_gb or 0) / hosts
        fits = (
            hosts <= pool.hosts
            and all(need <= has for need, has in zip(each, capacity(pool), strict=True))
            and (not job.gpu_types or pool.gpu.upper() in job.gpu_types.split("|"))
            and (job.gpu_memory_gb or 0) <= (pool.gpu_memory_gb or GPU_MEMORY_GB[pool.gpu.upper()])
            and set(pool.taints) <= set((job.tolerations or "").split("|"))
        )
        return (hosts, each) if fits else None

    def protection(self, job):
        return max(min(job.min_runtime, self.rules.max_min_runtime), self.rules.checkpoint_every)


def capacity(pool):
    return pool.gpus_per_host, pool.cpus or math.inf, pool.memory_gb or math.inf

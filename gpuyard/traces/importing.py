"""From a job log to `scenario.yaml` and `jobs.csv`, accounting for every row."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from gpuyard.errors import InputError, suggest
from gpuyard.files import write_all
from gpuyard.scenarios.budgets import MAX_TEAMS
from gpuyard.scenarios.cluster import MAX_GPUS
from gpuyard.scenarios.durations import HOUR
from gpuyard.scenarios.jobs import DEFAULT_TEAM
from gpuyard.scenarios.spec import FORMAT
from gpuyard.scenarios.tables import Table, read_table, to_csv
from gpuyard.traces.formats import FORMATS, Format


@dataclass(frozen=True)
class Imported:
    """What `import_log` did. `load` is GPU time asked for / GPU time from first to last submit."""

    scenario: Path
    format: str
    rows: int
    jobs: int
    dropped: dict[str, int]
    gpu_hours: float
    teams: int
    gpus: int
    load: float | None
    assumptions: list[str]


def import_log(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    format: str | None = None,
    gpus: int | None = None,
    gpus_per_host: int | None = None,
    preemption: bool = True,
) -> Imported:
    """Write a scenario for a log in `out`. Without `gpus`, the cluster fits the log's peak."""
    path, out = Path(path), Path(out)
    table = read_table(path, {column for each in FORMATS.values() for column in each.columns})
    name = _recognise(table, format)
    jobs, dropped = _usable_jobs(table, FORMATS[name])
    per_host = FORMATS[name].gpus_per_host if gpus_per_host is None else gpus_per_host
    pool, assumptions = _pool(jobs, gpus, per_host)
    scenario: dict[str, Any] = {
        "format": FORMAT,
        "description": f"Imported from {FORMATS[name].credit}",
        "cluster": [pool],
    }
    work = (pl.col("gpus") * pl.col("duration")).sum() / HOUR
    if "team" in jobs.columns:
        used = jobs.group_by("team").agg(hours=work).sort("hours", "team", descending=[True, False])
        if len(used) > MAX_TEAMS:
            raise InputError(f"{path}: more than the limit of {MAX_TEAMS:,} teams")
        scenario["budgets"] = {team: float(f"{hours:.4g}") for team, hours in used.rows()}
        assumptions.append("Each team's budget is the GPU-hours that it used in the whole log.")
    if preemption:
        scenario["rules"] = {"startup": "60s", "checkpoint_every": "30m", "max_min_runtime": "8h"}
        assumptions.append("Every job is funded and resumable, and is protected for 8 h.")
        assumptions.append("A start takes 60 s, and an eviction loses up to 30 minutes of work.")
    else:
        scenario["rules"] = {"preemption": False}
        assumptions.append("Every job is funded, starts at once, and runs to its end.")
    assumptions.append("The log has no estimates, so no policy knows when a job will end.")
    scenario["workload"] = {"jobs": "jobs.csv"}
    notes = "".join(f"# {line}\n" for line in ["Assumed, and yours to edit:", *assumptions])
    text = notes + yaml.safe_dump(scenario, sort_keys=False, allow_unicode=True)
    write_all(out, {"jobs.csv": to_csv(jobs), "scenario.yaml": text}, [path])
    size, gpu_hours = pool["hosts"] * pool["gpus_per_host"], jobs.select(work).item()
    hours = jobs.select(pl.col("submit").max()).item() / HOUR
    return Imported(
        scenario=out / "scenario.yaml",
        format=name,
        rows=table.cells.height,
        jobs=len(jobs),
        dropped=dropped,
        gpu_hours=gpu_hours,
        teams=len(scenario.get("budgets", [DEFAULT_TEAM])),
        gpus=size,
        load=gpu_hours / (size * hours) if hours else None,
        assumptions=assumptions,
    )


def _recognise(table: Table, name: str | None) -> str:
    if name is not None and name not in FORMATS:
        raise InputError(f"format: no log format is called {name!r}; {suggest(name, FORMATS)}")
    # `helios` stands for all three of its conversions.
    missing = {
        each: [column for column in FORMATS[each].columns if column not in table.columns]
        for each in FORMATS
        if each.startswith(name or "")
    }
    closest = min(missing, key=lambda each: len(missing[each]))
    if missing[closest]:
        raise InputError(
            f"{table.source}: not a log that can be imported; the closest format, {closest}, "
            f"also needs the columns {', '.join(missing[closest])}"
        )
    return closest


def _usable_jobs(table: Table, log: Format) -> tuple[pl.DataFrame, dict[str, int]]:
    """The jobs, with time starting at the first, and how many rows went for each reason."""
    jobs = pl.DataFrame(log.read(table))
    table.refuse(jobs["id"].is_null(), log.columns[0], lambda _: "a value is required")
    table.refuse(~jobs["id"].is_first_distinct(), log.columns[0], "is a duplicate")
    dropped = {}
    for reason, good in {
        "no GPUs": pl.col("gpus") > 0,
        "no run time": pl.col("duration") > 0,
        "no submit time": pl.col("submit") >= 0,
    }.items():
        before, jobs = len(jobs), jobs.filter(good)
        if len(jobs) < before:
            dropped[reason] = before - len(jobs)
    if jobs.is_empty():
        raise InputError(f"{table.source}: no row is a job that ran on GPUs")
    return jobs.with_columns(
        *(pl.col("team").fill_null(DEFAULT_TEAM).str.replace_all("/", "_"),) * ("team" in jobs),
        submit=(pl.col("submit") - pl.col("submit").min()).round().cast(pl.Int64),
        duration=pl.col("duration").ceil().cast(pl.Int64),
    ), dropped


def _pool(
    jobs: pl.DataFrame, gpus: int | None, per_host: int | None
) -> tuple[dict[str, Any], list[str]]:
    assumptions = []
    if per_host is not None and per_host < 1:
        raise InputError(f"gpus-per-host: {per_host} is less than 1")
    if gpus is None:
        gpus = math.ceil(_peak(jobs) / (per_host or 1)) * (per_host or 1)
        assumptions.append(f"{gpus} GPUs, the log's peak if no job waited; --gpus sets the size.")
    if not 0 < gpus <= MAX_GPUS:
        raise InputError(f"gpus: {gpus:,} is not from 1 to {MAX_GPUS:,}")
    if per_host is None:
        per_host = gpus
        assumptions.append("One host has all the GPUs; --gpus-per-host gives hosts a size.")
    if gpus % per_host:
        raise InputError(f"gpus: {gpus} is no multiple of {per_host} a host; see --gpus-per-host")
    if too_large := (jobs["gpus"] > gpus).sum():
        assumptions.append(f"{too_large:,} jobs are larger than the cluster, and will be rejected.")
    assumptions.append("All GPUs are alike; their type changes nothing.")
    pool = {"name": "main", "gpu": "V100", "hosts": gpus // per_host, "gpus_per_host": per_host}
    return pool, assumptions


def _peak(jobs: pl.DataFrame) -> int:
    starts = jobs.select(time="submit", change="gpus")
    ends = jobs.select(time=pl.col("submit") + pl.col("duration"), change=-pl.col("gpus"))
    changes = pl.concat([starts, ends]).sort("time", "change")
    return changes.select(pl.col("change").cum_sum().max()).item()

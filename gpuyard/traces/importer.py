"""From a job log to `scenario.yaml`, `today.yaml` and `jobs.csv`, accounting for every row."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
import yaml

from gpuyard.errors import InputError, suggest
from gpuyard.files import read_text, write_all
from gpuyard.scenarios.budgets import MAX_TEAMS
from gpuyard.scenarios.documents import Document
from gpuyard.scenarios.durations import HOUR, LONGEST
from gpuyard.scenarios.jobs import COLUMNS, MAX_JOBS, REQUIRED
from gpuyard.scenarios.spec import FORMAT, Spec
from gpuyard.scenarios.tables import to_csv
from gpuyard.traces import clusters, defaults
from gpuyard.traces.formats import Reader, field_names
from gpuyard.traces.log import DROPPED, NO_GPUS, ROWS, STILL_RUNNING, Log
from gpuyard.traces.mapping import parse_map
from gpuyard.traces.slurm.config import read_config
from gpuyard.traces.slurm.shares import read_sshare

T = TypeVar("T")
PathLike = str | os.PathLike[str]
COSTS = {"startup": "60s", "checkpoint_every": "30m", "max_min_runtime": "8h"}
TIMES = ("duration", "estimate", "min_runtime", "patience", "recorded_wait", "time_limit")
SMALL_FILE_MB, QUIET_LOAD = 64, 0.3


@dataclass(frozen=True)
class Imported:
    """What `import_log` did. The `kept` and `dropped` rows add up to `rows`. A job may be several
    rows, or a row several jobs. `load` is GPU time asked for / that from first to last submit."""

    scenario: Path
    today: Path
    format: str
    rows: int
    kept: int
    jobs: int
    dropped: dict[str, int]
    gpu_hours: float
    teams: int
    gpus: int
    load: float | None
    assumptions: list[str]
    warnings: list[str]


def import_log(
    path: PathLike,
    out: PathLike,
    *,
    format: str | None = None,
    map: Mapping[str, str] | None = None,
    fields: str | Sequence[str] | None = None,
    queues: Sequence[str] = (),
    running: bool = False,
    gpus: int | None = None,
    gpus_per_host: int | None = None,
    nodes: PathLike | None = None,
    shares: PathLike | None = None,
    config: PathLike | None = None,
    preemption: bool = True,
    split: bool = False,
    window: str | int | None = None,
    anonymize: bool = False,
) -> Imported:
    """Write a scenario for a log in `out`. The arguments are the flags of `gpuyard import`."""
    path, out = Path(path), Path(out)
    if nodes and (gpus is not None or gpus_per_host is not None):
        raise InputError("give --nodes, or --gpus and --gpus-per-host, not both")
    name, log = Reader(format, parse_map(map or {}), field_names(fields), running).read(path)
    rows, dropped = _keep_jobs(path, log, queues)
    pools, notes = (
        clusters.pools_of(str(nodes), clusters.read_nodes(Path(nodes), queues))
        if nodes
        else clusters.sized_pool(log, gpus, gpus_per_host)
    )
    jobs, about_requests = _fit_requests(log.jobs, pools)
    jobs, budgets, about_budgets = (
        defaults.budgets_by_shares(jobs, _read(shares, read_sshare))
        if shares
        else defaults.budgets_by_use(jobs)
    )
    if jobs["team"].n_unique() > MAX_TEAMS:
        raise InputError(f"{path}: more than the limit of {MAX_TEAMS:,} teams")
    classify, about_jobs = defaults.classifications(jobs)
    if anonymize:
        jobs, budgets, classify = defaults.anonymized(jobs, budgets, classify)
    notes = [*log.assumptions, *notes, *about_requests, *about_budgets, *about_jobs]
    notes.append(
        "A start takes 60 s, and an eviction loses up to 30 minutes of work."
        if preemption
        else "Every job starts at once, and runs to its end."
    )
    workload: dict[str, Any] = {"jobs": "jobs.csv", "classify": classify}
    if split or window:
        parts = {"split": {"train": 60, "validation": 20, "test": 20}}
        workload["windows"] = parts | ({"length": window} if window else {})
    scenario: dict[str, Any] = {
        "format": FORMAT,
        "description": f"Imported from {log.credit}",
        "cluster": pools,
        "rules": COSTS if preemption else {"preemption": False},
        "workload": workload,
    } | ({"budgets": budgets} if budgets else {})
    Document(f"the scenario for {path}", scenario).validate(Spec)
    policy, rules = (
        _read(config, read_config) if config else ("easy-backfill", {"preemption": False})
    )
    today = {"format": FORMAT, "policy": policy} | scenario | {"rules": scenario["rules"] | rules}
    source = "as Slurm is configured" if config else "as assumed; --config reads Slurm's own"
    notes.append(f"Today's policy is {policy}, {source}.")
    used = [column for column in jobs if column.name in REQUIRED or column.count()]
    files = {"scenario.yaml": _yaml(scenario, notes), "today.yaml": _yaml(today, notes)}
    inputs = [Path(each) for each in (path, nodes, shares, config) if each]
    write_all(out, {"jobs.csv": to_csv(pl.DataFrame(used))} | files, inputs)
    size = sum(pool["hosts"] * pool["gpus_per_host"] for pool in pools)
    gpu_hours, hours = jobs.select(defaults.GPU_HOURS, pl.col("submit").max() / HOUR).row(0)
    load = gpu_hours / (size * hours) if hours else None
    return Imported(
        scenario=out / "scenario.yaml",
        today=out / "today.yaml",
        format=name,
        rows=rows,
        kept=rows - sum(dropped.values()),
        jobs=len(jobs),
        dropped=dropped,
        gpu_hours=gpu_hours,
        teams=jobs["team"].n_unique(),
        gpus=size,
        load=load,
        assumptions=notes,
        warnings=_warnings(jobs, pools, size, load),
    )


def _read(path: PathLike, parse: Callable[[str], T]) -> T:
    text = read_text(Path(path), SMALL_FILE_MB)
    try:
        return parse(text)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _keep_jobs(path: Path, log: Log, queues: Sequence[str]) -> tuple[int, dict[str, int]]:
    """Leave the log with its jobs alone, time starting at the first. Returns how many rows it
    had, and how many went for each reason."""
    known = log.jobs["queue"].drop_nulls().unique().sort().to_list()
    for queue in set(queues) - set(known):
        hint = suggest(queue, known) if known else "the log has no queues"
        raise InputError(f"{path}: no job is in the queue {queue!r}; {hint}")
    gpus = pl.col("gpus").cast(pl.Float64)
    log.drop(NO_GPUS, gpus.fill_null(0) <= 0)
    log.drop("no run time", pl.col("duration").fill_null(0) <= 0)
    log.drop("no submit time", pl.col("submit").fill_null(-1) < 0)
    log.drop("a time past 100 years", pl.max_horizontal("submit", "duration") > LONGEST)
    if queues:
        log.drop("in another queue", ~pl.col("queue").is_in(list(queues)).fill_null(False))
    counts = log.jobs.group_by(DROPPED, maintain_order=True).agg(pl.col(ROWS).sum())
    dropped = dict(counts.drop_nulls().rows())
    jobs = log.jobs.filter(pl.col(DROPPED).is_null())
    if not 0 < len(jobs) <= MAX_JOBS:
        why = "".join(f"; {reason}: {count:,}" for reason, count in dropped.items())
        why += ". --running keeps a running job, with its time so far" * (STILL_RUNNING in dropped)
        cause = (
            f"past the limit of {MAX_JOBS:,} jobs"
            if len(jobs)
            else "no row is a job that ran on GPUs"
        )
        raise InputError(f"{path}: {cause}{why}")
    times = pl.col(TIMES).cast(pl.Float64)
    again = pl.int_range(pl.len()).over("id") if jobs["id"].is_duplicated().any() else pl.lit(0)
    log.jobs = (
        jobs.with_columns(
            pl.when(times.is_between(0, LONGEST)).then(times.round(6).ceil()),
            id=pl.when(again > 0).then(pl.format("{}#{}", "id", again + 1)).otherwise("id"),
            submit=(pl.col("submit") - pl.col("submit").min()).round(),
            gpus=pl.when(gpus > 1).then(gpus.ceil()).otherwise(gpus),
            hosts=pl.when(pl.col("hosts").is_between(1, gpus.ceil())).then("hosts"),
        )
        .select(pl.col(name).cast(kind) for name, kind in COLUMNS.items())
        .with_columns(pl.col("estimate", "time_limit").replace(0, None))
        .sort("submit", maintain_order=True)
    )
    return counts[ROWS].sum(), dropped  # type: ignore[return-value]


def _fit_requests(jobs: pl.DataFrame, pools: clusters.Pools) -> tuple[pl.DataFrame, list[str]]:
    """Leave out of the requests what this cluster says nothing about."""
    present, kept = {pool["gpu"] for pool in pools}, {}
    for listed in jobs["gpu_types"].drop_nulls().unique():
        names = dict.fromkeys(clusters.type_name(name) for name in listed.split("|"))
        kept[listed] = "|".join(name for name in names if name in present) or None
    types = jobs["gpu_types"].replace_strict(kept, default=None, return_dtype=pl.String)
    freed = jobs["gpu_types"].count() - types.count()
    notes = [f"{freed:,} jobs ask for a GPU type that is not here, and may use any."] * bool(freed)
    unknown = [key for key in ("cpus", "memory_gb") if not any(key in pool for pool in pools)]
    most = max(pool["hosts"] for pool in pools)
    return jobs.with_columns(
        *(pl.lit(None, pl.Float64).alias(key) for key in unknown),
        gpu_types=types,
        hosts=pl.when(pl.col("hosts").is_between(2, most)).then("hosts"),
    ), notes


def _warnings(
    jobs: pl.DataFrame, pools: clusters.Pools, size: int, load: float | None
) -> list[str]:
    warnings = []
    largest = max(pool["hosts"] * pool["gpus_per_host"] for pool in pools)
    if too_large := (jobs["gpus"] > largest).sum():
        warnings.append(f"{too_large:,} jobs are larger than any pool, and will be rejected.")
    for key in ("cpus", "memory_gb"):
        has = max(pool.get(key, math.inf) for pool in pools)
        if too_large := (jobs[key] / jobs["hosts"].fill_null(1) > has).sum():
            warnings.append(f"{too_large:,} jobs need more {key} than a host has.")
    if (most := clusters.peak(jobs, as_recorded=False)) <= size:
        warnings.append(
            f"The log cannot fill the cluster: it never asks for more than {most:,} GPUs at once, "
            "so policies will hardly differ. Give fewer GPUs, or set workload.load_scale."
        )
    elif load is not None and load < QUIET_LOAD:
        warnings.append("The log seldom fills the cluster, so results will rest on a few bursts.")
    elif load is not None and load > 1:
        warnings.append(
            "The log would swamp the cluster: the queue only grows, and waits will measure the "
            "length of the log. Give more GPUs, or set workload.load_scale below 1."
        )
    return warnings


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _yaml(scenario: dict[str, Any], notes: list[str]) -> str:
    heading = "".join(f"# {line}\n" for line in ["Assumed, and yours to edit:", *notes])
    options: Any = {"sort_keys": False, "allow_unicode": True, "width": 100}
    parts = (
        yaml.dump({key: value}, None, _Dumper, default_flow_style=style, **options)
        for key, value in scenario.items()
        for style in [None if key in ("cluster", "workload") else False]
    )
    return heading + "".join(parts)

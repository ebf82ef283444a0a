"""From a job log to `scenario.yaml`, `today.yaml` and `jobs.csv`, accounting for every row."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
import yaml

from gpuyard.errors import InputError
from gpuyard.files import read_text
from gpuyard.outputs import claimed
from gpuyard.scenarios.budgets import MAX_TEAMS
from gpuyard.scenarios.documents import Document
from gpuyard.scenarios.jobs import COLUMNS, REQUIRED
from gpuyard.scenarios.reading.names import TWINS, twins
from gpuyard.scenarios.reading.tables import to_csv
from gpuyard.scenarios.spec import FORMAT, Spec
from gpuyard.traces import clusters, defaults
from gpuyard.traces.distortions import distortions, offered_load
from gpuyard.traces.formats import Reader, field_names
from gpuyard.traces.log import ROWS
from gpuyard.traces.mapping import parse_map
from gpuyard.traces.node_lists import read_nodes
from gpuyard.traces.public import PUBLIC
from gpuyard.traces.selection import reasons, select_jobs
from gpuyard.traces.sharing import Sharing
from gpuyard.traces.slurm.config import Today, read_config
from gpuyard.traces.slurm.qos import read_qos
from gpuyard.traces.slurm.shares import Accounts, read_accounts

T = TypeVar("T")
PathLike = str | os.PathLike[str]
COSTS = {"restore_time": "60s", "checkpoint_every": "30m", "max_min_runtime": "8h"}
FILES = ("jobs.csv", "scenario.yaml", "today.yaml")
SMALL_FILE_MB = 64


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
    recorded_waits: int = 0  # how many jobs have one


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
    qos: PathLike | None = None,
    trim: bool = False,
    progress: Callable[[float, str], None] = lambda fraction, step: None,
) -> Imported:
    """Write a scenario for a log in `out`. The arguments are the flags of `gpuyard import`.
    `progress` is called with the fraction that is done, and the step that comes next."""
    path, out, split = Path(path), Path(out), split or bool(window)
    if nodes and (gpus is not None or gpus_per_host is not None):
        raise InputError("give --nodes, or --gpus and --gpus-per-host, not both")
    inputs = [Path(each) for each in (path, nodes, shares, config, qos) if each]
    with claimed(out, "import", FILES, inputs) as write:
        # The small files come first, so that a mistake in one does not wait for a long log.
        today = _todays_scheduler(config, qos)
        hosts = read_nodes(Path(nodes), queues) if nodes else []
        sharing = Sharing(hosts)
        columns = parse_map(map or {}), field_names(fields)
        reader = Reader(format, *columns, running, sharing, progress)
        name, log = reader.read(path)

        progress(0.7, "checking the jobs")
        selection = select_jobs(str(path), log, queues, trim)
        log.jobs = selection.jobs
        pools, about_cluster = (
            clusters.pools_of(str(nodes), hosts, log.jobs)
            if nodes
            else clusters.sized_pool(log, gpus, gpus_per_host, split)
        )
        jobs, about_requests = clusters.fit_requests(today.with_priorities(log.jobs), pools)
        jobs, accounts = _budgets(path, jobs, shares, split)
        log.warnings += _twin_names(path, jobs, are_hashes=name in PUBLIC)
        budgets, limits = accounts.budgets or None, accounts.limits + today.limits
        classify, about_jobs = defaults.classifications(jobs)
        if anonymize:
            jobs, budgets = defaults.anonymized(jobs, budgets, classify + limits)
        notes = [*log.assumptions, *about_cluster, *about_requests, *accounts.assumptions]
        notes += [*about_jobs, *_about_rules(today, preemption, is_configured=bool(config))]
        warnings = [*log.warnings, *sharing.warnings(), *accounts.warnings, *today.warnings]
        warnings += distortions(selection._replace(jobs=jobs), pools)

        progress(0.85, "writing")
        credit, start_date = ("a log", None) if anonymize else (log.credit, selection.start_date)
        # Warnings name partitions and QOS, and the notes on accounts may name teams.
        assumed = [note for note in notes if not (anonymize and note in accounts.assumptions)]
        scenario: dict[str, Any] = {
            "format": FORMAT,
            "description": f"Imported from {credit}",
            "assumptions": [_printable(note) for note in assumed],
            **({"counted_in": log.counted_in} if log.counted_in != "GPU" else {}),
            "cluster": pools,
            "rules": COSTS if preemption else {"preemption": False},
            "workload": _workload(classify, start_date, split, window),
        }
        scenario |= {key: own for key, own in (("limits", limits), ("budgets", budgets)) if own}
        heading = "".join(f"# Warning: {_printable(each)}\n" for each in warnings if not anonymize)
        write(_files(path, jobs, scenario, today, heading))
    kept, dropped = int(jobs[ROWS].sum()), reasons(selection.left_out)
    return Imported(
        scenario=out / "scenario.yaml",
        today=out / "today.yaml",
        format=name,
        rows=kept + sum(dropped.values()),
        kept=kept,
        jobs=len(jobs),
        dropped=dropped,
        gpu_hours=jobs.select(defaults.GPU_HOURS).item(),
        teams=jobs["team"].n_unique(),
        gpus=clusters.size_of(pools),
        load=offered_load(jobs, clusters.size_of(pools)),
        assumptions=notes,
        warnings=warnings,
        recorded_waits=jobs["recorded_wait"].count(),
    )


def _todays_scheduler(config: PathLike | None, qos: PathLike | None) -> Today:
    if not config:
        if qos:
            raise InputError("--qos needs --config, which says how much a QOS counts")
        return Today("easy-backfill", {"preemption": False})
    known = _read(qos, lambda text: read_qos(str(qos), text)) if qos else None
    return _read(config, lambda text: read_config(text, known))


def _about_rules(today: Today, preemption: bool, is_configured: bool) -> Iterator[str]:
    if preemption:
        yield "An evicted job loses up to 30 minutes of work, and takes 60 s to resume."
    else:
        yield "Every job starts at once, and runs to its end."
    if today.points:
        yield "A job's priority is what its QOS and partition add in Slurm."
    source = "as Slurm is configured" if is_configured else "as assumed; --config reads Slurm's own"
    yield f"Today's policy is {today.policy}, {source}."


def _files(
    path: Path, jobs: pl.DataFrame, scenario: dict[str, Any], today: Today, heading: str
) -> dict[str, str]:
    rules = scenario["rules"] | today.rules
    documents = [scenario, {"format": FORMAT, "policy": today.policy} | scenario | {"rules": rules}]
    for document in documents:
        Document(f"the scenario for {path}", document).validate(Spec)
    used = [name for name in COLUMNS if name in REQUIRED or jobs[name].count()]
    texts = [to_csv(jobs.select(used)), *(heading + _yaml(document) for document in documents)]
    return dict(zip(FILES, texts, strict=True))


def _budgets(
    path: Path, jobs: pl.DataFrame, shares: PathLike | None, split: bool
) -> tuple[pl.DataFrame, Accounts]:
    teams = jobs["team"].drop_nulls().unique()
    if len(teams) > MAX_TEAMS:
        raise InputError(f"{path}: more than the limit of {MAX_TEAMS:,} teams")
    if not shares:
        jobs, budgets, notes = defaults.budgets_by_use(jobs, split)
        return jobs, Accounts(budgets or {}, assumptions=notes)
    accounts = _read(shares, lambda text: read_accounts(text, teams.to_list()))
    jobs, accounts.budgets, notes = defaults.budgets_by_shares(jobs, accounts.budgets)
    accounts.assumptions[:0] = notes
    return jobs, accounts


def _twin_names(path: Path, jobs: pl.DataFrame, are_hashes: bool) -> Iterator[str]:
    """Two teams would get a budget each, which changes every result, so they are refused. But in
    a published log the names are hashes, in which case matters."""
    for column in ("team", "user", "queue", "qos", "workload"):
        if pair := twins(jobs[column].drop_nulls().unique(maintain_order=True)):
            if column == "team" and not are_hashes:
                cause = "spell them alike if they are one team, or else rename one"
                raise InputError(f"{path}: the teams {TWINS.format(*pair)}; {cause}")
            yield f"In the column {column}, {TWINS.format(*pair)}, and are kept apart."


def _workload(
    classify: list[dict[str, Any]], start_date: str | None, split: bool, window: str | int | None
) -> dict[str, Any]:
    workload: dict[str, Any] = {"jobs": "jobs.csv"}
    workload |= {"start_date": start_date} if start_date else {}
    workload["classify"] = classify
    if split:
        parts = {"split": {"train": 60, "validation": 20, "test": 20}}
        workload["windows"] = parts | ({"length": window} if window else {})
    return workload


def _read(path: PathLike, parse: Callable[[str], T]) -> T:
    text = read_text(Path(path), SMALL_FILE_MB)
    try:
        return parse(text)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _printable(text: str) -> str:
    """A name from the log must not be able to end its line."""
    return "".join(char if char.isprintable() else " " for char in text)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _yaml(scenario: dict[str, Any]) -> str:
    options: Any = {"sort_keys": False, "allow_unicode": True, "width": 100}
    parts = (
        yaml.dump({key: value}, None, _Dumper, default_flow_style=style, **options)
        for key, value in scenario.items()
        for style in [None if key in ("cluster", "workload", "limits") else False]
    )
    return "".join(parts)

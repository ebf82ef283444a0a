"""A scenario from a built-in name, a YAML file or a dictionary."""

import dataclasses
import os
import warnings
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from gpuyard.errors import InputWarning, suggest
from gpuyard.scenarios.budgets import MAX_TEAMS, Branch, Budget, flatten, trees
from gpuyard.scenarios.changes import changed
from gpuyard.scenarios.datasets.download import locate
from gpuyard.scenarios.datasets.sources import DATASETS, UNIX_EPOCH
from gpuyard.scenarios.documents import Document, Place, read_document
from gpuyard.scenarios.extending import extended, path_of
from gpuyard.scenarios.generator.arrivals import Generator
from gpuyard.scenarios.jobs import COLUMNS, DEFAULT_TEAM, MAX_JOBS, headings_of, parse_jobs
from gpuyard.scenarios.reading.names import TWINS, twins
from gpuyard.scenarios.reading.table_files import read_table
from gpuyard.scenarios.reading.tables import table_of
from gpuyard.scenarios.replay import with_lead_in
from gpuyard.scenarios.scenario import Scenario
from gpuyard.scenarios.spec import Spec
from gpuyard.scenarios.windows import known_in

ScenarioLike = Scenario | str | os.PathLike[str] | Mapping[str, Any]


def load_scenario(source: ScenarioLike, changes: Mapping[str, Any] | None = None) -> Scenario:
    """Load a built-in name, a YAML file, the folder of a `scenario.yaml`, or a dictionary.

    `changes` replace its values, as in `{"rules.window": "3d"}`. Raises `InputError`, with the
    place and the cause, if anything in it is wrong. A public log is read from the folder in
    `GPUYARD_DATA`, or else downloaded on first use.
    """
    if isinstance(source, Scenario):
        if not changes:
            return source
        name, path, document, parents = source.name, source.path, source.document, source.parents
    else:
        if isinstance(source, Mapping):
            name, path, document = "scenario", None, Document("scenario", dict(source))
        else:
            name, path = os.fspath(source), path_of(os.fspath(source))
            document = read_document(path)
        document, parents = extended(document, path)
    scenario = load_document(name, changed(document, changes), path)
    return dataclasses.replace(scenario, inputs=scenario.inputs + parents, parents=parents)


def load_document(
    name: str, document: Document, path: Path | None, teams: Collection[str] = ()
) -> Scenario:
    """Where there are no budgets, `teams` get an equal share each, with jobs or without."""
    spec = document.validate(Spec)
    inputs = [path] if path else []
    branches = _branches(spec)
    workload: pl.DataFrame | Generator
    if spec.workload.generate is not None:
        workload = Generator(
            spec.workload.generate, spec.cluster, _shares(branches), spec.horizon or 0
        )
        if not 0 < (expected := workload.expected_jobs()) <= MAX_JOBS:
            cause = f"this would draw about {expected:,.0f} jobs; give 1 to {MAX_JOBS:,}"
            raise document.error(("workload", "generate"), cause)
    else:
        if spec.workload.log is not None:
            inputs.append(locate(DATASETS[spec.workload.log].source))
            spec, workload = _public_log(spec, document, inputs[-1])
            branches = _branches(spec)
        else:
            if not isinstance(spec.workload.jobs, list):
                inputs.append((path.parent if path else Path()) / spec.workload.jobs)
            known_teams = _shares(branches) if spec.budgets else teams or None
            spec, workload = _job_table(spec, document, inputs, known_teams)
        if not spec.budgets:
            names = sorted({*workload["team"].unique(), *teams, *(s.team for s in spec.services)})
            branches = flatten(dict.fromkeys(names, Budget(share=1)))
        first = workload["submit"][0] / spec.workload.load_scale
        if spec.horizon is not None and spec.workload.parts is None and first >= spec.horizon:
            raise document.error(("horizon",), "no job is submitted before it")
        spec = with_lead_in(spec, workload["submit"].to_numpy())
    known = _shares(branches)
    for index, service in enumerate(spec.services):
        _check_team(document, ("services", index, "team"), service.team, known)
    if pair := twins(known):
        message = f"{document.source}: the teams {TWINS.format(*pair)}, and have a budget each"
        warnings.warn(message, InputWarning, stacklevel=1)
    if len(known) > MAX_TEAMS:
        raise document.error(("budgets",), f"more than the limit of {MAX_TEAMS:,} teams")
    return Scenario(name, spec, branches, workload, tuple(inputs), document, path)


def _branches(spec: Spec) -> list[Branch]:
    budgets = spec.budgets or {DEFAULT_TEAM: Budget(share=1)}
    return trees(budgets, spec.cluster, spec.budget_changes)[0]


def _shares(branches: Iterable[Branch]) -> dict[str, float]:
    return {branch.name: branch.share for branch in branches if branch.is_team}


def _check_team(document: Document, place: Place, team: str, known: Collection[str]) -> None:
    if team not in known:
        cause = f"{team!r} is not a team in the budgets; {suggest(team, known)}"
        raise document.error(place, cause)


def _job_table(
    spec: Spec, document: Document, inputs: list[Path], teams: Collection[str] | None
) -> tuple[Spec, pl.DataFrame]:
    """The jobs that the scenario lists, or those in its file, which is the last of `inputs`. Where
    they are submitted on dates, the spec gets the first as its start date."""
    if isinstance(spec.workload.jobs, list):
        table = table_of(f"{document.source}, workload.jobs", spec.workload.jobs)
    elif os.path.isfile(inputs[-1]):
        table = read_table(inputs[-1], COLUMNS)
    else:
        raise document.error(("workload", "jobs"), f"no such file: {inputs[-1]}")
    types = [pool.gpu for pool in spec.cluster]
    services = [service.name for service in spec.services]
    jobs = parse_jobs(table, teams, types, services)
    submit = headings_of(table, ["submit"], ["submit"])["submit"]
    if spec.workload.parts and table.has_dates(submit):
        first = table.moments(submit)[0].to_numpy().min()
        spec = _dated(spec, UNIX_EPOCH + timedelta(seconds=int(first)))
    jobs = jobs.with_columns(pl.col("team").fill_null(DEFAULT_TEAM))
    return spec, jobs.sort("submit", maintain_order=True)


def _public_log(spec: Spec, document: Document, file: Path) -> tuple[Spec, pl.DataFrame]:
    """The log's jobs, and the spec with the log's start date. Where the log is split and there
    are no budgets, each team's is the GPU time that it used in the training part."""
    workload, budgets = spec.workload, spec.budgets
    jobs, start_date = DATASETS[str(workload.log)].read(file)
    if workload.fill is not None:
        jobs = workload.fill.apply(jobs)
    if "team" not in jobs.columns:
        jobs = jobs.with_columns(team=pl.lit(DEFAULT_TEAM))
    teams = jobs["team"].unique().sort()
    if budgets is not None:
        shares = _shares(_branches(spec))
        for team in teams:
            _check_team(document, ("workload", "log"), team, shares)
    elif workload.windows is not None:
        known = known_in(jobs, *workload.windows.period("train", jobs["submit"].to_numpy()))
        used = dict(known.group_by("team").agg((pl.col("gpus") * pl.col("duration")).sum()).rows())
        budgets = {team: Budget(share=used.get(team, 0)) for team in teams}
    return _dated(spec, start_date).model_copy(update={"budgets": budgets}), jobs


def _dated(spec: Spec, start_date: datetime | None) -> Spec:
    changes = {"start_date": spec.workload.start_date or start_date}
    return spec.model_copy(update={"workload": spec.workload.model_copy(update=changes)})

"""A scenario ready to run, from a built-in name, a YAML file or a dictionary."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from gpuyard.errors import InputError, suggest
from gpuyard.scenarios.budgets import MAX_TEAMS, Branch, Budget, flatten, trees
from gpuyard.scenarios.changes import changed
from gpuyard.scenarios.classification import classify
from gpuyard.scenarios.documents import Document, read_document
from gpuyard.scenarios.failures import MAX_FAULTS, Outage
from gpuyard.scenarios.generator.arrivals import Generator
from gpuyard.scenarios.jobs import (
    COLUMNS,
    DEFAULT_TEAM,
    MAX_JOBS,
    complete,
    parse_jobs,
    with_all_columns,
)
from gpuyard.scenarios.spec import Spec
from gpuyard.scenarios.table_files import read_table
from gpuyard.scenarios.tables import table_of
from gpuyard.scenarios.windows import sped_up

BUILTIN = Path(__file__).parent / "builtin"
GOLDEN_RATIO = (5**0.5 + 1) / 2


@dataclass(frozen=True, eq=False)
class Scenario:
    """A checked scenario file with its jobs. `inputs` are the files that it was read from."""

    name: str
    spec: Spec
    branches: list[Branch]
    workload: pl.DataFrame | Generator
    inputs: tuple[Path, ...] = ()
    # What it was loaded from, so that it can be loaded again with changes.
    document: Document = field(default_factory=lambda: Document("scenario", None))
    path: Path | None = None

    @property
    def is_generated(self) -> bool:
        return isinstance(self.workload, Generator)

    @property
    def is_seeded(self) -> bool:
        """Whether two seeds of one set give different jobs, or faults."""
        windows = self.spec.workload.windows
        drawn = windows is not None and windows.are_drawn
        return self.is_generated or drawn or self.spec.failures is not None

    def jobs(self, seed: int = 0) -> pl.DataFrame:
        """The jobs that arrive before the horizon, in order of arrival."""
        spec, workload = self.spec, self.spec.workload
        jobs = self.workload.draw(seed) if isinstance(self.workload, Generator) else self.workload
        if workload.windows is not None:
            jobs = workload.windows.cut(jobs, seed)
        if workload.load_scale != 1:
            jobs = sped_up(jobs, workload.load_scale)
        if spec.horizon is not None:
            jobs = jobs.filter(pl.col("submit") < spec.horizon)
        if jobs.is_empty():
            cause = (
                "its part of the split has no job" if workload.windows else "none arrives in time"
            )
            raise InputError(f"{self.name}: with seed {seed} there are no jobs: {cause}")
        jobs = classify(jobs, workload.classify)
        if workload.resumable_share is not None:
            # Spread evenly over the jobs, and the same whatever the rules.
            spread = pl.int_range(pl.len()) * GOLDEN_RATIO % 1
            jobs = jobs.with_columns(resumable=spread < workload.resumable_share)
        if spec.services:
            jobs = with_all_columns(jobs)
            listed = set(jobs["service"].unique())
            wanted = (each for each in spec.services if each.name not in listed)
            jobs = pl.concat([*(each.replicas(spec.horizon or 0) for each in wanted), jobs])
        return complete(jobs, spec.rules)

    def outages(self, seed: int, last_submit: int) -> list[Outage]:
        """In order of time. Without a horizon, faults are drawn up to the last submission."""
        spec = self.spec
        numbers = {name: h for h, name in enumerate(spec.host_names if spec.events else ())}
        outages = [
            Outage(each.at, "fail" if each.fail else "drain", numbers[each.host], each.repair_after)
            for each in spec.events
        ]
        if spec.failures is not None:
            hosts, end = sum(pool.hosts for pool in spec.cluster), spec.horizon or last_submit
            if hosts * end / spec.failures.fault_every > MAX_FAULTS:
                cause = f"this would draw more than the limit of {MAX_FAULTS:,} faults"
                raise self.document.error(("failures", "fault_every"), cause)
            outages += spec.failures.draw(hosts, end, seed)
        return sorted(outages, key=lambda outage: outage.at)

    def with_workload(self, **changes: Any) -> "Scenario":
        workload = self.spec.workload.model_copy(update=changes)
        return replace(self, spec=self.spec.model_copy(update={"workload": workload}))


ScenarioLike = Scenario | str | os.PathLike[str] | Mapping[str, Any]


def builtin_names() -> list[str]:
    return sorted((path.stem for path in BUILTIN.glob("*.yaml")), key=lambda n: (len(n), n))


def load_scenario(source: ScenarioLike, changes: Mapping[str, Any] | None = None) -> Scenario:
    """Load a built-in name, a YAML file, the folder of a `scenario.yaml`, or a dictionary.

    `changes` replace its values, as in `{"rules.window": "3d"}`. Raises `InputError`, with the
    place and the cause, if anything in it is wrong.
    """
    if isinstance(source, Scenario):
        if not changes:
            return source
        return load_document(source.name, changed(source.document, changes), source.path)
    if isinstance(source, Mapping):
        return load_document("scenario", changed(Document("scenario", dict(source)), changes), None)
    name = os.fspath(source)
    path = BUILTIN / f"{name}.yaml" if name in builtin_names() else Path(name)
    if os.path.isdir(path):
        path /= "scenario.yaml"
    elif not path.suffix and not os.path.exists(path):
        hint = suggest(name, builtin_names())
        raise InputError(f"{name}: no such file or built-in scenario; {hint}")
    return load_document(name, changed(read_document(path), changes), path)


def load_document(
    name: str, document: Document, path: Path | None, teams: Iterable[str] = ()
) -> Scenario:
    """Where there are no budgets, `teams` get an equal share beside those that have jobs."""
    spec = document.validate(Spec)
    inputs = [path] if path else []
    budgets = spec.budgets or {DEFAULT_TEAM: Budget(share=1)}
    branches = trees(budgets, spec.cluster, spec.budget_changes)[0]
    shares = {branch.name: branch.share for branch in branches if branch.is_team}
    workload: pl.DataFrame | Generator
    if spec.workload.generate is not None:
        workload = Generator(spec.workload.generate, spec.cluster, shares, spec.horizon or 0)
        if not 0 < (expected := workload.expected_jobs()) <= MAX_JOBS:
            cause = f"this would draw about {expected:,.0f} jobs; give 1 to {MAX_JOBS:,}"
            raise document.error(("workload", "generate"), cause)
    else:
        if isinstance(spec.workload.jobs, list):
            table = table_of(f"{document.source}, workload.jobs", spec.workload.jobs)
        else:
            inputs.append((path.parent if path else Path()) / spec.workload.jobs)
            if not os.path.isfile(inputs[-1]):
                raise document.error(("workload", "jobs"), f"no such file: {inputs[-1]}")
            table = read_table(inputs[-1], COLUMNS)
        types = [pool.gpu for pool in spec.cluster]
        services = [service.name for service in spec.services]
        jobs = parse_jobs(table, shares if spec.budgets else None, types, services)
        workload = jobs.with_columns(pl.col("team").fill_null(DEFAULT_TEAM))
        workload = workload.sort("submit", maintain_order=True)
        if not spec.budgets:
            names = sorted({*workload["team"].unique(), *teams, *(s.team for s in spec.services)})
            branches = flatten(dict.fromkeys(names, Budget(share=1)))
        first = workload["submit"][0] / spec.workload.load_scale
        if spec.horizon is not None and spec.workload.windows is None and first >= spec.horizon:
            raise document.error(("horizon",), "no job is submitted before it")
    known = [branch.name for branch in branches if branch.is_team]
    for index, service in enumerate(spec.services):
        if service.team not in known:
            cause = f"{service.team!r} is not a team in the budgets; {suggest(service.team, known)}"
            raise document.error(("services", index, "team"), cause)
    if len(known) > MAX_TEAMS:
        raise document.error(("budgets",), f"more than the limit of {MAX_TEAMS:,} teams")
    return Scenario(name, spec, branches, workload, tuple(inputs), document, path)

"""A scenario ready to run, from a built-in name, a YAML file or a dictionary."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gpuyard.errors import InputError, suggest
from gpuyard.scenarios.budgets import MAX_TEAMS, Branch, Budget, flatten
from gpuyard.scenarios.documents import Document, read_document
from gpuyard.scenarios.generator import Generator
from gpuyard.scenarios.jobs import COLUMNS, DEFAULT_TEAM, MAX_JOBS, complete, parse_jobs
from gpuyard.scenarios.spec import Spec
from gpuyard.scenarios.tables import read_table, table_of

BUILTIN = Path(__file__).parent / "builtin"


@dataclass(frozen=True, eq=False)
class Scenario:
    """A checked scenario file with its jobs. `inputs` are the files that it was read from."""

    name: str
    spec: Spec
    branches: list[Branch]
    workload: pl.DataFrame | Generator
    inputs: tuple[Path, ...] = ()

    @property
    def is_generated(self) -> bool:
        """Whether the seed changes the jobs."""
        return isinstance(self.workload, Generator)

    def jobs(self, seed: int = 0) -> pl.DataFrame:
        """The jobs that arrive before the horizon, in order of arrival."""
        if isinstance(self.workload, Generator):
            if (jobs := self.workload.draw(seed)).is_empty():
                raise InputError(
                    f"{self.name}: horizon: with seed {seed}, no job arrives before it"
                )
            return complete(jobs, self.spec.rules.max_min_runtime)
        return self.workload


ScenarioLike = Scenario | str | os.PathLike[str] | Mapping[str, Any]


def builtin_names() -> list[str]:
    return sorted((path.stem for path in BUILTIN.glob("*.yaml")), key=lambda n: (len(n), n))


def load_scenario(source: ScenarioLike) -> Scenario:
    """Load a built-in name, a YAML file, the folder of a `scenario.yaml`, or a dictionary.

    Raises `InputError`, with the place and the cause, if anything in it is wrong.
    """
    if isinstance(source, Scenario):
        return source
    if isinstance(source, Mapping):
        return load_document("scenario", Document("scenario", dict(source)), None)
    name = os.fspath(source)
    path = BUILTIN / f"{name}.yaml" if name in builtin_names() else Path(name)
    if os.path.isdir(path):
        path /= "scenario.yaml"
    elif not path.suffix and not os.path.exists(path):
        hint = suggest(name, builtin_names())
        raise InputError(f"{name}: no such file or built-in scenario; {hint}")
    return load_document(name, read_document(path), path)


def load_document(
    name: str, document: Document, path: Path | None, teams: Iterable[str] = ()
) -> Scenario:
    """Where there are no budgets, `teams` get an equal share beside those that have jobs."""
    spec = document.validate(Spec)
    inputs = [path] if path else []
    branches = flatten(spec.budgets or {DEFAULT_TEAM: Budget(share=1)})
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
        jobs = parse_jobs(table, shares if spec.budgets else None, types)
        workload = complete(jobs, spec.rules.max_min_runtime)
        if not spec.budgets:
            names = sorted({*workload["team"].unique(), *teams})
            branches = flatten(dict.fromkeys(names, Budget(share=1)))
        if spec.horizon is not None:
            workload = workload.filter(pl.col("submit") < spec.horizon)
        if workload.is_empty():
            raise document.error(("horizon",), "no job is submitted before it")
    if sum(branch.is_team for branch in branches) > MAX_TEAMS:
        raise document.error(("budgets",), f"more than the limit of {MAX_TEAMS:,} teams")
    return Scenario(name, spec, branches, workload, tuple(inputs))

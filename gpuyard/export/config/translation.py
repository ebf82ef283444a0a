"""What comes of putting a scenario into a real scheduler's terms."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import polars as pl

from gpuyard.scenarios import Scenario
from gpuyard.scenarios.budgets import OWN_USERS, Budget, trees
from gpuyard.scenarios.limits import Limit

MAX_PRIORITY_LEVELS = 50
FUNDED = pl.col("min_runtime") > 0


@dataclass(frozen=True)
class Gap:
    """Something that the scheduler cannot express, and what it does in its place: another
    `policy`, other `rules` or other keys of the `spec`, or other `columns` in the job table.
    With none of them, the simulation cannot show what the gap costs."""

    text: str
    policy: str | None = None
    rules: Mapping[str, Any] = field(default_factory=dict)
    spec: Mapping[str, Any] = field(default_factory=dict)
    columns: Mapping[str, pl.Expr] = field(default_factory=dict)

    @property
    def is_simulated(self) -> bool:
        return bool(self.policy or self.rules or self.spec or self.columns)


@dataclass
class Translation:
    """`steps` are what an administrator must do with the `files`. `names` has the scheduler's name
    for each budget."""

    files: dict[str, str]
    steps: list[str]
    names: dict[str, str]
    gaps: list[Gap]


@dataclass(frozen=True, eq=False)
class _Approximation(Scenario):
    columns: Mapping[str, pl.Expr] = field(default_factory=dict)

    def jobs(self, seed: int = 0) -> pl.DataFrame:
        return super().jobs(seed).with_columns(**self.columns)


def with_gap(scenario: Scenario, gap: Gap) -> Scenario:
    """The same jobs, under what the scheduler does in place of what it cannot express."""
    rules = scenario.spec.rules.model_copy(update=dict(gap.rules))
    spec = scenario.spec.model_copy(update={**gap.spec, "rules": rules})
    parts = {each.name: getattr(scenario, each.name) for each in fields(scenario)}
    parts |= {"spec": spec, "columns": {**parts.get("columns", {}), **gap.columns}}
    if spec.budgets and "budgets" in gap.spec:
        parts["branches"] = trees(spec.budgets, spec.cluster, spec.budget_changes)[0]
    return _Approximation(**parts)


def edited_budgets(
    budgets: Mapping[str, Budget], changes: Callable[[str], dict[str, Any]], path: str = ""
) -> dict[str, Budget]:
    """`changes` gives the new values for the budget at a path."""
    edited = {}
    for name, budget in budgets.items():
        children = edited_budgets(budget.children, changes, f"{path}{name}/")
        edited[name] = budget.model_copy(update=changes(path + name) | {"children": children})
    return edited


def priority_levels(jobs: pl.DataFrame, gaps: list[Gap]) -> list[int]:
    """The priorities that funded jobs have, and 0, from the lowest."""
    levels = sorted({0, *jobs.filter(FUNDED)["priority"].unique()})
    if len(levels) <= MAX_PRIORITY_LEVELS:
        return levels
    text = f"The jobs have {len(levels):,} priorities, too many for a class each, so all get one."
    gaps.append(Gap(text, columns={"priority": pl.lit(0, pl.Int64)}))
    return [0]


def level_name(priority: int) -> str:
    return f"priority-{priority}".replace("--", "-minus-") if priority else "normal"


def limits_gap(name: str, kept: Sequence[Limit], lost: Sequence[Limit]) -> list[Gap]:
    """For the limits that the scheduler called `name` has no setting for."""
    text = f"{name} has no setting for {len(lost):,} of the limits, which are left out"
    return [Gap(f"{text}: {some_limits(lost)}.", spec={"limits": tuple(kept)})] * bool(lost)


def some_limits(limits: Sequence[Limit]) -> str:
    shown = "; ".join(str(limit.model_dump(exclude_defaults=True)) for limit in limits[:3])
    return re.sub(r"'|,(?=\))", "", shown)[:300] + "; ..." * (len(limits) > 3)


def common_gaps(scenario: Scenario, name: str) -> list[Gap]:
    """What neither scheduler has."""
    spec, gaps = scenario.spec, []
    if spec.rules.estimates == "exact":
        text = f"{name} knows the time limits that jobs give, never their true durations."
        gaps.append(Gap(text, rules={"estimates": "given"}))
    for is_used, text in (
        (spec.budget_changes, "changes no share by itself; the files have those at time 0"),
        (spec.services, "does not scale a service's replicas; that takes an autoscaler"),
        (spec.cpu_hosts, "does not move idle sessions to hosts without GPUs"),
        (spec.rules.restorable_state, "does not save an interactive session's state"),
    ):
        gaps += [Gap(f"{name} {text}.")] * bool(is_used)
    return gaps


def unique_names(
    paths: Iterable[str], allowed: str, reserved: Collection[str] = ()
) -> dict[str, str]:
    """A short name of `allowed` characters for each path: its last part, where no other has it.
    A site's own accounts or namespaces are then named as they already are."""

    def plain(text: str) -> str:
        text = re.sub(f"[^{allowed}]+", "-", text.lower().removesuffix(" (no budget)"))
        return text.strip("-._")[:50].strip("-._") or "team"

    short = {path: plain(path.removesuffix(f"/{OWN_USERS}").rpartition("/")[2]) for path in paths}
    counts, taken = Counter(short.values()), set(reserved)
    names: dict[str, str] = {}
    for path, name in short.items():
        name = name if counts[name] == 1 else plain(path)
        names[path] = name = f"{name}-{len(names)}" if name in taken else name
        taken.add(name)
    return names

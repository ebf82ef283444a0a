"""The tree of shares of GPU time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from gpuyard.errors import suggest
from gpuyard.scenarios.cluster import MAX_GPUS, Pool
from gpuyard.scenarios.documents import Model, Place, PlacedError
from gpuyard.scenarios.durations import Duration

MAX_TEAMS, MAX_CHANGED_SHARES = 10_000, 2_000_000
Weight = Annotated[float, Field(ge=0, le=1e100)]
OWN_USERS = "(own users)"  # the team of an account that also has accounts below it


def _named(siblings: dict[str, "Budget"]) -> dict[str, "Budget"]:
    for name in siblings:
        if not name or "/" in name:
            raise PlacedError((name,), "a name cannot be empty or have a '/'; nest with `children`")
    return siblings


class Budget(Model):
    """A weight among its siblings. A budget with no children is a team."""

    share: Weight
    pools: dict[str, Weight] = {}  # in place of `share`
    max_gpus: int | None = Field(default=None, ge=1, le=MAX_GPUS)
    children: Annotated[dict[str, "Budget"], AfterValidator(_named)] = {}

    @model_validator(mode="before")
    @classmethod
    def _bare_number(cls, data: Any) -> Any:
        return data if isinstance(data, Mapping | Budget) else {"share": data or 0}


Budgets = Annotated[dict[str, Budget], AfterValidator(_named), Field(min_length=1)]


class BudgetChange(Model):
    """A budget's new weight, in one pool or in all. 0 ends it."""

    at: Duration
    budget: str
    share: Weight
    pool: str | None = None


@dataclass(frozen=True)
class Branch:
    """A node of the flattened tree. `share` is its fraction of the whole cluster."""

    name: str
    parent: int
    weight: float
    share: float
    is_team: bool
    max_gpus: int | None = None


def flatten(
    budgets: Mapping[str, Budget], pool: str | None = None, changes: Iterable[BudgetChange] = ()
) -> list[Branch]:
    """The tree breadth first from a nameless root, so that siblings lie side by side."""
    changed = {each.budget: each.share for each in changes if each.pool in (None, pool)}
    branches = [Branch("", -1, 1.0, 1.0, False)]
    families = [budgets]
    for index, family in enumerate(families):
        parent = branches[index]
        paths = {f"{parent.name}/{name}" if index else name: own for name, own in family.items()}
        weights = [changed.get(k, own.pools.get(pool or "", own.share)) for k, own in paths.items()]
        total = sum(weights)
        for (path, own), weight in zip(paths.items(), weights, strict=True):
            share = parent.share * weight / total if total else 0.0
            branches.append(Branch(path, index, weight, share, not own.children, own.max_gpus))
            families.append(own.children)
    return branches


def is_per_pool(budgets: Mapping[str, Budget] | None, changes: Iterable[BudgetChange]) -> bool:
    return any(own.pools for _, own in _walk(budgets or {})) or any(c.pool for c in changes)


def trees(
    budgets: Mapping[str, Budget],
    pools: Sequence[Pool],
    changes: Sequence[BudgetChange] = (),
    at: int = -1,
) -> list[list[Branch]]:
    """As they stand at a time: the whole cluster's tree, then if they differ each pool's. A share
    of the whole is then the mean of the pools' shares, by their GPUs."""
    made = sorted((each for each in changes if each.at <= at), key=lambda each: each.at)
    if not is_per_pool(budgets, changes):
        return [flatten(budgets, None, made)]
    own, gpus = [flatten(budgets, pool.name, made) for pool in pools], [pool.gpus for pool in pools]
    shares = (
        sum(branch.share * count for branch, count in zip(same, gpus, strict=True)) / sum(gpus)
        for same in zip(*own, strict=True)
    )
    return [[replace(b, weight=x, share=x) for b, x in zip(own[0], shares, strict=True)], *own]


def check_budgets(
    budgets: Mapping[str, Budget] | None, changes: Sequence[BudgetChange], pools: Sequence[str]
) -> None:
    named = [((*at, "pools", pool), pool) for at, own in _walk(budgets or {}) for pool in own.pools]
    paths = dict.fromkeys(branch.name for branch in flatten(budgets or {})[1:])
    for index, change in enumerate(changes):
        place = ("budget_changes", index)
        named += [(place, change.pool)] if change.pool else []
        if change.budget not in paths:
            hint = suggest(change.budget, paths) if paths else "the scenario has no `budgets`"
            raise PlacedError(place, f"no budget is called {change.budget!r}; {hint}")
    for where, pool in named:
        if pool not in pools:
            raise PlacedError(where, f"no pool is called {pool!r}; {suggest(pool, pools)}")
    if len(changes) * (len(paths) + len(changes)) * len(pools) > MAX_CHANGED_SHARES:
        cause = f"changes x (budgets + changes) x pools is past the limit of {MAX_CHANGED_SHARES:,}"
        raise PlacedError(("budget_changes",), cause)


def _walk(
    family: Mapping[str, Budget], place: Place = ("budgets",)
) -> Iterator[tuple[Place, Budget]]:
    for name, budget in family.items():
        yield (*place, name), budget
        yield from _walk(budget.children, (*place, name, "children"))


def team_finder(budgets: Mapping[str, Budget]) -> Callable[[str], str | None]:
    """From what a real scheduler calls a team to its path: by the path itself or its one ending,
    or for an account with others below it, by the team of its own users."""
    teams = [branch.name for branch in flatten(budgets)[1:] if branch.is_team]
    endings: dict[str, list[str]] = {}
    for team in teams:
        parts = team.removesuffix(f"/{OWN_USERS}").split("/")
        for first in range(len(parts)):
            endings.setdefault("/".join(parts[first:]), []).append(team)
    found = {name: paths[0] for name, paths in endings.items() if len(paths) == 1}
    found |= {team: team for team in teams}
    return lambda name: found.get(name) or found.get(name.rpartition("/")[0])


def with_strangers(budgets: Mapping[str, Budget] | None, teams: Iterable[str]) -> dict[str, Budget]:
    """The budgets, with a zero share for each team that they lack. Without any, equal shares."""
    whole = dict(budgets or {})
    known = {branch.name for branch in flatten(whole) if branch.is_team}
    return whole | {team: Budget(share=0 if budgets else 1) for team in teams if team not in known}

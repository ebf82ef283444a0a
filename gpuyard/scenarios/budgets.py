"""The tree of shares of GPU time."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from gpuyard.scenarios.documents import Model, PlacedError

MAX_TEAMS = 10_000
OWN_USERS = "(own users)"  # the team of an account that also has accounts below it


def _named(siblings: dict[str, "Budget"]) -> dict[str, "Budget"]:
    for name in siblings:
        if not name or "/" in name:
            raise PlacedError((name,), "a name cannot be empty or have a '/'; nest with `children`")
    return siblings


class Budget(Model):
    """A weight among its siblings. A budget with no children is a team."""

    share: float = Field(ge=0, le=1e100)
    children: Annotated[dict[str, "Budget"], AfterValidator(_named)] = {}

    @model_validator(mode="before")
    @classmethod
    def _bare_number(cls, data: Any) -> Any:
        return data if isinstance(data, Mapping | Budget) else {"share": data or 0}


Budgets = Annotated[dict[str, Budget], AfterValidator(_named), Field(min_length=1)]


@dataclass(frozen=True)
class Branch:
    """A node of the flattened tree. `share` is its fraction of the whole cluster."""

    name: str
    parent: int
    weight: float
    share: float
    is_team: bool


def flatten(budgets: Mapping[str, Budget]) -> list[Branch]:
    """The tree breadth first from a nameless root, so that siblings lie side by side."""
    branches = [Branch("", -1, 1.0, 1.0, False)]
    families = [budgets]
    for index, family in enumerate(families):
        parent = branches[index]
        total = sum(budget.share for budget in family.values())
        for name, budget in family.items():
            share = parent.share * budget.share / total if total else 0.0
            path = f"{parent.name}/{name}" if index else name
            branches.append(Branch(path, index, budget.share, share, not budget.children))
            families.append(budget.children)
    return branches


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

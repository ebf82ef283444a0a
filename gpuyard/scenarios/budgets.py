"""The tree of shares of GPU time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from gpuyard.scenarios.documents import Model, PlacedError

MAX_TEAMS = 10_000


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

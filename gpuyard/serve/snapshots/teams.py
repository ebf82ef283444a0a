"""From what a real scheduler calls a team to its place in the budgets."""

from collections.abc import Callable, Mapping

from gpuyard.scenarios.budgets import Budget, team_finder
from gpuyard.scenarios.jobs import DEFAULT_TEAM

# It keeps a team that the budgets lack apart from a branch of the same name.
NO_BUDGET = " (no budget)"


def team_namer(budgets: Mapping[str, Budget] | None) -> Callable[[str], str]:
    """A name that it has given stays the same if it is named again."""
    find = team_finder(budgets or {})

    def named(name: str) -> str:
        name = name or DEFAULT_TEAM
        return find(name) or (name.removesuffix(NO_BUDGET) + NO_BUDGET if budgets else name)

    return named

"""A live cluster's teams: their place in the budgets, their usage, and this week's account."""

from collections import defaultdict
from typing import Any, TypedDict

from gpuyard.scenarios.budgets import Budget, flatten, with_strangers
from gpuyard.scenarios.durations import WEEK
from gpuyard.serve.cluster import ClusterState
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.snapshots.schema import Usage
from gpuyard.serve.snapshots.teams import team_namer

LONGEST_GAP_S = 300  # of a longer one between passes, nothing is known


class Accounts(TypedDict):
    since: int
    week_end: int
    usage: dict[str, Usage]


class Budgeting:
    def __init__(self, budgets: dict[str, Budget] | None, window: int, ledger: Ledger) -> None:
        self.budgets, self.window, self.ledger = budgets, window, ledger
        self.team = team_namer(budgets)
        self._over_share: set[str] = set()

    def is_over_share(self, name: str) -> bool:
        return self.team(name) in self._over_share

    def settle(self, state: ClusterState, known_for: float) -> Accounts:
        """Bring the ledger up to now."""
        now, ledger = state.now, self.ledger
        ledger.charge(state, self.window)
        since = ledger.first_start(min(now, ledger.load("since", now)))
        used: dict[str, float] = defaultdict(int)
        for name, seconds in ledger.usage(now - self.window).items():
            used[self.team(name)] += seconds
        teams = sorted({*used, *(self.team(job.team) for job in state.jobs.values())})
        budgets = with_strangers(self.budgets, teams)
        week = self._week(state, since, budgets, known_for)
        ledger.save(since=since, week=week)
        gpu_seconds = _gpus(state) * min(self.window, now - since)
        self._over_share = {
            branch.name
            for branch in flatten(budgets)[1:]
            if branch.is_team and used[branch.name] > branch.share * gpu_seconds
        }
        usage: dict[str, Usage] = {
            team: {"used": used[team], "week_owed": owed, "week_delivered": delivered}
            for team, (owed, delivered) in week["teams"].items()
        }
        return {"since": since, "week_end": week["end"], "usage": usage}

    def _week(
        self, state: ClusterState, since: int, budgets: dict[str, Budget], known_for: float
    ) -> dict[str, Any]:
        now = state.now
        end = now - (now - since) % WEEK + WEEK
        week = self.ledger.load("week", None)
        if week is None or now >= week["end"]:
            week = {"end": end, "at": end - WEEK if week else now, "teams": {}}
        seconds = min(max(0, now - week["at"]), known_for)
        demand: dict[str, float] = defaultdict(int)
        worked: dict[str, float] = defaultdict(int)
        for job in state.jobs.values():
            if (
                job.terms.get("min_runtime") != 0
                and not job.leaving
                and (job.on or not job.blocked)
            ):
                demand[self.team(job.team)] += job.charged_gpus
                ran_for = max(0, min(seconds, now - job.start)) if job.on else 0
                worked[self.team(job.team)] += job.charged_gpus * ran_for
        gpus = _gpus(state)
        teams = {}
        for branch in flatten(budgets)[1:]:
            if branch.is_team:
                owed, delivered = week["teams"].get(branch.name, (0, 0))
                owed += seconds * min(demand[branch.name], branch.share * gpus)
                teams[branch.name] = owed, delivered + worked[branch.name]
        return {"end": week["end"], "at": now, "teams": teams}


def _gpus(state: ClusterState) -> float:
    return sum(node.size.gpus for node in state.nodes.values() if node.is_up)

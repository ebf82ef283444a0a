"""Who gains and who loses from A to B."""

from collections.abc import Mapping
from typing import NamedTuple

from gpuyard.eval.results import Figures
from gpuyard.metrics.measures import HARMS
from gpuyard.scenarios.durations import MINUTE

# A team is better or worse off if its mean wait changes by this much, in seconds and as a part of
# itself, or its part of its owed time by this much. Any job lost makes it worse off.
LEAST_SECONDS, LEAST_CHANGE, LEAST_OWED = MINUTE, 0.1, 0.05
FEW_JOBS = 10  # a team with fewer may be so by chance


class Team(NamedTuple):
    name: str
    a: Figures
    b: Figures

    def value(self, key: str, side: str) -> float | None:
        """`side` is A, B, or change."""
        before, after = self.a.get(key), self.b.get(key)
        if side == "change":
            return None if before is None or after is None else after - before
        return before if side == "A" else after

    def change(self, key: str) -> float:
        """0 where it is too small to matter."""
        least = {
            "never_finished": 0.5,
            "wait_mean": max(LEAST_SECONDS, LEAST_CHANGE * (self.a.get("wait_mean") or 0)),
            "owed_delivered": LEAST_OWED,
        }
        change = self.value(key, "change") or 0
        return change * (abs(change) >= least[key])

    @property
    def jobs(self) -> float:
        return self.b.get("jobs") or self.a.get("jobs") or 0

    @property
    def effect(self) -> str:
        lost, wait, owed = map(self.change, ("never_finished", "wait_mean", "owed_delivered"))
        if lost > 0 or wait > 0 or owed < 0:
            return "worse"
        return "better" if wait < 0 or owed > 0 else "same"


def worst_hit_first(a: Mapping[str, Figures], b: Mapping[str, Figures]) -> list[Team]:
    """By the jobs that they lose, and then by the waiting that is added to all their jobs."""

    def measures(own: Figures) -> Figures:
        return own | {"never_finished": sum(own.get(key) or 0 for key in HARMS)}

    def hit(team: Team) -> tuple[int, float, bool, float]:
        effect = {"worse": 1, "same": 0, "better": -1}[team.effect]
        added = team.jobs * (team.value("wait_mean", "change") or 0)
        is_telling = effect > 0 and team.jobs >= FEW_JOBS
        return effect, max(0, team.change("never_finished")), is_telling, added

    names = {**a, **b}
    teams = [Team(name, measures(a.get(name, {})), measures(b.get(name, {}))) for name in names]
    return sorted(teams, key=hit, reverse=True)

"""Who loses from A to B: each team's change, the worst hit first."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gpuyard.reports.tables import Table
from gpuyard.reports.wording import count, hours_and_minutes, percent, plural
from gpuyard.scenarios.durations import MINUTE, spoken
from gpuyard.what_if.judgement import HARMS
from gpuyard.what_if.phrases import signed

# A team is better or worse off if its mean wait changes by this much, in seconds and as a part of
# itself, or its part of its owed time by this much. Any job lost makes it worse off.
LEAST_SECONDS, LEAST_CHANGE, LEAST_OWED = MINUTE, 0.1, 0.05
MOST_NAMED = 3
MEASURES = {
    "wait_mean": ("Mean wait", spoken),
    "never_finished": ("Jobs lost", count),
    "wait_p90": ("p90 wait", spoken),
    "owed_delivered": ("Owed delivered", percent),
    "preemptions": ("Evictions", count),
    "gpu_hours": ("Funded GPU-hours", count),
    "money": ("Money", count),
}
WITH_CHANGE = ("wait_mean", "never_finished", "money")
Column = tuple[str, str]  # a measure, and "A", "B" or "change"


class Team(NamedTuple):
    name: str
    a: dict[str, Any]
    b: dict[str, Any]

    def value(self, key: str, side: str) -> float | None:
        before, after = self.a.get(key), self.b.get(key)
        if side == "change":
            return None if before is None or after is None else after - before
        return before if side == "A" else after

    def change(self, key: str) -> float:
        return self.value(key, "change") or 0

    @property
    def jobs(self) -> float:
        return self.b.get("jobs") or self.a.get("jobs") or 0

    @property
    def loses_jobs(self) -> bool:
        return self.change("never_finished") >= 0.5

    @property
    def wait_change(self) -> float:
        """0 where it is too small to matter."""
        least = max(LEAST_SECONDS, LEAST_CHANGE * (self.a.get("wait_mean") or 0))
        return self.change("wait_mean") * (abs(self.change("wait_mean")) >= least)

    @property
    def effect(self) -> str:
        owed = self.change("owed_delivered")
        if self.loses_jobs or self.wait_change > 0 or owed <= -LEAST_OWED:
            return "worse"
        return "better" if self.wait_change < 0 or owed >= LEAST_OWED else "same"


def worst_hit_first(result: dict[str, Any]) -> list[Team]:
    def measures(side: str, name: str) -> dict[str, Any]:
        own = result[side]["teams"].get(name, {})
        return own | {"never_finished": sum(own.get(key) or 0 for key in HARMS)}

    def hit(team: Team) -> tuple[bool, float, float]:
        lost = team.change("never_finished") * team.loses_jobs
        return team.effect == "worse", lost, team.change("wait_mean")

    names = result["a"]["teams"] | result["b"]["teams"]
    teams = [Team(name, measures("a", name), measures("b", name)) for name in names]
    return sorted(teams, key=hit, reverse=True)


def who_loses(teams: list[Team]) -> str:
    def loss(team: Team) -> str:
        losses = []
        if team.loses_jobs:
            losses.append(f"{count(team.change('never_finished'))} more lost")
        if team.wait_change > 0:
            waits = (hours_and_minutes(side["wait_mean"]) for side in (team.a, team.b))
            losses.append("mean wait from {} to {}".format(*waits))
        if team.change("owed_delivered") <= -LEAST_OWED:
            parts = (percent(side["owed_delivered"]) for side in (team.a, team.b))
            losses.append("owed time delivered from {} to {}".format(*parts))
        return f"team {team.name} ({plural(team.jobs, 'job')}: {', '.join(losses)})"

    worse = [team for team in teams if team.effect == "worse"]
    better = sum(team.effect == "better" for team in teams)
    tally = f"Teams that are worse off: {len(worse)} of {len(teams)}; better off: {better}."
    named = "; ".join(map(loss, worse[:MOST_NAMED]))
    return f"{tally} Hit hardest: {named}." if worse else tally


def columns_of(teams: list[Team]) -> list[Column]:
    """Those that have something to show."""
    return [
        (key, side)
        for key in MEASURES
        if any(team.a.get(key) or team.b.get(key) for team in teams)
        for side in ("change",) * (key in WITH_CHANGE) + ("A", "B")
    ]


def team_table(teams: list[Team], columns: Sequence[Column], most: int, subtitle: str) -> Table:
    def cell(team: Team, key: str, side: str) -> str:
        if (value := team.value(key, side)) is None:
            return "-"
        show = MEASURES[key][1]
        return signed(show(abs(value)), value) if side == "change" else show(value)

    shown = teams[:most]
    return Table(
        title_for("Teams, the worst hit first", len(shown), len(teams)),
        ["Team", "Effect", "Jobs", *(f"{MEASURES[key][0]}, {side}" for key, side in columns)],
        [[t.name, t.effect, count(t.jobs), *(cell(t, *each) for each in columns)] for t in shown],
        subtitle=subtitle,
        marked={at for at, team in enumerate(shown) if team.effect == "worse"},
        sort_keys=[
            [team.name, -at, team.jobs, *(team.value(*each) for each in columns)]
            for at, team in enumerate(shown)
        ],
    )


def title_for(title: str, shown: int, teams: int) -> str:
    return title if shown == teams else f"{title}: {shown} of {teams:,}"

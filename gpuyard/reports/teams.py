"""Who gains and who loses, in a sentence and in a table."""

from collections.abc import Iterator, Sequence

from gpuyard.eval.teams import Team
from gpuyard.reports.tables import ReportTable
from gpuyard.reports.wording import count, hours_and_minutes, percent, plural
from gpuyard.scenarios.durations import spoken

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


def sentences(teams: list[Team]) -> Iterator[str]:
    def told(team: Team) -> str:
        lost = team.change("never_finished")
        parts = [f"{count(lost)} more lost"] * (lost > 0)
        for key, words, show in (
            ("wait_mean", "mean wait", hours_and_minutes),
            ("owed_delivered", "owed time delivered", percent),
        ):
            if team.change(key):
                parts.append(f"{words} from {show(team.a[key] or 0)} to {show(team.b[key] or 0)}")
        return f"team {team.name} ({plural(team.jobs, 'job')}: {', '.join(parts)})"

    active = sum(team.jobs > 0 or team.effect != "same" for team in teams)
    for effect, ordered in (("worse", teams), ("better", teams[::-1])):
        if own := [team for team in ordered if team.effect == effect]:
            tally = f"{len(own)} of {plural(active, 'team')}"
            yield f"{effect.title()} off: {tally}, most of all {told(own[0])}."


def columns_of(teams: list[Team]) -> list[Column]:
    """Those that have something to show."""
    return [
        (key, side)
        for key in MEASURES
        if any(team.a.get(key) or team.b.get(key) for team in teams)
        for side in ("change",) * (key in WITH_CHANGE) + ("A", "B")
    ]


def team_table(
    teams: list[Team], columns: Sequence[Column], most: int, subtitle: str
) -> ReportTable:
    def cell(team: Team, key: str, side: str) -> str:
        if (value := team.value(key, side)) is None:
            return "-"
        text = MEASURES[key][1](abs(value))
        return ("+" if value > 0 else "-") * (side == "change" and bool(text.strip("0. s"))) + text

    shown = teams[:most]
    return ReportTable(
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

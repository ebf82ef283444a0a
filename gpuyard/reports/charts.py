"""The charts of one scenario in `eval`'s report."""

from collections.abc import Callable, Sequence

from gpuyard.eval.details import Detail
from gpuyard.eval.results import Entry
from gpuyard.reports import figures, wording
from gpuyard.reports.figures import Chart
from gpuyard.reports.results import ScenarioResults, is_cut_short
from gpuyard.reports.tables import ReportTable
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.durations import DAY

MOST_TEAMS, MOST_PANELS = 20, 8
USES = ("funded work", "unallocated work", "start-up, checkpoints", "lost", "idle")


def cost_chart(part: ScenarioResults) -> Chart:
    rows = ["Cost", *part.parts.values()]
    series = _by_policy(part, lambda entry: [entry.cost, *entry.cost_parts.values()])
    svg = figures.dots(rows, series, "ratio", "against fair share; left is better")
    return _chart(part, "Cost by part", svg, _data("Against fair share", rows, series))


def owed_chart(part: ScenarioResults) -> Chart:
    """The teams that did worst first, so that each policy's worst team is always drawn."""
    delivered, hours = part.delivered, part.reference.teams
    lowest = {team: min(own.get(team, 1) for own in delivered.values()) for team in hours}
    worst = {min(own, key=own.__getitem__) for own in delivered.values() if own}
    owed = [team for team in hours if any(team in own for own in delivered.values())]
    teams = sorted(owed, key=lambda team: (team not in worst, lowest[team]))
    drawn = teams[: max(MOST_TEAMS, len(worst))]
    rows = [f"{team} ({_compact(hours[team]['owed'])})" for team in drawn]
    series = {policy: [own.get(team) for team in drawn] for policy, own in delivered.items()}
    if part.worst_of_each:
        rows.append(part.worst_of_each)
        for entry in part.entries:
            series[entry.policy].append(entry.metrics["worst_team"])
    headings = ["Team", "Policy", "Owed GPU-hours", "Of those, delivered"]
    headings += ["GPU-hours delivered in all", wording.heading("owed_delivered")]
    values = [
        [
            team,
            entry.policy,
            *(round(each, 1) for each in entry.teams[team].values()),
            wording.in_heading_unit("owed_delivered", delivered[entry.policy].get(team)),
        ]
        for team in teams
        for entry in part.entries
    ]
    title = "Owed time delivered to each team"
    if len(drawn) < len(teams):
        title = f"Owed time delivered to the {len(drawn)} worst served of {len(teams)} teams"
    svg = figures.dots(rows, series, "percent", "delivered / owed")
    return _chart(part, title, svg, ReportTable(title, headings, values))


def usage_chart(scenario: Scenario, details: dict[str, Detail]) -> Chart:
    teams = sorted((b for b in scenario.branches if b.is_team), key=lambda team: -team.share)
    shares = {team.name: team.share for team in teams[:MOST_PANELS]}
    series = {policy: (each.times / DAY, each.usage) for policy, each in details.items()}
    values = [
        (policy, team, round(100 * share, 3), round(day, 3), round(100 * used, 3))
        for policy, (days, usage) in series.items()
        for team, share in shares.items()
        for day, used in zip(days.tolist(), usage[team].tolist(), strict=True)
    ]
    title = "Usage against share"
    if len(shares) < len(teams):
        title += f", for the {len(shares)} largest of {len(teams)} teams"
    data = ReportTable(title, ["Policy", "Team", "Share (%)", "Day", "Usage (%)"], values)
    subtitle = f"{scenario.name}, seed {next(iter(details.values())).seed}"
    return Chart(title, figures.panels(shares, series), data, subtitle=subtitle)


def waits_chart(part: ScenarioResults) -> Chart:
    """A wait that ended with the job giving up is drawn as a lower bound, and not as a start."""
    waits = [
        (f"wait_p{percent}{kind}", f"{jobs}, {name}", f"gave_up_share{kind}")
        for kind, jobs in wording.KINDS.items()
        for percent, name in ((50, "median"), (90, "p90"))
        if part.reference.metrics.get(f"wait_p90{kind}") is not None
    ]
    series = _by_policy(part, lambda entry: [entry.metrics[key] for key, _, _ in waits])
    bounds = {
        entry.policy: [
            any(is_cut_short(key, run.metrics) for run in entry.per_seed) for key, _, _ in waits
        ]
        for entry in part.entries
    }
    values = [
        [
            label,
            entry.policy,
            wording.in_heading_unit(key, entry.metrics[key]),
            "yes" if bounds[entry.policy][at] else "no",
            wording.in_heading_unit(gave_up, entry.metrics.get(gave_up)),
        ]
        for at, (key, label, gave_up) in enumerate(waits)
        for entry in part.entries
    ]
    headings = ["Jobs", "Policy", "Wait (s)", "Cut short by giving up", "Gave up (%)"]
    rows = [label for _, label, _ in waits]
    svg = figures.dots(rows, series, "time", "from submission to first start", bounds)
    return _chart(part, "Waits by job size", svg, ReportTable("", headings, values))


def gpu_time_chart(part: ScenarioResults) -> Chart:
    def split(entry: Entry) -> list[float]:
        means = {key: value or 0 for key, value in entry.metrics.items()}
        lost = means["lost_gpu_hours"] / (means["available_gpu_hours"] or 1)
        spare = means["unallocated_goodput"]
        starting = max(0, means["occupancy"] - means["goodput"] - lost)
        return [means["goodput"] - spare, spare, starting, lost, 1 - means["occupancy"]]

    series = _by_policy(part, split)
    svg = figures.stacked(
        part.policies, dict(zip(USES, zip(*series.values(), strict=True), strict=True))
    )
    percents = _by_policy(part, lambda entry: [100 * each for each in split(entry)])
    return _chart(part, "Where GPU time went", svg, _data("GPU time (%)", USES, percents))


def _by_policy(
    part: ScenarioResults, read: Callable[[Entry], Sequence[float | None]]
) -> figures.Series:
    return {entry.policy: read(entry) for entry in part.entries}


def _chart(part: ScenarioResults, title: str, svg: str, data: ReportTable) -> Chart:
    return Chart(title, svg, data, subtitle=part.subtitle)


def _data(corner: str, rows: Sequence[str], series: figures.Series) -> ReportTable:
    values = [
        [row, *(None if value is None else round(value, 4) for value in own)]
        for row, *own in zip(rows, *series.values(), strict=True)
    ]
    return ReportTable(corner, [corner, *series], values)


def _compact(hours: float) -> str:
    return f"{hours / 1000:,.0f}k" if hours >= 10_000 else wording.count(hours)

"""The pages of `compare` and `sweep`, and their charts."""

from collections.abc import Sequence
from typing import Any

from gpuyard.eval.teams import Team, worst_hit_first
from gpuyard.reports import figures, teams, wording
from gpuyard.reports.figures import Chart, Mark, Panel
from gpuyard.reports.page import render
from gpuyard.reports.svg import with_title
from gpuyard.reports.tables import ReportTable
from gpuyard.scenarios import Scenario
from gpuyard.what_if import compare_tables, compare_verdict, sweep_tables, sweep_verdict
from gpuyard.what_if.axes import POLICY
from gpuyard.what_if.differences import spelled
from gpuyard.what_if.results import Comparison, Point, Sweep

TEAMS_DRAWN, TEAMS_LISTED = 20, 500


def render_comparison(result: Comparison, scenarios: Sequence[Scenario]) -> str:
    ordered, subtitle = (
        worst_hit_first(result.a.teams, result.b.teams),
        compare_tables.subtitle(result),
    )
    return render(
        "compare.html",
        result=result,
        scenarios=scenarios,
        answer=compare_verdict.verdict_on(result),
        tables=compare_tables,
        teams=teams.team_table(ordered, teams.columns_of(ordered), TEAMS_LISTED, subtitle),
        waits=_team_waits(ordered, subtitle),
    )


def render_sweep(result: Sweep, scenario: Scenario) -> tuple[str, str, str]:
    """The contents of `sweep.csv`, `sweep.svg` and `report.html`."""
    points, key, subtitle = result.points, result.key, sweep_tables.subtitle(result)
    values = list(dict.fromkeys(spelled(point.value) for point in points))
    today = spelled(result.today.value)
    ticks = [f"{value} (today)" if value == today else value for value in values]
    joined = key != POLICY and all(value[:1].isdigit() for value in values)
    panels = {measure: _panel(result, measure, values) for measure in result.measures}
    varied = wording.listed([name for name in (key, result.second_key) if name])
    charts = [
        Chart(
            wording.term(measure).label,
            figures.ranges(ticks, key, [panel], joined),
            _sweep_data(result, measure),
            wording.term(measure).meaning,
            f"by {varied}; {subtitle}",
        )
        for measure, panel in panels.items()
    ]
    page = render(
        "sweep.html",
        title=f"{result.scenario}, by {varied}",
        scenario=scenario,
        answer=sweep_verdict.verdict_on(result),
        points=sweep_tables.points_table(result),
        gates=sweep_tables.gates_table(result),
        charts=charts,
    )
    plot = figures.ranges(ticks, key, list(panels.values()), joined)
    return _all_numbers(result).as_csv(), with_title(plot, f"A sweep of {varied}", subtitle), page


def _team_waits(ordered: list[Team], subtitle: str) -> Chart:
    drawn = ordered[:TEAMS_DRAWN]
    series = {side: [team.value("wait_mean", side) for team in drawn] for side in "AB"}
    svg = figures.dots([team.name for team in drawn], series, "time", "mean wait of funded jobs")
    columns = [(key, side) for key, side in teams.columns_of(ordered) if side != "change"]
    headings = [f"{teams.MEASURES[key][0]}, {side}{wording.unit(key)}" for key, side in columns]
    rows = [
        [team.name, team.effect, team.jobs]
        + [wording.in_heading_unit(key, team.value(key, side)) for key, side in columns]
        for team in ordered
    ]
    title = teams.title_for("Mean waits of the teams hit worst", len(drawn), len(ordered))
    data = ReportTable(title, ["Team", "Effect", "Jobs", *headings], rows)
    return Chart(title, svg, data, subtitle=subtitle)


def _panel(result: Sweep, measure: str, values: list[str]) -> Panel:
    points, chosen = result.points, sweep_tables.chosen(result)
    largest = max(point.metrics.get(measure) or 0 for point in (result.today, *points))
    unit, scale = wording.plot_unit(measure, largest)
    others = [key for key in sweep_tables.settings_of(result) if key != "value"]
    series: dict[str, list[Mark | None]] = {}
    for at, point in enumerate(points):
        name = sweep_tables.name_of(result, point, others) if others else _only_series(result)
        marks = series.setdefault(name, [None] * len(values))
        if (value := point.metrics.get(measure)) is not None:
            low, high = point.noise[measure] or (value, value)
            flags = point.is_faulty, at in chosen
            mark = Mark(value * scale, low * scale, high * scale, *flags)
            marks[values.index(spelled(point.value))] = mark
    today = result.today.metrics.get(measure)
    label = wording.term(measure).label + (" (today = 1)" if measure == "cost" else unit)
    unit_seconds = 1 / scale if wording.is_time(measure) else None
    return Panel(label, series, None if today is None else today * scale, unit_seconds)


def _only_series(result: Sweep) -> str:
    return "each policy" if result.key == POLICY else result.points[0].policy


def _sweep_data(result: Sweep, measure: str) -> ReportTable:
    def row(point: Point) -> list[Any]:
        numbers = (point.metrics.get(measure), *(point.noise[measure] or (None, None)))
        return [
            *(spelled(getattr(point, key)) for key in settings),
            *(wording.in_heading_unit(measure, number) for number in numbers),
        ]

    settings, unit = sweep_tables.settings_of(result), wording.unit(measure)
    headings = [*settings.values(), wording.heading(measure), f"Bar from{unit}", f"Bar to{unit}"]
    return ReportTable("", headings, list(map(row, result.points)))


def _all_numbers(result: Sweep) -> ReportTable:
    """For programs, so with the keys of `sweep.json`."""
    points, keys = (
        result.points,
        ["policy", "value", *["second_value"] * bool(result.second_key)],
    )
    measures = list(dict.fromkeys(key for point in points for key in point.metrics))
    rows = [
        [*(getattr(point, key) for key in keys), *map(point.metrics.get, measures), point.verdict]
        for point in points
    ]
    return ReportTable("", [*keys, *measures, "verdict"], rows)

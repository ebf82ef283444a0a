"""The pages of `compare` and `sweep`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuyard.reports import figures, wording
from gpuyard.reports.figures import Figure, csv_uri
from gpuyard.reports.page import render
from gpuyard.reports.sections import MOST_TEAMS
from gpuyard.scenarios import Scenario
from gpuyard.what_if import tables


def render_comparison(result: dict[str, Any], scenarios: Sequence[Scenario]) -> str:
    teams = [row[0] for row in tables.team_rows(result)][:MOST_TEAMS]
    series = {
        side.upper(): [result[side]["teams"].get(team, {}).get("wait_p90") for team in teams]
        for side in "ab"
    }
    values = [
        (side.upper(), team, *(each[key] for key in tables.TEAM_TERMS))
        for side in "ab"
        for team, each in result[side]["teams"].items()
    ]
    waits = Figure(
        figures.dots(teams, series, "time", "from submission to first start"),
        csv_uri(("side", "team", *tables.TEAM_TERMS), values),
    )
    return render("compare.html", result=result, tables=tables, waits=waits, scenarios=scenarios)


def render_sweep(result: dict[str, Any], scenario: Scenario) -> tuple[str, str]:
    """The plot as SVG, and the page."""
    policies = list(dict.fromkeys(point["policy"] for point in result["points"]))
    values = [str(point["value"]) for point in result["points"] if point["policy"] == policies[0]]
    panels = {}
    for key in result["measures"]:
        unit, scale = wording.unit_of(key, [p["metrics"].get(key) for p in result["points"]])
        panels[f"{wording.label(key)}{unit}"] = {
            policy: [
                np.array([run["metrics"].get(key) for run in point["per_seed"]], float) * scale
                for point in result["points"]
                if point["policy"] == policy
            ]
            for policy in policies
        }
    plot = figures.ranges(values, result["key"], panels)
    page = render("sweep.html", result=result, tables=tables, plot=plot, scenario=scenario)
    return plot, page

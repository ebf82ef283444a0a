"""The report's page, and the templates that it shares with the leaderboard's."""

import base64
import re
from collections.abc import Sequence
from typing import Any

import jinja2

from gpuyard.eval.details import Detail
from gpuyard.reports import sections, wording
from gpuyard.reports.timeline import Timeline, fit_timelines
from gpuyard.scenarios import Scenario

PAGE_BYTES = 9_900_000  # small enough to send by mail


def render(template: str, **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gpuyard.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"data_uri": _data_uri, "file_name": _file_name}
    return templates.get_template(template).render(words=wording, **values)


def render_report(
    results: dict[str, Any], scenarios: Sequence[Scenario], details: Sequence[dict[str, Detail]]
) -> str:
    parts = [
        sections.Section(*each)
        for each in zip(scenarios, wording.by_scenario(results), details, strict=True)
    ]
    values = {"results": results, "sections": parts, "limits": sections}
    timelines: list[dict[str, Timeline]] = [{} for _ in parts]
    room = PAGE_BYTES - len(render("report.html", timelines=timelines, **values).encode())
    # Each scenario's best policy gets room first, then each one's second best, and so on.
    order = sorted(
        (rank, at, entry["policy"])
        for at, part in enumerate(parts)
        for rank, entry in enumerate(sorted(part.entries, key=lambda entry: entry["cost"]))
    )
    runs = [(scenarios[at], details[at][policy]) for _, at, policy in order]
    for (_, at, policy), timeline in zip(order, fit_timelines(runs, room), strict=True):
        timelines[at][policy] = timeline
    return render("report.html", timelines=timelines, **values)


def _data_uri(text: str, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(text.encode()).decode()}"


def _file_name(title: str) -> str:
    return "-".join(re.findall(r"\w+", title.lower().replace("'", "")))[:80]

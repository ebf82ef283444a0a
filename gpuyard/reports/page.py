"""The report's page, and the templates that it shares with the leaderboard's."""

import base64
import re
from collections.abc import Sequence
from typing import Any

import jinja2

from gpuyard.eval.details import Detail
from gpuyard.reports import sections, wording
from gpuyard.scenarios import Scenario

PAGE_BYTES, BYTES_PER_SECTION, LEAST_TIMELINE_BYTES = 9_000_000, 600_000, 50_000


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
    room = (PAGE_BYTES - BYTES_PER_SECTION * len(parts)) // sum(map(len, details))
    return render(
        "report.html",
        results=results,
        sections=parts,
        limits=sections,
        timeline_bytes=max(room, LEAST_TIMELINE_BYTES),
    )


def _data_uri(text: str, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(text.encode()).decode()}"


def _file_name(title: str) -> str:
    return "-".join(re.findall(r"\w+", title.lower().replace("'", "")))[:80]

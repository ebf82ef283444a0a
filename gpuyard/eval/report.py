"""`report.html`: one file, with no script and nothing to fetch."""

from typing import Any

import jinja2

from gpuyard.eval import wording


def render_report(results: dict[str, Any]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gpuyard.eval"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(results=results, words=wording)

"""`eval`'s results for a spreadsheet and for a paper."""

from gpuyard.eval.results import Results
from gpuyard.reports import wording
from gpuyard.reports.results import ScenarioResults, by_scenario, overview
from gpuyard.reports.tables import ReportTable

TABLE_FILES = ("results.csv", "results.tex")


def result_files(results: Results) -> dict[str, str]:
    """Their contents: plain numbers in the CSV, and the page's tables in LaTeX."""
    parts = by_scenario(results)
    tables = [overview(parts), *(table for part in parts for table in part.tables())]
    contents = (_numbers(parts).as_csv(), "\n".join(table.as_latex() for table in tables))
    return dict(zip(TABLE_FILES, contents, strict=True))


def _numbers(parts: list[ScenarioResults]) -> ReportTable:
    entries = [entry for part in parts for entry in part.entries]
    keys = list(dict.fromkeys(key for entry in entries for key in entry.metrics))
    headings = [
        *("Scenario", "Policy", "Samples", "Verdict", "Passes gates", "Cost"),
        *("Cost, 95% interval from", "Cost, 95% interval to"),
        *(f"{label}, against fair share" for label in parts[0].parts.values()),
        *map(wording.heading, keys),
    ]
    rows = []
    for entry in entries:
        interval = entry.cost_interval if entry.has_interval else (None, None)
        costs = [entry.cost, *interval, *entry.cost_parts.values()]
        is_reference = entry.policy == parts[0].reference.policy
        rows.append(
            [
                *(entry.scenario, entry.policy, entry.samples),
                "reference" if is_reference else entry.verdict.replace("_", " "),
                "yes" if entry.passes_gates else "no",
                *(wording.in_heading_unit("cost", cost) for cost in costs),
                *(wording.in_heading_unit(key, entry.metrics.get(key)) for key in keys),
            ]
        )
    return ReportTable("Results", headings, rows)

"""`sweep`'s result as a table, and the names of its points."""

from typing import Any

from gpuyard.eval.statistics import MIN_SAMPLES
from gpuyard.reports import verdict, wording
from gpuyard.reports.results import cell_of
from gpuyard.reports.tables import Table
from gpuyard.reports.wording import ratio
from gpuyard.what_if import phrases
from gpuyard.what_if.axes import POLICY
from gpuyard.what_if.differences import spelled

Result = dict[str, Any]
Point = dict[str, Any]


def settings_of(result: Result) -> dict[str, str]:
    """For each thing that varies, its key in a point and its name."""
    names = {"value": result["key"], "second_value": result["second_key"]}
    policies = {point["policy"] for point in (result["today"], *result["points"])}
    if len(policies) > 1 and POLICY not in names.values():
        names["policy"] = POLICY
    return {key: name for key, name in names.items() if name is not None}


def name_of(result: Result, point: Point, keys: list[str] | None = None) -> str:
    """As in "max_min_runtime=2h, policy=slurm", with only `keys` if they are given."""
    names = settings_of(result)
    return ", ".join(f"{names[key]}={spelled(point[key])}" for key in keys or names)


def subtitle(result: Result) -> str:
    return f"{result['scenario']}, {verdict.mean_of(len(result['seeds']), result['sample_kind'])}"


def chosen(result: Result) -> set[int]:
    return {level["chosen"] for level in result["recommended"]} - {None}


def about_noise(result: Result) -> str:
    if (count := len(result["seeds"])) == 1:
        is_log = result["today"]["shaken"] is not None
        return "the range when the log's arrivals are shaken by seconds" if is_log else "unknown"
    spread = f"the middle 80% of the {verdict.samples(count, result['sample_kind'])}"
    return f"for cost the 95% interval, and else {spread}" if count >= MIN_SAMPLES else spread


def points_table(result: Result) -> Table:
    """Today comes first where it is not one of the points."""

    def row(point: Point, is_chosen: bool) -> list[str]:
        said = phrases.VERDICTS[point["verdict"]]
        if point["verdict"] == "fails_gates":
            said = f"fails {wording.plural(len(point['failed_gates']), 'gate')}"
        said = "today" if point["is_today"] else said + ", recommended" * is_chosen
        guessed = [guess["cost"] for guess in point["guesses"]] or [point["cost"]]
        counted = phrases.cost_cell(point)
        spans = [point["noise"]["cost"], *([guessed] if has_guesses else [])]
        return [
            *(spelled(point[key]) for key in settings),
            said,
            counted,
            *(
                _span(span) if counted[0].isdigit() and not point["is_today"] else ""
                for span in spans
            ),
            *(cell_of(key, point["metrics"]) for key in measures),
        ]

    settings, points = settings_of(result), result["points"]
    measures = [key for key in result["measures"] if key != "cost"]
    has_guesses = any(point["guesses"] for point in points)
    rows = [row(point, at in chosen(result)) for at, point in enumerate(points)]
    if not any(point["is_today"] for point in points):
        points, rows = [result["today"], *points], [row(result["today"], False), *rows]
    if len(settings) > 1:  # the first column stays in view, so it names the whole point
        rows = [[", ".join(row[: len(settings)]), *row[len(settings) :]] for row in rows]
    headings = [", ".join(settings.values()), "Against today", "Cost, today = 1", "Its noise"]
    headings += ["Over the guesses"] * has_guesses + [wording.term(key).label for key in measures]
    faulty = [at for at, point in enumerate(points) if is_faulty(point)]
    more: Any = {"text_columns": (0, 1), "subtitle": subtitle(result), "marked": faulty}
    return Table("Each value against today", headings, rows, **more)


def gates_table(result: Result) -> Table | None:
    rows = [
        [
            name_of(result, point),
            wording.term(key).label,
            *(verdict.amount(key, gate[figure]) for figure in ("value", "limit")),
            verdict.gap(key, gate["miss"]),
        ]
        for point in result["points"]
        for key, gate in point["gates"].items()
        if not gate["passed"]
    ]
    headings = ["", "Gate", "Value", "Limit", "Missed by"]
    table = Table("Failed gates", headings, rows, text_columns=(0, 1), subtitle=subtitle(result))
    return table if rows else None


def is_faulty(point: Point) -> bool:
    return any(case["harm"] or case["failed_gates"] for case in phrases.cases(point))


def _span(values: list[float]) -> str:
    return f"{ratio(min(values))} to {ratio(max(values))}"

"""`sweep`'s result as a table, and the names of its points."""

from collections.abc import Sequence

from gpuyard.reports import verdict, wording
from gpuyard.reports.results import cell_of
from gpuyard.reports.tables import ReportTable
from gpuyard.what_if import phrases
from gpuyard.what_if.axes import POLICY
from gpuyard.what_if.differences import spelled
from gpuyard.what_if.results import Point, Sweep


def settings_of(result: Sweep) -> dict[str, str]:
    """For each thing that varies, its field in a point and its name."""
    names = {"value": result.key, "second_value": result.second_key}
    policies = {point.policy for point in (*[result.today] * (not result.today_is), *result.points)}
    if len(policies) > 1 and POLICY not in names.values():
        names["policy"] = POLICY
    return {key: name for key, name in names.items() if name is not None}


def name_of(result: Sweep, point: Point, keys: list[str] | None = None) -> str:
    """As in "max_min_runtime=2h, policy=slurm", with only `keys` if they are given."""
    names = settings_of(result)
    return ", ".join(f"{names[key]}={spelled(getattr(point, key))}" for key in keys or names)


def subtitle(result: Sweep) -> str:
    return f"{result.scenario}, {verdict.mean_of(len(result.seeds), result.sample_kind)}"


def chosen(result: Sweep) -> set[int | None]:
    return {level.chosen for level in result.recommended if level.holds}


def points_table(result: Sweep) -> ReportTable:
    """Today comes first where it is not one of the points."""

    def row(point: Point, is_chosen: bool) -> list[str]:
        said = "today" if point.is_today else phrases.VERDICTS[point.verdict]
        name = ", ".join(spelled(getattr(point, key)) for key in settings_of(result))
        counted = phrases.cost_cell(point)
        spans = [
            point.noise["cost"] or [point.cost],
            *[[c.cost for c in point.cases]] * has_guesses,
        ]
        is_shown = counted[0].isdigit() and not point.is_today
        return [
            result.today_is if point is result.today and result.today_is else name,
            said + ", recommended" * is_chosen,
            counted,
            *(_span(span) * is_shown for span in spans),
            *(cell(point, key) for key in measures),
        ]

    def cell(point: Point, key: str) -> str:
        change = "" if point.is_today else verdict.span(key, point)
        return cell_of(key, point.metrics) + f" ({change})" * bool(change)

    points, measures = result.points, [key for key in result.measures if key != "cost"]
    has_guesses = any(point.guesses for point in points)
    rows = [row(point, at in chosen(result)) for at, point in enumerate(points)]
    if not any(point.is_today for point in points):
        points, rows = [result.today, *points], [row(result.today, False), *rows]
    headings = [
        ", ".join(settings_of(result).values()),
        "Against today",
        "Cost, today = 1",
        "Its noise",
    ]
    headings += ["Over the guesses"] * has_guesses + [wording.term(key).label for key in measures]
    faulty = [at for at, point in enumerate(points) if point.is_faulty]
    note = "A marked value fails a gate or loses jobs. In brackets is the 95% interval of a change."
    return ReportTable(
        "Each value against today", headings, rows, note, (0, 1), subtitle(result), faulty
    )


def gates_table(result: Sweep) -> ReportTable | None:
    rows = [
        [name_of(result, point), phrases.fault(point)] for point in result.points if point.is_faulty
    ]
    return (
        ReportTable("Faults", ["", "Fault"], rows, "", (0, 1), subtitle(result)) if rows else None
    )


def _span(values: Sequence[float]) -> str:
    return f"{wording.ratio(min(values))} to {wording.ratio(max(values))}"

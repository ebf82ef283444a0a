"""A what-if's results in words and rows, for the terminal and the page alike."""

from typing import Any

from gpuyard.reports import wording
from gpuyard.reports.wording import TERMS, count, percent, shown
from gpuyard.scenarios.durations import spoken

Result = dict[str, Any]
TEAM_TERMS = {
    "wait_mean": ("Wait, mean", spoken),
    "wait_p90": ("Wait, p90", spoken),
    "gpu_hours": ("Funded GPU-hours", count),
    "owed_delivered": ("Owed delivered", percent),
    "preemptions": ("Evictions", count),
}
TEAM_HEADINGS = ["Team", *(label for label, _ in TEAM_TERMS.values())]
CASES = {
    "as given": "As the jobs are",
    "all": "If all jobs can resume",
    "half": "If half of the jobs can resume",
    "none": "If no job can resume",
}


def names(result: Result) -> list[str]:
    return [f"{k.upper()}: {result[k]['policy']} on {result[k]['scenario']}" for k in "ab"]


def measure_rows(result: Result) -> list[list[str]]:
    a, b = (result[side]["metrics"] for side in "ab")
    return [
        [TERMS[key].label, shown(key, a[key]), shown(key, b[key]), _change(key, a[key], b[key])]
        for key in wording.terms_for(a, b)
    ]


def team_rows(result: Result) -> list[list[str]]:
    """The largest team first. A cell is A's value, and then B's."""

    def cell(team: str, key: str) -> str:
        values = (result[side]["teams"].get(team, {}).get(key) for side in "ab")
        return " -> ".join("-" if value is None else TEAM_TERMS[key][1](value) for value in values)

    teams = result["b"]["teams"] | result["a"]["teams"]
    ordered = sorted(teams, key=lambda team: -teams[team]["gpu_hours"])
    return [[team, *(cell(team, key) for key in TEAM_TERMS)] for team in ordered]


def verdicts(result: Result) -> list[str]:
    lines = []
    for case, each in result["resuming"].items():
        cost, (low, high) = each["cost"], each["cost_interval"]
        size = f"{abs(cost - 1):.0%}" if cost < 2 else f"{cost:,.1f} times"
        if low <= 1 <= high or abs(cost - 1) < 0.005:
            verdict = "B cannot be told from A in waste, waiting and unmet budgets"
        else:
            way = "less" if cost < 1 else "more" if cost < 2 else "as much"
            verdict = f"B has {size} {way} waste, waiting and unmet budgets than A"
            verdict = verdict.replace("than", "as") if cost >= 2 else verdict
        faults = [f"it is too far behind on {wording.gate_names(each['failed_gates'])}"]
        faults *= bool(each["failed_gates"])
        faults += [f"it stops {each['jobs_lost']:,.0f} more jobs for good"] * (
            each["jobs_lost"] >= 0.5
        )
        joint = ", but " if cost < 1 else ", and "
        lines.append(f"{CASES[case]}: {verdict}{joint * bool(faults)}{' and '.join(faults)}.")
    if "exact" in (result[side]["estimates"] for side in "ab"):
        lines.append(wording.EXACT)
    return lines


def sweep_rows(result: Result) -> tuple[list[str], list[list[str]]]:
    keys = result["measures"]
    rows = [
        [point["policy"], str(point["value"]), *(shown(k, point["metrics"].get(k)) for k in keys)]
        for point in result["points"]
    ]
    return ["Policy", result["key"], *map(wording.label, keys)], rows


def _change(key: str, before: float | None, after: float | None) -> str:
    if before is None or after is None or before == after:
        return ""
    if TERMS[key].show is percent:
        return f"{100 * (after - before):+.1f} points"
    return f"{after / before - 1:+.0%}" if before else "from 0"

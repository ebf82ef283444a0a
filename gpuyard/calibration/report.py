"""A calibration's result in words and tables, for the terminal and for its page."""

from typing import Any

from gpuyard.calibration.misfit import NEGLIGIBLE, SIDES, TOLERANCE, in_gpus, misses
from gpuyard.reports import figures
from gpuyard.reports.page import render
from gpuyard.reports.tables import Table
from gpuyard.reports.verdict import Verdict, rejections
from gpuyard.scenarios.durations import DAY, spoken

Result = dict[str, Any]
WAITS = {"wait_mean": "mean", "wait_p50": "median", "wait_p90": "p90"}
READ = {
    "stoppages": "the times when the cluster stood still",
    "daily": "the times when the cluster stood still, and its peak use on each day with a queue",
}
CONDITIONS = {
    "user": lambda names: f"of user {', '.join(names)}",
    "queue": lambda names: f"in queue {', '.join(names)}",
    "qos": lambda names: f"with QOS {', '.join(names)}",
    "gpus_at_most": lambda gpus: f"with at most {_counted(gpus, 'GPU')}",
    "estimate_at_least": lambda time: f"with a time limit over {spoken(time - 1)}",
}


def verdict(result: Result) -> Verdict:
    held_out, fitted = result["held_out"], result["fitted"]
    waits = f"the {held_out['jobs']:,} held-out jobs' mean and p90 waits"
    headline = (
        f"Trusted: {waits} are reproduced within a factor of {TOLERANCE}."
        if result["trusted"]
        else f"Not trusted: {waits} are not both reproduced within a factor of {TOLERANCE}."
    )
    points = list(result["unexplained"])
    if fitted["size_over_time"] in READ:
        unaided = held_out["simulated_at_constant_size"]
        points.append(
            "The cluster's size over time is an input, not a prediction. It was read from the "
            f"recorded schedule, on the held-out days too: {READ[fitted['size_over_time']]}. At a "
            f"constant size the held-out mean wait is {spoken(unaided['wait_mean'])}, and the "
            f"p90 {spoken(unaided['wait_p90'])}."
        )
    if result["warning"]:
        points.append("Every verdict from these scenarios will carry a warning.")
    warnings = rejections({"the fitted scenario": {"rejected": result["rejected"]}})
    return Verdict(headline, points, warnings)


def fitted_table(result: Result, most_limits: int | None = None) -> Table:
    fitted = result["fitted"]
    limits = [_limit(limit) for limit in fitted["limits"]]
    if most_limits and len(limits) > most_limits + 1:
        limits[most_limits:] = [f"{len(limits) - most_limits} more, which the report lists"]
    others = [guess["policy"] for guess in result["guesses"][1:]]
    size = {"given": "as the scenario gave it", "constant": "constant"}
    rows = [
        ["Policy", fitted["policy"]],
        *(["Also fits", policy] for policy in others),
        ["Delay before a start", spoken(fitted["dispatch_delay"])],
        ["GPUs usually in service", f"{fitted['usual_gpus']:,} of {fitted['cluster_gpus']:,}"],
        ["Size over time", size.get(fitted["size_over_time"], "read from the log (an input)")],
        *(["Limit", limit] for limit in limits),
    ]
    return Table(
        f"Fitted on the jobs before day {result['held_out']['from'] / DAY:.1f}",
        ["What", "Value"],
        rows,
        "These make the simulation behave like the log. They need not be the site's real settings: "
        "a limit on one user may stand for that user's chains of dependencies. A limit does not "
        "grow when a what-if adds hosts.",
        text_columns=(0, 1),
    )


def waits_table(result: Result) -> Table:
    parts = _parts(result)
    return Table(
        "Waits, recorded -> simulated",
        ["Jobs", f"within {TOLERANCE}x", *WAITS.values()],
        [
            [
                name,
                "no" if misses(waits) else "yes",
                *(" -> ".join(spoken(waits[side][key]) for side in SIDES) for key in WAITS),
            ]
            for name, waits in parts.items()
        ],
        "Only the held-out rows are a test, and the first of them decides whether the scenario is "
        f"trusted. A marked row misses the mean or the p90 by more than a factor of {TOLERANCE}.",
        marked=[at for at, waits in enumerate(parts.values()) if misses(waits)],
    )


def render_calibration(result: Result) -> str:
    steps = Table(
        "The search, step by step",
        ["After fitting", "misfit", *WAITS.values()],
        [
            [step["step"], f"{step['misfit']:.2f}", *(spoken(step["simulated"][k]) for k in WAITS)]
            for step in result["steps"]
        ],
        "Simulated waits in the first part. The misfit is a mean of absolute log ratios between "
        "simulated and recorded waits: 0 is perfect, and 0.69 is a factor of 2.",
    )
    return render(
        "calibration.html",
        result=result,
        answer=verdict(result),
        chart=_chart(_parts(result)),
        waits=waits_table(result),
        fitted=fitted_table(result),
        steps=steps,
    )


def _parts(result: Result) -> dict[str, Any]:
    sizes = result["held_out"]["by_size"].items()
    return {"first part (fitted)": result["first_part"], "held out": result["held_out"]} | {
        f"held out, {in_gpus(name)}": waits for name, waits in sizes
    }


def _chart(parts: dict[str, Any]) -> figures.Chart:
    def ratio(waits: dict[str, Any], key: str) -> float:
        recorded, simulated = (max(waits[side][key], NEGLIGIBLE) for side in SIDES)
        return simulated / recorded

    title, keys = "Simulated waits against the recorded ones", ("wait_mean", "wait_p90")
    series = {WAITS[key]: [ratio(waits, key) for waits in parts.values()] for key in keys}
    cells = [(key, side) for key in keys for side in SIDES]
    headings = [f"Wait, {WAITS[key]}, {side} (s)" for key, side in cells]
    rows = [[name, *(round(w[side][key], 1) for key, side in cells)] for name, w in parts.items()]
    svg = figures.dots(list(parts), series, "ratio", "simulated / recorded")
    note = (
        f"1 is a perfect fit, and from {1 / TOLERANCE:g} to {TOLERANCE} counts as reproduced. "
        "A wait of under a minute is drawn as a minute."
    )
    return figures.Chart(title, svg, Table(title, ["Jobs", *headings], rows), note)


def _limit(limit: dict[str, Any]) -> str:
    when = limit.get("when", {})
    most = _counted(
        limit.get("max_jobs") or limit["max_gpus"], "job" if "max_jobs" in limit else "GPU"
    )
    whose = "" if "user" in when else f" for each {limit['per']}" if "per" in limit else " in all"
    jobs = " ".join(CONDITIONS[key](value) for key, value in when.items())
    return f"{most} at once{whose}" + (f", for jobs {jobs}" if jobs else "")


def _counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'s' * (count != 1)}"

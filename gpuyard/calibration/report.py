"""A calibration's result in words and tables, for the terminal and for its page."""

import math

from gpuyard.calibration.findings import exceptions
from gpuyard.calibration.misfit import JUDGED, NEGLIGIBLE, TOLERANCE, in_gpus, misses
from gpuyard.calibration.result import Result, Waits
from gpuyard.reports import figures
from gpuyard.reports.page import render
from gpuyard.reports.tables import ReportTable
from gpuyard.reports.verdict import Verdict, assumptions, rejections
from gpuyard.reports.wording import plural
from gpuyard.scenarios.durations import DAY, spoken
from gpuyard.scenarios.limits import Limit

WAITS = {"wait_mean": "mean", "wait_p50": "median", "wait_p90": "p90"}
LEAST_GAP = 0.05  # between two log ratios, for one to be called closer
READ = {
    "stoppages": "the times when the cluster stood still",
    "daily": "the times when the cluster stood still, and its peak use on each day with a queue",
}
CONDITIONS = {
    "user": lambda names: f"of user {', '.join(names)}",
    "queue": lambda names: f"in queue {', '.join(names)}",
    "qos": lambda names: f"with QOS {', '.join(names)}",
    "gpus_at_most": lambda gpus: f"with at most {plural(gpus, 'GPU')}",
    "estimate_at_least": lambda time: f"with a time limit over {spoken(time - 1)}",
}


def verdict(result: Result) -> Verdict:
    held_out, fitted = result.held_out, result.fitted
    waits = f"the {held_out.jobs:,} held-out jobs' mean and p90 waits"
    within, excepted = f"reproduced within a factor of {TOLERANCE}", exceptions(held_out)
    if not result.trusted:
        headline = f"Not trusted: {waits} are not both {within}."
    elif excepted:
        headline = f"Trusted, except for {excepted}. Over all sizes, {waits} are {within}."
    else:
        headline = f"Trusted: {waits} are {within}."
    points = list(result.unexplained)
    if result.kept != result.steps[-1].step:
        points.append(f"The validation jobs did not bear out the fit after step “{result.kept}”.")
    if _is_closer(held_out.uncalibrated, held_out.simulated, held_out.recorded):
        points.append("The held-out waits are closer uncalibrated: prefer the imported scenarios.")
    if fitted.size_over_time in READ:
        unaided = held_out.simulated_at_constant_size
        points.append(
            "The cluster's size over time is an input, not a prediction. It was read from the "
            f"recorded schedule, on the held-out days too: {READ[fitted.size_over_time]}. At a "
            f"constant size the held-out mean wait is {spoken(unaided.wait_mean)}, and the "
            f"p90 {spoken(unaided.wait_p90)}."
        )
    if result.warning:
        points.append("Every verdict from these scenarios will carry a warning.")
    warnings = rejections({"the fitted scenario": {"rejected": result.rejected}})
    return Verdict(headline, points, warnings, [*assumptions(result.counted_in, result.assumed)])


def fitted_table(result: Result, most_limits: int | None = None) -> ReportTable:
    fitted = result.fitted
    limits = [_limit(limit) for limit in fitted.limits]
    if most_limits and len(limits) > most_limits + 1:
        limits[most_limits:] = [f"{len(limits) - most_limits} more, which the report lists"]
    size = {"given": "as the scenario gave it", "constant": "constant"}
    rows = [
        ["Policy", fitted.policy],
        *(["Also fits", guess.policy] for guess in result.guesses[1:]),
        ["Delay before a start", spoken(fitted.dispatch_delay)],
        ["GPUs usually in service", f"{fitted.usual_gpus:,} of {fitted.cluster_gpus:,}"],
        ["Size over time", size.get(fitted.size_over_time, "read from the log (an input)")],
        *(["Limit", limit] for limit in limits),
    ]
    return ReportTable(
        f"Fitted on the jobs before day {result.held_out.since / DAY:.1f}",
        ["What", "Value"],
        rows,
        "These make the simulation behave like the log. They need not be the site's real settings: "
        "a limit on one user may stand for that user's chains of dependencies. A limit does not "
        "grow when a what-if adds hosts.",
        text_columns=(0, 1),
    )


def waits_table(result: Result) -> ReportTable:
    parts = _parts(result)
    sides = [heading for name in WAITS.values() for heading in (f"{name}, log", f"{name}, ours")]
    return ReportTable(
        "Waits, recorded and simulated",
        ["Jobs", f"within {TOLERANCE}x", *sides],
        [
            [name, "no" if misses(*pair) else "yes"]
            + [spoken(getattr(side, key)) for key in WAITS for side in pair]
            for name, pair in parts.items()
        ],
        "Only the held-out rows are a test, and the first of them decides whether the scenario is "
        f"trusted. A marked row misses the mean or the p90 by more than a factor of {TOLERANCE}. "
        "The rows above them are from before any limits on single users were fitted again.",
        marked=[at for at, pair in enumerate(parts.values()) if misses(*pair)],
    )


def render_calibration(result: Result) -> str:
    steps = ReportTable(
        "The search, step by step",
        ["After fitting", "misfit", "misfit, validation", *WAITS.values()],
        [
            [step.step + " (kept)" * (step.step == result.kept)]
            + [f"{misfit:.2f}" for misfit in (step.misfit, step.validation_misfit)]
            + [spoken(getattr(step.simulated, key)) for key in WAITS]
            for step in result.steps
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


def _is_closer(waits: Waits, other: Waits, recorded: Waits) -> bool:
    def gap(side: Waits, key: str) -> float:
        return abs(math.log(_ratio((recorded, side), key)))

    return all(gap(waits, key) < gap(other, key) - LEAST_GAP for key in JUDGED)


def _ratio(pair: tuple[Waits, Waits], key: str) -> float:
    recorded, simulated = (max(getattr(side, key), NEGLIGIBLE) for side in pair)
    return simulated / recorded


def _parts(result: Result) -> dict[str, tuple[Waits, Waits]]:
    """The recorded and the simulated waits of each row."""
    parts = {"first part": (result.first_part.recorded, result.first_part.simulated)}
    for name, part in (("validation", result.validation), ("held out", result.held_out)):
        parts[name] = part.recorded, part.simulated
        parts[f"{name}, uncalibrated"] = part.recorded, part.uncalibrated
    for name, size in result.held_out.by_size.items():
        parts[f"held out, {in_gpus(name)}"] = size.recorded, size.simulated
    return parts


def _chart(parts: dict[str, tuple[Waits, Waits]]) -> figures.Chart:
    title = "Simulated waits against the recorded ones"
    series = {WAITS[key]: [_ratio(pair, key) for pair in parts.values()] for key in JUDGED}
    rows = [
        [name, *(round(_ratio(pair, key), 3) for key in JUDGED)] for name, pair in parts.items()
    ]
    svg = figures.dots(list(parts), series, "ratio", "simulated / recorded")
    note = (
        f"1 is a perfect fit, and from {1 / TOLERANCE:g} to {TOLERANCE} counts as reproduced. "
        "A wait of under a minute is drawn as a minute."
    )
    return figures.Chart(title, svg, ReportTable(title, ["Jobs", *series], rows), note)


def _limit(limit: Limit) -> str:
    when = limit.when.model_dump(exclude_none=True)
    most = plural(limit.max_jobs or limit.max_gpus or 0, "job" if limit.max_jobs else "GPU")
    whose = "" if limit.when.user else f" for each {limit.per}" if limit.per else " in all"
    jobs = " ".join(CONDITIONS[key](value) for key, value in when.items())
    return f"{most} at once{whose}" + (f", for jobs {jobs}" if jobs else "")

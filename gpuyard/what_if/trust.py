"""How far a what-if can be trusted: whether the side that stands for today matches its log."""

from collections.abc import Mapping

import polars as pl

from gpuyard.eval.plan import Trial
from gpuyard.eval.summaries import recorded_waits, replayed
from gpuyard.metrics import mean_measures
from gpuyard.reports.verdict import NAMES
from gpuyard.reports.wording import hours_and_minutes, listed
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.durations import MINUTE

FACTOR = 2  # a simulated wait within this factor of the recorded one, or a minute of it, matches
UNCHECKED = (
    "Today's side is unchecked: these jobs have no recorded waits, so nothing shows that the "
    "simulation behaves as the cluster does."
)


def warnings_for(trial: Trial, others: list[Scenario]) -> list[str]:
    today, simulated = trial.main.samples.scenario, replayed(trial)
    calibrations = (each.spec.calibration for each in (today, *others))
    caveats = list(dict.fromkeys(each.caveat for each in calibrations if each and each.caveat))
    if misses := _misses(mean_measures(trial.main.outcomes), simulated, "the recorded order"):
        caveats.append(
            f"Resampling changes today's waits: {misses}. `--set workload.resample=false` keeps "
            "that order."
        )
    if today.is_generated or today.spec.calibration:
        return caveats
    if (recorded := recorded_waits(trial)) is None:
        return [*caveats, UNCHECKED]
    if misses := _misses(simulated, recorded, "the log"):
        caveats.append(
            f"Today's side does not reproduce the log: {misses}. What follows may not hold on the "
            "real cluster. `gpuyard calibrate` fits what the log leaves out."
        )
    return caveats


def _misses(
    ours: Mapping[str, float | None], theirs: Mapping[str, float | None], source: str
) -> str:
    """The waits that do not match those of the `source`, in words."""
    pairs = {key: (ours[key] or 0, theirs[key] or 0) for key in ("wait_mean", "wait_p90")}
    return listed(
        [
            f"{NAMES[key]} is {hours_and_minutes(a)} where {source} has {hours_and_minutes(b)}"
            for key, (a, b) in pairs.items()
            if max(a, b) > max(FACTOR * min(a, b), MINUTE + min(a, b))
        ]
    )


def guesses_what_resumes(scenario: Scenario) -> bool:
    """Whether it can stop jobs, and its table does not say which of them could resume."""
    jobs = scenario.workload
    if not (isinstance(jobs, pl.DataFrame) and scenario.spec.stops_jobs):
        return False
    return "resumable" not in jobs.columns or jobs["resumable"].has_nulls()

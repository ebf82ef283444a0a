"""How far a what-if can be trusted: whether the side that stands for today matches its log."""

import polars as pl

from gpuyard.eval.plan import Trial
from gpuyard.eval.summaries import recorded_waits, replayed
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
    if today.is_generated or today.spec.calibration:
        return caveats
    if (recorded := recorded_waits(trial)) is None:
        return [*caveats, UNCHECKED]
    misses = []
    for key in ("wait_mean", "wait_p90"):
        logged, played = recorded[key], simulated[key] or 0
        if max(logged, played) > max(FACTOR * min(logged, played), MINUTE + min(logged, played)):
            misses.append(
                f"{NAMES[key]} is {hours_and_minutes(played)} where the log has "
                f"{hours_and_minutes(logged)}"
            )
    if misses:
        caveats.append(
            f"Today's side does not reproduce the log: {listed(misses)}. What follows may not "
            "hold on the real cluster. `gpuyard calibrate` fits what the log leaves out."
        )
    return caveats


def guesses_what_resumes(scenario: Scenario) -> bool:
    """Whether it can stop jobs, and its table does not say which of them could resume."""
    jobs = scenario.workload
    if not (isinstance(jobs, pl.DataFrame) and scenario.spec.stops_jobs):
        return False
    return "resumable" not in jobs.columns or jobs["resumable"].has_nulls()

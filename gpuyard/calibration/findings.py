"""What a calibration could not explain, in sentences."""

import numpy as np
import polars as pl

from gpuyard.calibration.misfit import TOLERANCE, Summary, by_size, in_gpus, misses, summary
from gpuyard.calibration.schedule import gpus_in_use
from gpuyard.scenarios.durations import spoken

MEASURES = {"wait_mean": "mean wait", "wait_p90": "p90 wait"}
NAMED_USERS = 3


def warning(waits: pl.DataFrame) -> str:
    """For every verdict from the calibrated scenario. Empty if all was reproduced."""
    if missed := _missed(summary(waits)):
        return (
            f"This scenario does not reproduce its log within a factor of {TOLERANCE}: for the "
            f"held-out jobs, {missed}. Something that the scenario lacks decided the real waits."
        )
    if sizes := [name for name, part in by_size(waits).items() if misses(summary(part))]:
        return (
            "This scenario reproduces its log's waits as a whole, but not those of jobs of "
            f"{' or of '.join(map(in_gpus, sizes))}."
        )
    return ""


def unexplained(waits: pl.DataFrame, schedule: pl.DataFrame, gpus: int) -> list[str]:
    """The misses among the held-out `waits`, and then clues to their cause."""
    parts = {"all jobs": waits} | {
        f"jobs of {in_gpus(name)}": part for name, part in by_size(waits).items()
    }
    found = {name: _missed(summary(part)) for name, part in parts.items()}
    lines = [f"Not explained: for {name}, {missed}." for name, missed in found.items() if missed]
    if not lines:
        return []
    held_out = schedule.filter(pl.col("submit") >= waits["submit"].min())
    clues = _whose(waits), _idle_gpus(held_out, schedule, gpus), _overuse(held_out, schedule, gpus)
    return lines + [clue for clue in clues if clue]


def _missed(figures: Summary) -> str:
    return ", and ".join(
        f"the {MEASURES[key]} was {spoken(figures['recorded'][key])} and is simulated as "
        + spoken(figures["simulated"][key])
        for key in misses(figures)
    )


def _whose(waits: pl.DataFrame) -> str | None:
    gap = (pl.col("recorded") - pl.col("simulated")).sum().abs()
    users = waits.drop_nulls("user").group_by("user").agg(gap=gap)
    if len(users) <= NAMED_USERS or not (total := float(users["gap"].sum())):
        return None
    top = users.sort("gap", "user", descending=True).head(NAMED_USERS)
    return (
        f"{float(top['gap'].sum()) / total:.0%} of the difference in time waited falls on "
        f"{NAMED_USERS} of the {len(users):,} users: {', '.join(top['user'])}."
    )


def _idle_gpus(held_out: pl.DataFrame, schedule: pl.DataFrame, gpus: int) -> str | None:
    idle = gpus - gpus_in_use(schedule, held_out["submit"].to_numpy())
    waited = held_out["recorded_wait"].to_numpy()
    share = waited[held_out["gpus"].to_numpy() <= idle].sum() / max(1, waited.sum())
    if share < 0.2:
        return None
    return (
        f"{share:.0%} of the recorded waiting was by jobs that would have fitted on idle GPUs when "
        "they were submitted. Dependencies, holds, reservations and limits cause that, and a log "
        "does not show them."
    )


def _overuse(held_out: pl.DataFrame, schedule: pl.DataFrame, gpus: int) -> str | None:
    first, last = held_out["submit"].to_numpy()[[0, -1]]
    use = gpus_in_use(schedule, np.linspace(first, last, 10_000))
    if (share := np.mean(use > gpus)) < 0.01:
        return None
    return (
        f"For {share:.0%} of the held-out time the log has more GPUs in use than the {gpus:,} in "
        f"service, up to {use.max():,.0f}. The cluster was larger, or jobs shared GPUs."
    )

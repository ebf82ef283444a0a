"""What a calibration could not explain, in sentences."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gpuyard.calibration.misfit import TOLERANCE, by_size, in_gpus, is_reproduced, misses, summary
from gpuyard.calibration.result import HeldOut, Summary
from gpuyard.calibration.schedule import gpus_in_use
from gpuyard.scenarios.durations import spoken

MEASURES = {"wait_mean": "mean wait", "wait_p90": "p90 wait"}
NAMED_USERS = 3


def exceptions(held_out: HeldOut) -> str:
    """The sizes whose waits are missed, as in "jobs of 1 GPU (81% of the held-out jobs)"."""
    missed = {name: part for name, part in held_out.by_size.items() if not is_reproduced(part)}
    if not missed:
        return ""
    share = sum(part.jobs for part in missed.values()) / held_out.jobs
    amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
    return f"jobs of {' or of '.join(map(in_gpus, missed))} ({amount} of the held-out jobs)"


def warning(held_out: HeldOut) -> str:
    """For every verdict from the calibrated scenario. Empty if all was reproduced."""
    if missed := _missed(held_out):
        return (
            f"This scenario does not reproduce its log within a factor of {TOLERANCE}: for the "
            f"held-out jobs, {missed}. Something that the scenario lacks decided the real waits."
        )
    excepted = exceptions(held_out)
    return excepted and f"This scenario reproduces its log's waits, except for {excepted}."


def still_assumed(assumed: Sequence[str], imported: str, fitted: str) -> tuple[str, ...]:
    """The import's assumptions, with its guess at today's policy put right."""
    guess, found = f"Today's policy is {imported},", f"Today's policy is {fitted}, as fitted."
    return tuple(
        found if fitted != imported and each.startswith(guess) else each for each in assumed
    )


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


def _missed(waits: Summary) -> str:
    return ", and ".join(
        f"the {MEASURES[key]} was {spoken(getattr(waits.recorded, key))} and is simulated as "
        + spoken(getattr(waits.simulated, key))
        for key in misses(waits.recorded, waits.simulated)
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

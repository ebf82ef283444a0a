"""A log's three parts: the jobs to fit on, those that choose a fit, and those that test it."""

from typing import NamedTuple

import polars as pl

from gpuyard.errors import InputError
from gpuyard.scenarios.calibration import LEAST_JOBS

VALIDATION = 0.25  # of the jobs that are not held out


class Cuts(NamedTuple):
    """The times from which the validation jobs, and the held-out jobs, arrive."""

    validation: int
    held_out: int


def compared(jobs: pl.DataFrame) -> pl.DataFrame:
    return jobs.filter(pl.col("min_runtime") > 0).drop_nulls("recorded_wait")


def cuts(name: str, jobs: pl.DataFrame, held_out: float) -> Cuts:
    if not 0 < held_out < 1:
        raise InputError(f"held-out: {held_out:g} is not a fraction between 0 and 1")
    submit = compared(jobs)["submit"]
    cut = submit[int((len(submit) - 1) * (1 - held_out)) + 1] if len(submit) > 1 else 0
    before = submit.filter(submit < cut)
    if min(len(before), after := len(submit) - len(before)) < LEAST_JOBS:
        raise InputError(
            f"{name}: too few funded jobs with a recorded wait: {len(before):,} to fit on and "
            f"{after:,} to check on, where each part needs {LEAST_JOBS}"
        )
    if (later := before.filter(before > before[0])).is_empty():
        raise InputError(f"{name}: the jobs to fit on all arrive at once; give a longer log")
    return Cuts(max(later[0], before[int(len(before) * (1 - VALIDATION))]), cut)

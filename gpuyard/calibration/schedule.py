"""The schedule that a log recorded: when each job started and ended on the real cluster."""

import numpy as np
import polars as pl


def recorded_schedule(jobs: pl.DataFrame, until: int | None = None) -> pl.DataFrame:
    """The jobs that have a recorded wait, with their `start` and `end`.

    With `until`, it is what was known at that time: later jobs are left out, and a wait or a run
    that had not ended by then ends there.
    """
    start = pl.col("submit") + pl.col("recorded_wait")
    jobs = jobs.drop_nulls("recorded_wait").with_columns(
        start=start, end=start + pl.col("duration")
    )
    if until is None:
        return jobs
    known = jobs.filter(pl.col("submit") < until).with_columns(
        pl.col("start", "end").clip(None, until)
    )
    return known.with_columns(recorded_wait=pl.col("start") - pl.col("submit"))


def gpus_in_use(schedule: pl.DataFrame, times: np.ndarray) -> np.ndarray:
    """At each time, once the jobs that start or end at it have done so."""
    return _level(schedule["start"], schedule["end"], schedule["gpus"].to_numpy(), times)


def jobs_waiting(schedule: pl.DataFrame, times: np.ndarray) -> np.ndarray:
    return _level(schedule["submit"], schedule["start"], np.ones(len(schedule)), times)


def _level(begins: pl.Series, ends: pl.Series, sizes: np.ndarray, times: np.ndarray) -> np.ndarray:
    edges = np.concatenate([begins.to_numpy(), ends.to_numpy()])
    order = edges.argsort()
    levels = np.append(0, np.concatenate([sizes, -sizes])[order].cumsum().round(6))
    return levels[np.searchsorted(edges[order], times, "right")]

"""What only some generated workloads have: sessions, squatters, memory, labels and dependencies.

Sessions and squatters add arrivals. The others have their own random numbers, so that turning one
on leaves the jobs as they were.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from gpuyard.scenarios.durations import DAY, HOUR
from gpuyard.scenarios.generator.settings import Generate

FUNDED, DEBUG, SPARE, SESSION, SQUAT = range(5)
SESSION_MEAN, SQUAT_MEAN, SQUAT_BUSY = 4 * HOUR, 3 * DAY, 0.05


def with_traits(
    jobs: pl.DataFrame, stream: np.ndarray, settings: Generate, rng: np.random.Generator
) -> pl.DataFrame:
    count, funded = len(jobs), pl.Series(stream == FUNDED)
    labels, memory, people, opting, chains = rng.spawn(5)
    columns: dict[str, Any] = {}
    if settings.funded_patience is not None:
        columns["patience"] = pl.col("patience").fill_null(settings.funded_patience)
    if settings.workloads:
        columns["workload"] = _drawn(settings.workloads, labels, count)
    if settings.gpu_memory_gb:
        stated = _drawn(settings.gpu_memory_gb, memory, count) * jobs["gpus"].clip(upper_bound=1)
        understated = memory.random(count) < settings.understated_memory
        used = memory.uniform(0.5, 1, count) * (1 + understated)
        columns |= {"gpu_memory_gb": stated, "gpu_memory_used_gb": (stated * used).round(1)}
    if settings.opted_out or settings.squatting:
        opted_out = funded & pl.Series(opting.random(count) < settings.opted_out)
        columns["preemptible"] = ~opted_out & pl.Series(stream != SQUAT)
    if settings.dependent:
        jobs = jobs.with_columns(after=pl.when(funded).then("id")).with_columns(
            after=pl.col("after").shift().forward_fill().over("user")
        )
        waits = funded & pl.Series(chains.random(count) < settings.dependent)
        columns["after"] = pl.when(waits).then("after")
    if settings.time_limits:
        columns["time_limit"] = pl.when(funded | pl.Series(stream == SPARE)).then("estimate")
    jobs = jobs.with_columns(**columns)
    return _with_people(jobs, stream, settings, people) if (stream >= SESSION).any() else jobs


def _drawn(odds: Mapping[Any, float], rng: np.random.Generator, count: int) -> pl.Series:
    weights = np.array(list(odds.values()))
    return pl.Series(list(odds)).gather(rng.choice(len(odds), count, p=weights / weights.sum()))


def _with_people(
    jobs: pl.DataFrame, stream: np.ndarray, settings: Generate, rng: np.random.Generator
) -> pl.DataFrame:
    """A session lasts for hours. A squatter keeps a host for days, in case it is wanted."""
    squats, count = stream == SQUAT, len(jobs)
    busy = settings.session_busy * (rng.random(count) >= settings.cpu_only_sessions)
    lengths = np.where(squats, SQUAT_MEAN, SESSION_MEAN) * rng.uniform(0.25, 1.75, count)
    changes: dict[str, Any] = {
        "kind": pl.lit("interactive"),
        "duration": pl.Series(np.ceil(lengths)),
        "min_runtime": pl.lit(max(settings.min_runtimes)),
        "estimate": pl.lit(None),
    }
    theirs = pl.when(pl.Series(stream >= SESSION))
    return jobs.with_columns(
        **{name: theirs.then(value).otherwise(name) for name, value in changes.items()},
        busy=theirs.then(pl.Series(np.where(squats, SQUAT_BUSY, busy))),
    )

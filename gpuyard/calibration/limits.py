"""Limits that a recorded schedule shows to be binding.

A job that waits under a limit does so beside idle GPUs, and starts when another job ends, which
brings the count straight back to the limit. So such starts pile up at a level that few others pass.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from gpuyard.calibration.schedule import gpus_in_use
from gpuyard.scenarios.classification import Condition
from gpuyard.scenarios.durations import MINUTE
from gpuyard.scenarios.limits import Limit

LEAST_DELAY = 5 * MINUTE  # a shorter wait may be the scheduler's own cycle
LEAST_HELD_JOBS = 20
MOST_SHARED_LIMITS, MOST_QUEUES, MOST_USERS = 6, 5, 200
# A level binds if this share of the held jobs' starts reach at least this fraction of it,
PILE, NEAR = 1 / 3, 0.8
MOST_EXCEPTIONS = 0.1  # and at most this share of all starts pass it.
# A limit on one user needs this many held jobs, or this share of all the time that jobs were held.
# With less it explains little, and would choke that user if their work grew.
MANY_HELD_JOBS, LARGE_SHARE = 100, 0.05
KEYS = ("max_jobs", "max_gpus")
# Where among the starts of a user's held jobs their own limit is tried.
PERSONAL_QUANTILES = {"max_jobs": (0.5, 0.75, 0.9), "max_gpus": (0.5, 0.9)}


def shared_limits(schedule: pl.DataFrame, gpus: int) -> list[Limit]:
    """Limits that a site may have set for everyone, those behind the most waiting first."""
    schedule = _with_held(schedule, gpus)
    found: dict[int, Limit] = {}
    for when in _kinds_of_job(schedule):
        jobs = schedule.filter(when.matches())
        for per in ("user", "team", None):
            starts = _starts(jobs, per)
            for key in KEYS:
                level, waited = _binding(starts, key)
                is_the_clusters_size = key == "max_gpus" and per is None and when == Condition()
                if waited and level < gpus and not is_the_clusters_size:
                    # Two limits that the same waits point to are one hypothesis.
                    limit = Limit.model_validate({"when": when, "per": per, key: level})
                    found.setdefault(waited, limit)
    return [found[waited] for waited in sorted(found, reverse=True)[:MOST_SHARED_LIMITS]]


def nearby_limits(limit: Limit) -> list[Limit]:
    """The same limit, a little tighter or looser."""
    key = "max_jobs" if limit.max_jobs else "max_gpus"
    level = getattr(limit, key)
    levels = {math.floor(level * 0.85), math.floor(level * 0.95), math.ceil(level * 1.1)} - {0}
    return [limit.model_copy(update={key: near}) for near in sorted(levels)]


def personal_limits(schedule: pl.DataFrame, gpus: int) -> list[dict[str, Limit]]:
    """Sets of limits to try, each with one for every user whose jobs were often held. They also
    stand for habits, such as chains of dependencies and throttled arrays, so they need no pile."""
    held = _starts(_with_held(schedule, gpus), "user").filter("held")
    count, waited = pl.len().over("user"), pl.col("recorded_wait").sum().over("user")
    matters = waited >= LARGE_SHARE * pl.col("recorded_wait").sum()
    users = held.filter(count >= LEAST_HELD_JOBS, (count >= MANY_HELD_JOBS) | matters)
    longest = sorted(users.partition_by("user"), key=lambda own: -own["recorded_wait"].sum())
    return [
        {
            user: Limit.model_validate({"when": {"user": user}, "per": "user", key: level})
            for own in longest[:MOST_USERS]
            for user, level in [(own["user"][0], _quantile(own[key], q))]
        }
        for key, quantiles in PERSONAL_QUANTILES.items()
        for q in quantiles
    ]


def sparing_larger_jobs(limit: Limit, jobs: pl.DataFrame) -> Limit:
    """A job that is larger than a limit would be rejected, but the log shows that it ran."""
    if limit.max_gpus is None:
        return limit
    if jobs.filter(limit.when.matches(), pl.col("gpus") > limit.max_gpus).is_empty():
        return limit
    when = limit.when.model_copy(update={"gpus_at_most": limit.max_gpus})
    return limit.model_copy(update={"when": when})


def _kinds_of_job(schedule: pl.DataFrame) -> Iterator[Condition]:
    """Sites set limits by queue. Where the log has none, sizes and time limits stand in."""
    kinds: list[dict[str, Any]] = [{"gpus_at_most": 1}]
    for column in ("queue", "qos"):
        kinds += [{column: name} for name in _commonest(schedule[column], MOST_QUEUES)]
    kinds += [{"estimate_at_least": time + 1} for time in _commonest(schedule["estimate"], 2)]
    yield Condition()
    for when in map(Condition.model_validate, kinds):
        if schedule.select(when.matches().mean()).item() < 0.99:
            yield when


def _commonest(column: pl.Series, count: int) -> list[Any]:
    counts = column.drop_nulls().value_counts().sort("count", column.name, descending=True)
    return counts[column.name].head(count).to_list()


def _starts(jobs: pl.DataFrame, per: str | None) -> pl.DataFrame:
    """A row for each job. `max_jobs` and `max_gpus` are what its user or team, or with no `per`
    all of `jobs`, had running once it had started."""
    jobs = jobs.filter(pl.col("end") > pl.col("start")).select(
        "user", "recorded_wait", "start", "end", "gpus", "held", owner=per or pl.lit("")
    )
    jobs = jobs.drop_nulls("owner").with_columns(pl.col("owner").rank("dense"))
    events = pl.concat(
        jobs.with_columns(time=pl.col(edge), change=pl.lit(change))
        for edge, change in (("start", 1), ("end", -1))
    ).sort("owner", "time", "change", maintain_order=True)
    # Each owner's changes add up to 0, so one running sum serves them all.
    levels = events.with_columns(
        max_jobs=pl.col("change").cum_sum(), max_gpus=(pl.col("change") * pl.col("gpus")).cum_sum()
    ).with_columns(pl.col(KEYS).last().over("owner", "time"))
    return levels.filter(pl.col("change") > 0)


def _with_held(schedule: pl.DataFrame, gpus: int) -> pl.DataFrame:
    """A job was `held` if it was still waiting, shortly before its start, on room enough for it."""
    idle = gpus - gpus_in_use(schedule, schedule["start"].to_numpy() - LEAST_DELAY)
    fits = schedule["gpus"] <= pl.Series(idle)
    return schedule.with_columns(held=fits & (schedule["recorded_wait"] > LEAST_DELAY))


def _binding(starts: pl.DataFrame, key: str) -> tuple[int, int]:
    """A level, and the seconds that held jobs waited at it, which are 0 unless it binds."""
    held = starts.filter("held")
    if len(held) < LEAST_HELD_JOBS:
        return 0, 0
    level = _quantile(held[key], 0.9)
    near = held.filter(pl.col(key).is_between(NEAR * level, level))
    is_piled = len(near) >= PILE * len(held)
    is_kept_to = (starts[key] > level).sum() <= MOST_EXCEPTIONS * len(starts)
    return level, int(near["recorded_wait"].sum()) * (is_piled and is_kept_to)


def _quantile(levels: pl.Series, q: float) -> int:
    return max(1, math.ceil(round(np.quantile(levels.to_numpy(), q, method="higher"), 6)))

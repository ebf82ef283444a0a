"""Limits that a recorded schedule hints at.

A job that waits under a limit starts when another job ends, which brings the count straight back
to the limit. So the delayed starts pile up at one level, and that level is worth a trial.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from gpuyard.scenarios.classification import Condition
from gpuyard.scenarios.durations import MINUTE
from gpuyard.scenarios.limits import Limit

IS_DELAYED = pl.col("recorded_wait") > 5 * MINUTE  # a shorter wait may be the scheduler's own cycle
LEAST_DELAYED_JOBS = 20
MOST_SHARED_LIMITS, MOST_QUEUES, MOST_USERS = 6, 5, 200
# A level is worth a trial if this share of the delayed starts reach at least this fraction of it.
PILE, NEAR = 1 / 3, 0.8
MOST_EXCEPTIONS = 0.1  # the share of all starts that may pass a limit which is said to be for all
KEYS = ("max_jobs", "max_gpus")
# Where among a user's delayed starts their own limit is tried.
PERSONAL_QUANTILES = {"max_jobs": (0.5, 0.75, 0.9), "max_gpus": (0.5, 0.9)}


def shared_limits(schedule: pl.DataFrame, gpus: int) -> list[Limit]:
    """Limits that a site may have set for everyone, those near the most waiting first."""
    found: dict[int, Limit] = {}
    for when in _kinds_of_job(schedule):
        jobs = schedule.filter(when.matches())
        for per in ("user", "team", None):
            starts = _starts(jobs, per)
            delayed = starts.filter(IS_DELAYED)
            for key in KEYS if len(delayed) >= LEAST_DELAYED_JOBS else ():
                level = _quantile(delayed[key], 0.9)
                near = delayed.filter(pl.col(key).is_between(NEAR * level, level))
                is_the_clusters_size = key == "max_gpus" and per is None and when == Condition()
                piled = len(near) >= PILE * len(delayed)
                kept_to = (starts[key] > level).sum() <= MOST_EXCEPTIONS * len(starts)
                if level < gpus and piled and kept_to and not is_the_clusters_size:
                    # Two limits that the same waits point to are one hypothesis.
                    limit = Limit.model_validate({"when": when, "per": per, key: level})
                    found.setdefault(int(near["recorded_wait"].sum()), limit)
    return [found[waited] for waited in sorted(found, reverse=True)[:MOST_SHARED_LIMITS]]


def nearby_limits(limit: Limit) -> list[Limit]:
    """The same limit, a little tighter or looser."""
    key = "max_jobs" if limit.max_jobs else "max_gpus"
    level = getattr(limit, key)
    levels = {math.floor(level * 0.85), math.floor(level * 0.95), math.ceil(level * 1.1)} - {0}
    return [limit.model_copy(update={key: near}) for near in sorted(levels)]


def personal_limits(schedule: pl.DataFrame) -> list[dict[str, Limit]]:
    """Sets of limits to try, each with one for every user who often waited. They also stand for
    what users do themselves, such as chains of dependencies and throttled arrays."""
    users = _starts(schedule, "user").filter(IS_DELAYED).partition_by("user")
    users = [own for own in users if len(own) >= LEAST_DELAYED_JOBS]
    users = sorted(users, key=lambda own: -own["recorded_wait"].sum())[:MOST_USERS]
    return [
        {
            own["user"][0]: Limit.model_validate(
                {"when": {"user": own["user"][0]}, "per": "user", key: _quantile(own[key], q)}
            )
            for own in users
        }
        for key, quantiles in PERSONAL_QUANTILES.items()
        for q in quantiles
        if users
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
        "user", "recorded_wait", "start", "end", "gpus", owner=per or pl.lit("")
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


def _quantile(levels: pl.Series, q: float) -> int:
    return max(1, math.ceil(round(np.quantile(levels.to_numpy(), q, method="higher"), 6)))

"""Which of a log's rows are jobs, and those jobs as a scenario's table has them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import polars as pl

from gpuyard.errors import InputError, suggest
from gpuyard.scenarios.durations import DAY, LONGEST
from gpuyard.scenarios.jobs import COLUMNS, LENGTHS, MAX_JOBS
from gpuyard.scenarios.reading.dates import EARLIEST_DATE, strays
from gpuyard.traces.consistency import CLOCK_SKEW
from gpuyard.traces.log import (
    DROPPED,
    NEVER_STARTED,
    NO_GPUS,
    NO_SUBMIT,
    NOTES,
    ROWS,
    STILL_RUNNING,
    Log,
    counted,
)

OTHER_QUEUE, STRAY = "in another queue", "far from the other jobs in time"
FEWEST_FOR_STRAYS, MOST_STRAYS = 20, 0.005


class Selection(NamedTuple):
    jobs: pl.DataFrame  # in order of arrival, from time 0
    left_out: pl.DataFrame  # the log's other rows, as they were
    start_date: str | None  # of time 0


def select_jobs(source: str, log: Log, queues: Sequence[str], trim: bool) -> Selection:
    """With `trim`, the jobs outside the `usual_period` are left out too."""
    _drop_what_is_no_job(source, log, queues)
    if trim:
        first, last = usual_period(log.jobs.filter(pl.col(DROPPED).is_null())["submit"])
        log.drop(STRAY, ~pl.col("submit").is_between(first, last))
    kept = pl.col(DROPPED).is_null()
    jobs, left_out = log.jobs.filter(kept), log.jobs.filter(~kept)
    if not 0 < len(jobs) <= MAX_JOBS:
        dropped = reasons(left_out)
        why = "".join(f"; {reason}: {count:,}" for reason, count in dropped.items())
        why += ". --running keeps a running job, with its time so far" * (STILL_RUNNING in dropped)
        cause = (
            f"past the limit of {MAX_JOBS:,} jobs"
            if len(jobs)
            else "no row is a job that ran on GPUs"
        )
        raise InputError(f"{source}: {cause}{why}")
    zero = log.origin + jobs.select(pl.col("submit").min()).item()
    date = (
        f"{datetime.fromtimestamp(zero, UTC):%Y-%m-%d %H:%M:%S}" if zero > EARLIEST_DATE else None
    )
    if reused := len(jobs) - jobs["id"].n_unique():
        log.assumptions.append(
            f"{counted(reused, 'job')} had an earlier job's id, and got #2, #3 and so on."
        )
    if early := int((jobs["recorded_wait"] < -CLOCK_SKEW).sum()):
        log.warnings.append(
            f"{counted(early, 'job')} started before being submitted, so no wait is recorded; "
            "the clocks may have changed during the log."
        )
    return Selection(_as_job_table(jobs, bool(reused)), left_out, date)


def reasons(left_out: pl.DataFrame) -> dict[str, int]:
    """How many of the file's rows went for each reason."""
    return dict(left_out.group_by(DROPPED, maintain_order=True).agg(pl.col(ROWS).sum()).rows())


def usual_period(submit: pl.Series) -> tuple[float, float]:
    """The times between which jobs arrive, but for strays: the few, if any, that come before or
    after nearly all the others by more than a day and a tenth of the others' span."""
    if len(submit) < FEWEST_FOR_STRAYS:
        return 0, LONGEST
    times, few = submit.sort(), max(2, int(MOST_STRAYS * len(submit)))
    first, last = times[few], times[-few - 1]
    margin = max(DAY, (last - first) / 10)
    return first - margin, last + margin


def _drop_what_is_no_job(source: str, log: Log, queues: Sequence[str]) -> None:
    gpus = pl.col("gpus").cast(pl.Float64)
    if queues:
        # A namespace's pods may be in teams within it.
        queue, namespace = pl.col("queue"), pl.col("queue").str.extract("^[^/]*", 0)
        known = log.jobs.select(pl.concat([queue, namespace]).drop_nulls().unique().sort())["queue"]
        for name in set(queues) - set(known):
            hint = suggest(name, known) if len(known) else "the log has no queues"
            raise InputError(f"{source}: no job is in the queue {name!r}; {hint}")
        elsewhere = ~(queue.is_in(list(queues)) | namespace.is_in(list(queues))).fill_null(False)
        running = pl.col(DROPPED).eq_missing(STILL_RUNNING) & elsewhere
        log.jobs = log.jobs.with_columns(pl.when(~running).then(DROPPED))
    # Such a job began before the log, so the log cannot have seen it wait.
    unseen = (pl.col("submit").fill_null(-1) < 0) | strays(log.jobs["submit"])
    unstarted = pl.col(DROPPED).eq_missing(NEVER_STARTED) & pl.col("id").is_not_null()
    log.jobs = log.jobs.with_columns(pl.when(~(unseen & unstarted)).then(DROPPED))
    log.drop(NO_GPUS, gpus.fill_null(0) <= 0)
    log.drop(NO_SUBMIT, unseen)
    log.drop("no run time", pl.col("duration").fill_null(0) <= 0)
    log.drop("a run time of over ten years", pl.col("duration") > EARLIEST_DATE)
    log.drop("a time past 100 years", pl.col("submit") > LONGEST)
    if queues:
        log.drop(OTHER_QUEUE, elsewhere)


def _as_job_table(jobs: pl.DataFrame, ids_repeat: bool) -> pl.DataFrame:
    gpus, times = pl.col("gpus").cast(pl.Float64), pl.col(LENGTHS).cast(pl.Float64)
    whole = gpus.round(9).ceil()  # seven sevenths may add up to a little more than 1
    again = pl.int_range(pl.len()).over("id") if ids_repeat else pl.lit(0)
    mark = "#"
    while ids_repeat and jobs["id"].str.contains(f"{mark}[0-9]+$").any() and len(mark) < 9:
        mark += "#"  # or the new id could be another job's
    return (
        jobs.with_columns(submit=(pl.col("submit") - pl.col("submit").min()).round())
        .sort("submit", maintain_order=True)
        .with_columns(
            pl.when(times.is_between(0, LONGEST)).then(times.round(6).ceil()),
            id=pl.when(again > 0)
            .then(pl.format("{}{}{}", "id", pl.lit(mark), again + 1))
            .otherwise("id"),
            gpus=pl.when(gpus.round(9) >= 1).then(whole).otherwise(gpus),
            hosts=pl.when(pl.col("hosts").is_between(1, whole)).then("hosts"),
        )
        .select(ROWS, *(pl.col(name).cast(kind) for name, kind in (COLUMNS | NOTES).items()))
        .with_columns(pl.col("estimate", "time_limit").replace(0, None))
    )

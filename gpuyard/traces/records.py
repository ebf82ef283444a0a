"""From a log's records to its jobs. One job may have several records, and one id several jobs.

These functions read a `start` column beside the job table's.
"""

from collections.abc import Sequence

import polars as pl

from gpuyard.scenarios.reading.table_files import LISTED_TWICE
from gpuyard.traces.log import DROPPED, ROWS, UNFINISHED, Log, counted


def drop_repeats(log: Log, identity: Sequence[str]) -> None:
    """Exports that overlap list a run twice, perhaps once as waiting or running. The fullest
    record of it is kept. `identity` are the columns that tell one submission from another."""
    repeated = log.jobs.with_row_index().filter(pl.col("id").is_duplicated())
    if repeated.is_empty():
        return
    finished = ~pl.col(UNFINISHED).fill_null(False)
    fullest_last = repeated.sort(finished, "duration", "index")
    started = pl.col("start").is_not_null() | (pl.col("duration").fill_null(0) > 0)
    older = ~pl.struct(*identity, "start").is_last_distinct()
    repeats = fullest_last.filter(older | (~started & started.any().over(identity)))
    log.drop(LISTED_TWICE, pl.int_range(pl.len()).is_in(repeats["index"].implode()))


def join_runs(log: Log, identity: Sequence[str], continues: pl.Expr) -> None:
    """Make one job of the runs of a job that was requeued or resized.

    Records with the same `identity` are taken in order of their starts, and `continues` says
    whether one is more of the job before it. A job keeps its first run's size and wait, and lasts
    long enough to use the GPU time of all its runs. Time that two records cover counts once.
    """
    kept = pl.col(DROPPED).is_null()
    repeated = kept & pl.struct("id", kept).is_duplicated()
    runs = log.jobs.filter(repeated)
    if runs.is_empty():
        return
    runs = runs.sort(pl.coalesce("start", "submit"), "submit", maintain_order=True)
    runs = runs.with_columns(job=(~continues.fill_null(False)).cum_sum().over(identity))
    job = [*identity, "job"]
    covered = (pl.col("start") + pl.col("duration")).cum_max().shift().over(job)
    again = (covered - pl.col("start")).fill_null(0).clip(0, pl.col("duration"))
    runs = runs.with_columns(used=(pl.col("duration") - again) * pl.col("gpus"))
    jobs = merged(
        runs,
        pl.struct(job),
        duration=pl.col("used").sum() / pl.col("gpus").first(),
        **{UNFINISHED: pl.col(UNFINISHED).last()},
    )
    parts = [log.jobs.filter(~repeated), jobs.drop("job", "used")]
    log.jobs = pl.concat(parts, how="diagonal_relaxed")


def queue_from_eligible(log: Log) -> None:
    """A job arrives at its `eligible` time, since no scheduler could have started it before."""
    blocked = (pl.min_horizontal("eligible", "start") - pl.col("submit")).clip(0)
    blocked = pl.when(pl.col("eligible").is_not_null()).then(blocked).fill_null(0)
    late, lost, waited = (
        log.jobs.filter(pl.col(DROPPED).is_null())
        .select(late=(blocked > 0).sum(), lost=blocked.sum(), waited=pl.col("recorded_wait").sum())
        .row(0)
    )
    log.jobs = log.jobs.with_columns(
        submit=pl.col("submit") + blocked, recorded_wait=pl.col("recorded_wait") - blocked
    )
    if late:
        share = f"; that leaves out {lost / waited:.0%} of the time before starts" if waited else ""
        log.assumptions.append(
            f"{counted(late, 'job')} had a hold, a dependency or a begin time. Such a job arrives "
            f"when it became eligible, and its recorded wait counts from then{share}."
        )


def merged(jobs: pl.DataFrame, key: pl.Expr, **columns: pl.Expr) -> pl.DataFrame:
    """Rows with the same `key` as one job, which but for `columns` is the first. Null keys stay."""
    jobs = jobs.with_row_index("#order").with_columns(key.alias("#key"))
    alone = pl.col("#key").is_null() | pl.col("#key").is_unique()
    together = (
        jobs.filter(~alone)
        .group_by("#key")
        .agg(pl.exclude(ROWS, *columns).first(), pl.col(ROWS).sum(), **columns)
    )
    both = pl.concat([jobs.filter(alone), together], how="diagonal_relaxed")
    return both.sort("#order").drop("#order", "#key")

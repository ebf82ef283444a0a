"""A job log after reading: a row for each of the file's, whether or not it will be kept."""

from dataclasses import dataclass, field

import polars as pl

from gpuyard.scenarios.jobs import COLUMNS

DROPPED, ROWS = "#dropped", "#rows"
NEVER_STARTED, STILL_RUNNING, NO_GPUS = "never started", "still running", "no GPUs"


@dataclass
class Log:
    """`jobs` has columns of the job table, with times in seconds from any origin.

    It may also have DROPPED, the reason where a reader drops a row, and ROWS, where one job
    stands for another number of the file's rows than one.
    """

    jobs: pl.DataFrame
    credit: str
    gpus: int | None = None  # the size of the cluster, where the log states it
    gpus_per_host: int | None = None
    assumptions: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        absent = {name: kind for name, kind in COLUMNS.items() if name not in self.jobs}
        absent |= {DROPPED: pl.String} if DROPPED not in self.jobs else {}
        self.jobs = self.jobs.with_columns(
            *(pl.lit(None, kind).alias(name) for name, kind in absent.items()),
            *[pl.lit(1).alias(ROWS)] * (ROWS not in self.jobs),
        )

    def drop(self, reason: str, where: pl.Expr) -> None:
        """A row keeps the first reason that it is given."""
        because = pl.when(where).then(pl.lit(reason))
        self.jobs = self.jobs.with_columns(pl.col(DROPPED).fill_null(because))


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

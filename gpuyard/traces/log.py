"""A job log after reading: a row for each of the file's, whether or not it will be kept."""

from dataclasses import dataclass, field

import polars as pl

from gpuyard.scenarios.jobs import COLUMNS

# What a reader may say of a row beside the job table's columns.
DROPPED = "#dropped"  # why it is left out
ROWS = "#rows"  # how many of the file's rows it stands for
UNFINISHED = "#unfinished"  # whether it was still running when the log was made
SLICE = "#slice"  # for part of a GPU, the MIG profile or `shared`
NOTES = {DROPPED: pl.String, UNFINISHED: pl.Boolean, SLICE: pl.String}
NEVER_STARTED, STILL_RUNNING, NO_GPUS = "never started", "still running", "no GPUs"
NO_SUBMIT, NO_END, UNREAD = "no submit time", "no end time", "GPUs that cannot be counted: "


@dataclass
class Log:
    """`jobs` has the job table's columns and those above, with times in seconds from `origin`."""

    jobs: pl.DataFrame
    credit: str = "a table of jobs"
    gpus: int | None = None  # the size of the cluster, where the log states it
    gpus_per_host: int | None = None
    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    counted_in: str = "GPU"  # what stands as one GPU
    origin: int = 0  # the Unix time of time 0, where the log states it

    def __post_init__(self) -> None:
        absent = {name: kind for name, kind in (COLUMNS | NOTES).items() if name not in self.jobs}
        self.jobs = self.jobs.with_columns(
            *(pl.lit(None, kind).alias(name) for name, kind in absent.items()),
            *[pl.lit(1, pl.Int64).alias(ROWS)] * (ROWS not in self.jobs),
        )

    def drop(self, reason: str, where: pl.Expr) -> None:
        """A row keeps the first reason that it is given."""
        because = pl.when(where).then(pl.lit(reason))
        self.jobs = self.jobs.with_columns(pl.col(DROPPED).fill_null(because))

    def count_dropped(self, reason: str, rows: int) -> None:
        """Account for rows of the file that never became rows of `jobs`."""
        if rows:
            row = pl.DataFrame({DROPPED: reason, ROWS: rows})
            self.jobs = pl.concat([self.jobs, row], how="diagonal_relaxed")


def counted(number: float, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"

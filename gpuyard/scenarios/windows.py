"""A log split by time into three parts, and each part cut into windows that do not overlap."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from gpuyard.scenarios.documents import Model, PlacedError
from gpuyard.scenarios.durations import DAY, WEEK, Duration, Span
from gpuyard.scenarios.seeds import DIVISOR_SEEDS, PARTS, SEEDS_IN_A_SET, part_of

Weight = Annotated[float, Field(ge=0, le=1e9)]
Scale = Annotated[float, Field(ge=0.001, le=1000)]


@dataclass(frozen=True)
class Window:
    """The time from `start` to just before `end` on the log's clock, and the `rows` of the jobs
    that were submitted in it. `start_date` is the date of the log's time 0, where it has one."""

    part: str
    start: int
    end: int
    rows: range
    start_date: datetime | None = None

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def dates(self) -> tuple[str, str]:
        return self._date(self.start), self._date(self.end)

    def __str__(self) -> str:
        return " to ".join(self.dates)

    def _date(self, seconds: int) -> str:
        if self.start_date is None:
            return f"day {round(seconds / DAY, 2):g}"
        return f"{self.start_date + timedelta(seconds=seconds):%Y-%m-%d %H:%M}"


class Split(Model):
    """Weights of three consecutive parts of the jobs, earliest first."""

    train: Weight = 60
    validation: Weight = 20
    test: Weight = 20

    def rows(self, part: str, count: int) -> range:
        weights = np.array([0, self.train, self.validation, self.test]).cumsum()
        edges = (weights / weights[-1] * count).round().astype(int).tolist()
        return range(*edges[PARTS.index(part) :][:2])

    def period(self, part: str, submit: np.ndarray) -> tuple[int, int]:
        """From the part's first submission until the next part's."""
        rows = self.rows(part, len(submit))
        start, end = np.append(submit, submit[-1] + 1)[[rows.start, rows.stop]].tolist()
        return start, end

    def training_part(self, jobs: pl.DataFrame) -> pl.DataFrame:
        return known_in(jobs, *self.period("train", jobs["submit"].to_numpy()))


class Periods(Model):
    """Each part's start and end on the log's clock. Days in no part are never measured."""

    train: tuple[Duration, Duration]
    validation: tuple[Duration, Duration]
    test: tuple[Duration, Duration]

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        times = [(time, part) for part in PARTS for time in getattr(self, part)]
        for (earlier, _), (later, part) in itertools.pairwise(times):
            if later < earlier:
                cause = "the times must be in order: train's start and end, validation's, test's"
                raise PlacedError((part,), cause)
        return self


class Windows(Model):
    """A window is a `length` of time, a number of `jobs`, or with neither its whole part."""

    split: Split = Split()
    periods: Periods | None = None
    length: Span | None = None
    jobs: int | None = Field(default=None, ge=1)
    lead_in: Duration = WEEK
    training_load_scale: tuple[Scale, Scale] = (1, 1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.length and self.jobs:
            raise ValueError("give `length` or `jobs`, not both")
        if self.periods and self.split != Split():
            raise ValueError("give `split` or `periods`, not both")
        if self.jobs and self.lead_in not in (0, WEEK):
            raise PlacedError(("lead_in",), "a window of `jobs` starts on an empty cluster")
        if not any(self.split.model_dump().values()):
            raise ValueError("the parts of the split are all 0")
        return self

    def period(self, part: str, submit: np.ndarray) -> tuple[int, int]:
        """The part's start and end. It never reaches past the log's last submission."""
        if self.periods is None:
            return self.split.period(part, submit)
        start, end = (min(time, int(submit[-1]) + 1) for time in getattr(self.periods, part))
        return start, end

    def of_part(self, part: str, submit: np.ndarray) -> list[Window]:
        """Windows end to end from the part's start. What is left over is in none, unless it is the
        whole part. A window in which no job is submitted has nothing to measure, and is skipped."""
        if self.jobs:
            rows = self._rows(part, submit)
            firsts = range(rows.start, rows.stop - self.jobs + 1, self.jobs) or rows[:1]
            return [self._of_jobs(part, submit, rows, first) for first in firsts]
        return [
            Window(part, start, end, range(*np.searchsorted(submit, [start, end]).tolist()))
            for start, end in self._stretches(part, submit)
        ]

    def choose(self, seed: int, windows: Sequence[Window], submit: np.ndarray) -> Window:
        """The seed's window, given those of its part."""
        part = part_of(seed)
        if self.jobs and part == "train":  # as RLScheduler trains: from any job at all
            rows, rng = self._rows(part, submit), np.random.default_rng([seed, 5])
            first = rows.start + int(rng.integers(max(0, len(rows) - self.jobs) + 1))
            return self._of_jobs(part, submit, rows, first)
        if seed in DIVISOR_SEEDS:  # spread out, since a log's first days are seldom typical
            middle = (DIVISOR_SEEDS.index(seed) + 0.5) / len(DIVISOR_SEEDS)
            return windows[int(middle * len(windows))]
        return windows[seed % SEEDS_IN_A_SET % len(windows)]

    def load_scale(self, seed: int) -> float:
        low, high = self.training_load_scale if part_of(seed) == "train" else (1, 1)
        return low + (high - low) * np.random.default_rng([seed, 8]).random()

    def _stretches(self, part: str, submit: np.ndarray) -> Iterator[tuple[int, int]]:
        start, end = self.period(part, submit)
        if length := min(self.length or end - start, end - start):
            numbers = np.unique((submit[(submit >= start) & (submit < end)] - start) // length)
            for number in numbers[numbers < (end - start) // length].tolist():
                yield start + number * length, start + (number + 1) * length

    def _rows(self, part: str, submit: np.ndarray) -> range:
        if self.periods is None:
            return self.split.rows(part, len(submit))
        return range(*np.searchsorted(submit, self.period(part, submit)).tolist())

    def _of_jobs(self, part: str, submit: np.ndarray, within: range, first: int) -> Window:
        rows = range(first, within.stop)[: self.jobs]
        return Window(part, int(submit[rows[0]]), int(submit[rows[-1]]) + 1, rows)


class Unsplit(Windows):
    """For a log that is resampled and not split: every part is all of it."""

    def period(self, part: str, submit: np.ndarray) -> tuple[int, int]:
        return int(submit[0]), int(submit[-1]) + 1


def known_in(jobs: pl.DataFrame, start: int, end: int) -> pl.DataFrame:
    """The jobs submitted in a period, each with no more work than it could do before the end."""
    submit = pl.col("submit")
    return jobs.filter(submit >= start, submit < end).with_columns(
        duration=pl.min_horizontal("duration", end - submit)
    )

"""The jobs that arrive in a redrawn future: copies of whole days of other jobs.

For a generated scenario, the days are from one long draw on a seed that no run uses. For a job
table, they are the run's own days so far.
"""

import copy
import dataclasses
import weakref
from typing import NamedTuple

import numpy as np
import polars as pl

from gpuyard.scenarios import Scenario
from gpuyard.scenarios.durations import DAY, WEEK
from gpuyard.scenarios.generator.arrivals import Generator
from gpuyard.scenarios.jobs import MAX_JOBS

RESERVED_SEEDS = 2**62  # and up
STOCK_JOBS, STOCK_WEEKS = 120_000, (3, 52)
RECENT_DAYS, DAYS_TO_SHOW_A_WEEKLY_PATTERN = 56, 28
STAYING = 0.75  # the chance that a copied day is followed by the next one, which keeps bursts

_stocks: weakref.WeakKeyDictionary[Scenario, pl.DataFrame] = weakref.WeakKeyDictionary()


class Days(NamedTuple):
    """Jobs to copy: their `rows` in a table, their times, and the days to choose from by kind."""

    rows: np.ndarray
    submit: np.ndarray
    by_kind: dict[int, list[int]]
    kind_of_weekday: tuple[int, ...]

    def kind(self, day: int) -> int:
        return self.kind_of_weekday[day % 7]


def stock_of(scenario: Scenario) -> pl.DataFrame:
    """Whole weeks of a generated scenario's jobs, with ids that no run has."""
    if scenario not in _stocks:
        generator = copy.copy(scenario.workload)
        assert isinstance(generator, Generator)
        weeks = STOCK_JOBS / generator.expected_jobs() * generator.horizon / WEEK
        generator.horizon = WEEK * int(np.clip(weeks, *STOCK_WEEKS))
        spec = scenario.spec.model_copy(update={"horizon": generator.horizon, "services": ()})
        jobs = dataclasses.replace(scenario, spec=spec, workload=generator).jobs(RESERVED_SEEDS)
        _stocks[scenario] = jobs.with_columns(pl.col("id", "after").str.replace("^", "~"))
    return _stocks[scenario]


def days_of_stock(rows: np.ndarray, submit: np.ndarray) -> Days:
    """The generator tells only weekdays from weekends."""
    return _days(rows, submit, range(7 * (int(submit[-1]) // WEEK + 1)), (0, 0, 0, 0, 0, 1, 1))


def days_so_far(rows: np.ndarray, submit: np.ndarray, now: int) -> Days:
    """Until one day is over, what there is of it stands for a whole one."""
    first = int(submit[0]) // DAY if len(submit) else 0
    days = range(first, max(now // DAY, first + 1))[-RECENT_DAYS:]
    weekly = len(days) >= DAYS_TO_SHOW_A_WEEKLY_PATTERN
    return _days(rows, submit, days, tuple(range(7)) if weekly else (0,) * 7)


def _days(rows: np.ndarray, submit: np.ndarray, days: range, kinds: tuple[int, ...]) -> Days:
    by_kind = {kind: [day for day in days if kinds[day % 7] == kind] for kind in set(kinds)}
    return Days(rows, submit, by_kind, kinds)


def copy_days(
    source: Days, now: int, end: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that arrive after `now` and before `end`, and the seconds to add to their times."""
    days, copied = range(now // DAY, -(-end // DAY)), [-2]
    for day, (stay, pick) in zip(days, rng.random((len(days), 2)).tolist(), strict=True):
        like = source.by_kind[source.kind(day)]
        following = copied[-1] + 1
        stays = stay < STAYING and like[0] <= following <= like[-1]
        stays = stays and source.kind(following) == source.kind(day)
        copied.append(following if stays else like[int(pick * len(like))])
    midnights = DAY * np.arange(days.start, days.stop + 1)
    shifts = midnights[:-1] - DAY * np.array(copied[1:], np.int64)
    edges = np.minimum(np.maximum(midnights, now + 1), end)
    first, last = source.submit.searchsorted([edges[:-1] - shifts, edges[1:] - shifts]).tolist()
    parts = [source.rows[a:b] for a, b in zip(first, last, strict=True)]
    counts = np.array([len(part) for part in parts], np.int64)
    kept = int(counts.cumsum().searchsorted(MAX_JOBS, "right"))
    return np.concatenate([source.rows[:0], *parts[:kept]]), shifts[:kept].repeat(counts[:kept])

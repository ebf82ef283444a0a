"""New arrangements of one part of a log, after Zakay and Feitelson (2014).

The part is played in laps. In each, every job comes once, at its own time of day. A user's jobs, or
else a team's, are cut into stretches of a week, which are shuffled. So the load, the jobs, the
bursts and the daily cycle are the log's, and what changes is whose busy days meet whose.
"""

import functools
import math
import zlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from gpuyard.scenarios.capacity import CapacityPeriod
from gpuyard.scenarios.durations import DAY, HOUR
from gpuyard.scenarios.jobs import MOMENTS, with_all_columns
from gpuyard.scenarios.windows import Window

LEAST_DAYS = 2
STRETCH_DAYS = 7
BY_WEEKS_FROM_DAYS = 28  # a shorter part has too few weeks, so its stretches move by days
MEASURED_DAYS = 21  # at least, in whole laps
HISTORY_DAYS = 28  # before the lead-in, from which jobs may still be running
SESSION_GAP = HOUR  # jobs that follow each other more closely stay together, for up to a day
OUTAGE = 0.25  # a day that lacks more of the cluster keeps its jobs, since users worked round it


def lap_of(part: str, period: tuple[int, int], submit: np.ndarray) -> Window | None:
    """The whole days, or weeks, of a part. None if it has too few, or no job."""
    start, end = period
    days = math.ceil((end - start) / DAY - 0.25)  # a log seldom has jobs up to its last hour
    days -= days % STRETCH_DAYS * (days >= BY_WEEKS_FROM_DAYS)
    rows = range(*np.searchsorted(submit, [start, min(end, start + days * DAY)]).tolist())
    return Window(part, start, start + days * DAY, rows) if days >= LEAST_DAYS and rows else None


def measured_time(lap: Window) -> int:
    return math.ceil(MEASURED_DAYS * DAY / lap.length) * lap.length


def laps_for(lap: Window, lead_in: float) -> range:
    """Those that a run needs. Lap 0 is the first that is measured."""
    first = -math.ceil((lead_in + HISTORY_DAYS * DAY) / lap.length)
    return range(first, measured_time(lap) // lap.length)


def rearranged(
    log: pl.DataFrame,
    lap: Window,
    lead_in: float,
    seed: int,
    capacity: Sequence[CapacityPeriod] = (),
) -> pl.DataFrame:
    """The jobs of the laps, on the log's clock. An id ends in how far its job moved, as in `7+14d`.

    A job depends only on those that moved as far, so that it still comes after them.
    """
    jobs = with_all_columns(log[lap.rows.start : lap.rows.stop])
    days, submit = lap.length // DAY, jobs["submit"].to_numpy()
    names = jobs.select(pl.coalesce("user", "team", pl.lit(""))).to_series()
    # A day begins at the hour in which the fewest jobs come.
    hours = np.bincount((submit - lap.start) % DAY // HOUR, minlength=24)
    dawn = lap.start + HOUR * int(hours.argmin())
    owners, day = names.rank("dense").to_numpy() - 1, _days(submit, names, dawn)
    # The jobs before the part's first quiet hour belong to the lap before, so one more is drawn.
    laps = np.arange(laps_for(lap, lead_in).stop, laps_for(lap, lead_in).start - 1, -1)
    shuffled = np.array(
        [_shuffled_days(name, days, len(laps), seed) for name in names.unique().sort()]
    )
    shuffled = _sparing(shuffled, _lost(capacity, dawn, days) > OUTAGE)
    moves = laps[:, None] * days + shuffled[owners, :, day % days].T - day
    arrives = submit + moves * DAY
    may_run = (submit + jobs["duration"].to_numpy() + moves * DAY > lap.start - lead_in - DAY) & (
        arrives < lap.start + measured_time(lap)
    )
    numbers, rows = may_run.nonzero()
    order = np.argsort(arrives[numbers, rows], kind="stable")
    moved = pl.Series(moves[numbers, rows][order])
    suffix = pl.format("{}{}d", pl.when(moved >= 0).then(pl.lit("+")).otherwise(pl.lit("")), moved)
    return jobs[rows[order]].with_columns(
        pl.col(MOMENTS) + moved * DAY,
        id=pl.col("id") + suffix,
        after=pl.col("after").str.split("|").list.join(suffix + "|") + suffix,
        recorded_wait=pl.lit(None, pl.Int64),
    )


def _lost(capacity: Sequence[CapacityPeriod], dawn: int, days: int) -> np.ndarray:
    """The share of the cluster's time that is missing on each day, of the pool that lacks most."""
    edges = dawn + DAY * np.arange(days + 1)
    lost: dict[str | None, np.ndarray] = defaultdict(lambda: np.zeros(days))
    for each in capacity:
        lost[each.pool] += np.diff(edges.clip(each.at, each.until)) * (1 - each.fraction) / DAY
    return functools.reduce(np.maximum, lost.values(), np.zeros(days))


def _sparing(shuffled: np.ndarray, stays: np.ndarray) -> np.ndarray:
    """The same shuffles, with some days left in place. A day that would land on one of them goes
    where that one would have gone."""
    moved = shuffled
    while (in_the_way := stays[moved] & ~stays).any():
        moved = np.where(in_the_way, np.take_along_axis(shuffled, moved, axis=-1), moved)
    return np.where(stays, np.arange(len(stays)), moved)


def _days(submit: np.ndarray, owners: pl.Series, dawn: int) -> np.ndarray:
    """For each job, the day on which its session began."""
    time = pl.col("time")
    began = (
        pl.when(time.diff().fill_null(DAY) >= SESSION_GAP).then(time).forward_fill().over("owner")
    )
    day = (pl.when(time - began < DAY).then(began).otherwise(time) - dawn) // DAY
    return pl.DataFrame({"time": submit, "owner": owners}).select(day).to_series().to_numpy()


def _shuffled_days(owner: str, days: int, laps: int, seed: int) -> np.ndarray:
    """For each lap, the day to which each day of the part moves. The draws go by the owner's name,
    so two tables that share an owner arrange its jobs alike."""
    rng = np.random.default_rng([seed, 12, zlib.crc32(owner.encode())])
    uniforms = rng.random((laps, 1 + math.ceil(days / STRETCH_DAYS)))
    step = STRETCH_DAYS if days >= BY_WEEKS_FROM_DAYS else 1
    turned = (np.arange(days) + step * (uniforms[:, :1] * (days // step)).astype(int)) % days
    places = uniforms[:, 1:].argsort(axis=1)
    keys = np.take_along_axis(places, turned // STRETCH_DAYS, axis=1) * days + turned
    return keys.argsort(axis=1).argsort(axis=1)

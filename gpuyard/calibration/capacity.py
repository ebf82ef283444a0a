"""The cluster's size over time, as far as a recorded schedule shows it."""

import itertools
import math
from typing import Literal

import numpy as np
import polars as pl

from gpuyard.calibration.schedule import gpus_in_use, jobs_waiting
from gpuyard.scenarios.capacity import CapacityPeriod
from gpuyard.scenarios.durations import DAY, HOUR
from gpuyard.scenarios.spec import Spec

# How much is read from the schedule. `daily` includes the stoppages, and nothing is finer than it:
# a size that followed the recorded use hour by hour would copy the waits, and not explain them.
Reading = Literal["constant", "stoppages", "daily"]
READINGS: tuple[Reading, ...] = ("constant", "stoppages", "daily")
SHORTEST_STOPPAGE, MOST_USE_IN_A_STOPPAGE = 2 * HOUR, 0.25


def usual_sizes(schedule: pl.DataFrame, spec: Spec, largest_job: float) -> list[int]:
    """Smaller sizes to try: those that the recorded use seldom passed, in whole hosts.

    Several pools come from a list of nodes, so their size is known.
    """
    if len(spec.cluster) > 1:
        return []
    step = spec.cluster[0].gpus_per_host if spec.cluster[0].hosts > 1 else 1
    use = gpus_in_use(schedule, schedule["start"].to_numpy())
    seen = np.maximum(np.quantile(use, [0.999, 0.99, 0.95]), largest_job)
    sizes = {math.ceil(gpus / step) * step for gpus in seen}
    return sorted((size for size in sizes if size < spec.gpus), reverse=True)


def capacity_periods(
    schedule: pl.DataFrame, gpus: int, usual: int, reading: Reading, until: int
) -> tuple[CapacityPeriod, ...]:
    """A scenario's `capacity` up to `until`, for a cluster of `gpus` with `usual` in service."""
    daily = np.full(math.ceil(until / DAY), float(usual))
    if reading == "daily":
        daily = np.minimum(daily, _daily_sizes(schedule, len(daily)))
    stops = np.empty(0, int) if reading == "constant" else _stoppages(schedule, usual).ravel()
    edges = np.unique(np.concatenate([np.arange(0, until, DAY), stops[stops < until], [until]]))
    stopped = np.searchsorted(stops, edges[:-1], "right") % 2 == 1
    sizes = np.where(stopped, 0, daily[edges[:-1] // DAY])
    changes = [0, *(np.flatnonzero(np.diff(sizes)) + 1), len(sizes)]
    return tuple(
        CapacityPeriod(at=edges[a], until=edges[b], fraction=round(float(sizes[a]) / gpus, 7))
        for a, b in itertools.pairwise(changes)
        if sizes[a] < gpus
    )


def _daily_sizes(schedule: pl.DataFrame, days: int) -> np.ndarray:
    """Each day's peak use. That is the size only if jobs waited for most of the day."""
    times = np.append(np.arange(days) * DAY, schedule["start"].to_numpy())
    times = times[times < days * DAY]
    peaks = np.zeros(days)
    np.maximum.at(peaks, times // DAY, np.ceil(gpus_in_use(schedule, times)))
    hours_with_a_queue = (jobs_waiting(schedule, np.arange(24 * days) * HOUR) > 0).reshape(days, 24)
    return np.where(hours_with_a_queue.mean(axis=1) > 0.5, peaks, np.inf)


def _stoppages(schedule: pl.DataFrame, gpus: int) -> np.ndarray:
    """The (from, until) of each time in which no job started, though several were waiting and the
    cluster had emptied: a maintenance, or a fault."""
    jobs = schedule.sort("start", maintain_order=True)
    until = jobs["start"].to_numpy()
    first_waiting = jobs["submit"].cum_min(reverse=True).to_numpy()
    since = np.maximum(np.append(0, until[:-1] + 1), first_waiting)
    # Looking an hour back tells a stoppage from a scheduler that makes room for a large job.
    use = gpus_in_use(jobs, until - HOUR)
    stopped = (
        (until - since >= SHORTEST_STOPPAGE)
        & (jobs_waiting(jobs, until - HOUR) >= 2)
        & (use <= MOST_USE_IN_A_STOPPAGE * gpus)
        & (use + jobs["gpus"].to_numpy() <= gpus)
    )
    return np.column_stack([since, until])[stopped]

"""Warnings for when an imported log would give a false picture of its cluster."""

import math
from collections.abc import Iterator

import polars as pl

from gpuyard.scenarios.durations import DAY, HOUR, MINUTE, spoken
from gpuyard.traces import clusters
from gpuyard.traces.clusters import Pools
from gpuyard.traces.consistency import overran
from gpuyard.traces.defaults import GPU_HOURS
from gpuyard.traces.log import (
    DROPPED,
    NEVER_STARTED,
    NO_END,
    NO_SUBMIT,
    STILL_RUNNING,
    UNFINISHED,
    UNREAD,
    counted,
)
from gpuyard.traces.selection import FEWEST_FOR_STRAYS, Selection, reasons, usual_period

NOTABLE = 0.05  # of the GPU-hours, or of the jobs
QUIET_LOAD, DOMINANT_JOB, LONG_GAP = 0.3, 0.25, 0.2


def offered_load(jobs: pl.DataFrame, gpus: int) -> float | None:
    """The GPU time asked for, over that from the first submission to the last."""
    gpu_hours, hours = jobs.select(GPU_HOURS, pl.col("submit").max() / HOUR).row(0)
    return gpu_hours / (gpus * hours) if hours else None


def distortions(selection: Selection, pools: Pools) -> list[str]:
    jobs = selection.jobs
    return [
        *_of_dropped(jobs, selection.left_out),
        *_of_kept(jobs),
        *_of_times(jobs),
        *_of_arrivals(jobs["submit"]),
        *_of_fit(jobs, pools),
        *_of_load(jobs, clusters.size_of(pools)),
    ]


def _of_dropped(jobs: pl.DataFrame, left_out: pl.DataFrame) -> Iterator[str]:
    kept, counts = jobs.select(GPU_HOURS).item(), reasons(left_out)
    for reason, advice in (
        (STILL_RUNNING, "--running keeps them, as far as they got"),
        (NO_SUBMIT, "the load is too low by that much"),
    ):
        lost = left_out.filter(pl.col(DROPPED) == reason, pl.col("duration") > 0)
        if (share := (hours := lost.select(GPU_HOURS).item()) / (hours + kept)) >= NOTABLE:
            yield f'The rows dropped as "{reason}" have {share:.0%} of the GPU-hours; {advice}.'
    for reason, count in counts.items():
        if reason.startswith(UNREAD):
            way = reason.removeprefix(UNREAD)
            yield f"{counted(count, 'pod')} may have used GPUs through {way}."
        elif reason == NO_END and count >= NOTABLE * len(jobs):
            yield f"{counted(count, 'pod')} ran with no record of an end, so the load is too low."
    # Those that asked for no GPUs could not have waited for them.
    asked = left_out.filter(pl.col(DROPPED) == NEVER_STARTED, pl.col("gpus").fill_null(1) > 0)
    if (never := reasons(asked).get(NEVER_STARTED, 0)) >= 2 * NOTABLE * (never + len(jobs)):
        yield (
            f"{never / (never + len(jobs)):.0%} of the jobs never started. The log has no run "
            "time for them, so the real queue was longer than any that can be simulated."
        )


def _of_kept(jobs: pl.DataFrame) -> Iterator[str]:
    time = pl.col("gpus") * pl.col("duration")
    unfinished, share, largest = jobs.select(
        count=pl.col(UNFINISHED).sum(),
        share=time.filter(UNFINISHED).sum() / time.sum(),
        largest=time.max() / time.sum(),
    ).row(0)
    if share >= NOTABLE:
        yield (
            f"{counted(unfinished, 'job')}, unfinished when the log ended, used {share:.0%} of its "
            "GPU-hours. Such a job is kept as far as it got, so it really ran for longer."
        )
    if len(jobs) >= 100 and largest >= DOMINANT_JOB:
        yield f"One job has {largest:.0%} of the GPU-hours; check that its end was recorded."


def _of_times(jobs: pl.DataFrame) -> Iterator[str]:
    for column in ("estimate", "time_limit"):
        over = overran(jobs["duration"], jobs[column])
        if over.any() and over.sum() >= 2 * NOTABLE * over.count():
            yield (
                f"{counted(int(over.sum()), 'job')} of {over.count():,} ran for longer than the "
                f"{column}. If that is not in seconds, use --map {column}=COLUMN:minutes."
            )
    waits = jobs["recorded_wait"].drop_nulls().sort()
    # Zones are whole or half hours apart, and in most logs some job starts at once.
    if len(waits) > 1 and HOUR <= waits[0] < 15 * HOUR and waits[0] % (HOUR // 2) <= 10 * MINUTE:
        yield (
            f"No job waited for less than {spoken(waits[0])}; check that the submit and start "
            "times are in the same time zone."
        )


def _of_arrivals(submit: pl.Series) -> Iterator[str]:
    usual = submit.filter(submit.is_between(*usual_period(submit)))
    for where, count, empty in (
        ("before", (submit < usual[0]).sum(), usual[0] - submit[0]),
        ("after", (submit > usual[-1]).sum(), submit[-1] - usual[-1]),
    ):
        if count:
            yield (
                f"{counted(count, 'job')} put {empty / DAY:,.0f} nearly empty days {where} the "
                "others, which lowers the load and the occupancy; --trim leaves them out."
            )
    gap = usual.diff().fill_null(0).sort()[-1]
    if len(usual) >= FEWEST_FOR_STRAYS and gap >= max(7 * DAY, LONG_GAP * (usual[-1] - usual[0])):
        yield f"No job arrives for {gap / DAY:,.0f} days; part of the log may be missing."


def _of_fit(jobs: pl.DataFrame, pools: Pools) -> Iterator[str]:
    whole = [pool for pool in pools if "mig" not in pool and "time_slices" not in pool]
    largest = {
        types: max(
            (clusters.size_of([p]) for p in whole if not types or p["gpu"] in types.split("|")),
            default=0,
        )
        for types in jobs["gpu_types"].fill_null("").unique()
    }
    room = jobs["gpu_types"].fill_null("").replace_strict(largest, return_dtype=pl.Int64)
    if too_large := ((jobs["gpus"] >= 1) & (jobs["gpus"] > room)).sum():
        yield f"{too_large:,} jobs are larger than any pool, and will be rejected."
    for key in ("cpus", "memory_gb"):
        has = max(pool.get(key, math.inf) for pool in pools)
        if too_large := (jobs[key] / jobs["hosts"].fill_null(1) > has).sum():
            yield f"{too_large:,} jobs need more {key} than a host has."
    unshared = (room > 0) & (jobs["gpu_types"].is_not_null() | (len(whole) == len(pools)))
    if parts := int(((jobs["gpus"] < 1) & unshared).sum()):
        yield (
            f"{counted(parts, 'job')} used part of a GPU (a MIG instance, shard or time slice), "
            "but will take a whole one unless a pool has `mig` or `time_slices`."
        )


def _of_load(jobs: pl.DataFrame, gpus: int) -> Iterator[str]:
    load = offered_load(jobs, gpus)
    if (most := clusters.peak(jobs, as_recorded=False)) <= gpus:
        yield (
            f"The log cannot fill the cluster: it never asks for more than {most:,} GPUs at once, "
            "so policies will hardly differ. Give fewer GPUs, or set workload.load_scale."
        )
    elif load is not None and load < QUIET_LOAD:
        yield "The log seldom fills the cluster, so results will rest on a few bursts."
    elif load is not None and load > 1:
        yield (
            "The log would swamp the cluster: the queue only grows, and waits will measure the "
            "length of the log. Give more GPUs, or set workload.load_scale below 1."
        )

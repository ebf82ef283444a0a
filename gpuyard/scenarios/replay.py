"""From a log's clock to a run's: a window with the days before it, and arrivals moved in time."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from gpuyard.scenarios.durations import LONGEST
from gpuyard.scenarios.jobs import MOMENTS, with_all_columns
from gpuyard.scenarios.resampling import lap_of, laps_for, measured_time, rearranged
from gpuyard.scenarios.seeds import PARTS
from gpuyard.scenarios.spec import Spec
from gpuyard.scenarios.windows import Window

SHAKE_S = 10


@dataclass(frozen=True)
class Replay:
    """How one window is played: after `lead_in`, with jobs arriving `scale` times as fast."""

    window: Window
    lead_in: int
    scale: float

    def time(self, logged: int) -> int:
        """A time in the log as a time in the run, which begins at 0."""
        return max(0, math.ceil((logged - self.window.start) / self.scale) + self.lead_in)

    def own_jobs(self, log: pl.DataFrame) -> pl.DataFrame:
        rows = self.window.rows
        jobs = self._on_the_clock(with_all_columns(log[rows.start : rows.stop]))
        return jobs.with_columns(pl.col(MOMENTS).clip(0))

    def with_history(self, log: pl.DataFrame) -> pl.DataFrame:
        """The jobs of the window and its lead-in, after those that were unfinished before that.

        The log itself says which those are, so that every policy, rule and cluster size meets
        the same jobs. Each arrives at time 0 with the work that it had left.
        """
        jobs = self._on_the_clock(with_all_columns(log[: self.window.rows.stop]))
        submit = pl.col("submit")
        start = pl.max_horizontal(submit + pl.col("recorded_wait").fill_null(0), "begin")
        end = pl.min_horizontal(start + pl.col("duration"), "until")
        done = (-start).clip(0)
        unfinished = jobs.filter(submit < 0, end > 0).with_columns(
            (pl.col("duration", "time_limit") - done).clip(1),
            # As the engine has it, a job that has outlived its estimate has none.
            estimate=pl.when(pl.col("estimate") > done).then(pl.col("estimate") - done),
            patience=pl.when(done == 0).then((pl.col("patience") + submit).clip(0)),
            recorded_wait=pl.lit(None, pl.Int64),
        )
        both = pl.concat([unfinished, jobs.filter(submit >= 0)])
        return both.with_columns(pl.col(MOMENTS).clip(0))

    def _on_the_clock(self, jobs: pl.DataFrame) -> pl.DataFrame:
        jobs = jobs.with_columns(pl.col(MOMENTS) - self.window.start)
        return sped_up(jobs, self.scale).with_columns(pl.col(MOMENTS) + self.lead_in)


def play_window(
    spec: Spec, log: pl.DataFrame, window: Window, seed: int
) -> tuple[Spec, pl.DataFrame]:
    """One window as a scenario of its own, with no windows. `spec` is from `with_lead_in`."""
    windows, changes = spec.workload.parts, {}
    assert windows is not None
    scale = spec.workload.load_scale * windows.load_scale(seed)
    if spec.workload.resample:
        spec, log, window = _in_laps(spec, log, window, windows.lead_in * scale, seed)
    replay = Replay(window, 0 if windows.jobs else windows.lead_in, scale)
    if not windows.jobs:
        changes["horizon"] = min(spec.horizon or LONGEST, replay.time(window.end))
    played = _on_the_runs_clock(spec, replay.time).model_copy(update=changes)
    return played, replay.own_jobs(log) if windows.jobs else replay.with_history(log)


def _in_laps(
    spec: Spec, log: pl.DataFrame, lap: Window, lead_in: float, seed: int
) -> tuple[Spec, pl.DataFrame, Window]:
    """A log of the part's laps, and the window to measure in it. Each lap has the part's
    `capacity`, on the same days."""
    jobs = rearranged(log, lap, lead_in, seed, spec.capacity)
    rows = range(int(jobs["submit"].search_sorted(lap.start)), len(jobs))
    capacity = tuple(
        each.model_copy(update={"at": at + moved, "until": until + moved})
        for moved in (number * lap.length for number in laps_for(lap, lead_in))
        for each in spec.capacity
        for at, until in [(max(each.at, lap.start), min(each.until, lap.end))]
        if at < until
    )
    window = Window(lap.part, lap.start, lap.start + measured_time(lap), rows)
    return spec.model_copy(update={"capacity": capacity}), jobs, window


def play_sped_up(spec: Spec, log: pl.DataFrame) -> tuple[Spec, pl.DataFrame]:
    """A whole log at its `load_scale`, as a scenario with none."""
    scale = spec.workload.load_scale
    return _on_the_runs_clock(spec, lambda logged: int(logged / scale)), sped_up(log, scale)


def _on_the_runs_clock(spec: Spec, time: Callable[[int], int]) -> Spec:
    """The `capacity` moves with the jobs. Users submit little during a stoppage, so one that stayed
    where it was would fall on the jobs of busy days."""
    moved = (
        each.model_copy(update={"at": time(each.at), "until": time(each.until)})
        for each in spec.capacity
    )
    workload = spec.workload.model_copy(update={"windows": None, "resample": None, "load_scale": 1})
    capacity = tuple(each for each in moved if each.at < each.until)
    return spec.model_copy(update={"workload": workload, "capacity": capacity})


def with_lead_in(spec: Spec, submit: np.ndarray) -> Spec:
    """A file's times count from a window's start, and a run's from its lead-in's. The horizon
    becomes the end of the longest window, unless the file sets an earlier one."""
    windows = spec.workload.parts
    if windows is None or windows.jobs:
        return spec
    longest = max(end - start for start, end in (windows.period(part, submit) for part in PARTS))
    logged = min(windows.length or longest, longest)
    if spec.workload.resample:
        laps = filter(None, (lap_of(part, windows.period(part, submit), submit) for part in PARTS))
        logged = max(map(measured_time, laps), default=logged)
    length = math.ceil(logged / spec.workload.load_scale)
    lead_in = windows.lead_in
    later = {
        key: tuple(each.model_copy(update={"at": each.at + lead_in}) for each in getattr(spec, key))
        for key in ("events", "budget_changes")
    }
    horizon = lead_in + min(spec.horizon or length, length)
    return spec.model_copy(update={"warmup": lead_in + spec.warmup, "horizon": horizon} | later)


def sped_up(jobs: pl.DataFrame, scale: float) -> pl.DataFrame:
    """The same jobs arriving `scale` times as fast. Their recorded waits no longer apply."""
    if scale == 1:
        return jobs
    return with_all_columns(jobs).with_columns(
        (pl.col(MOMENTS) / scale).floor().cast(pl.Int64), recorded_wait=pl.lit(None, pl.Int64)
    )


def shaken(jobs: pl.DataFrame, warmup: int, rng: np.random.Generator) -> pl.DataFrame:
    """Each job arrives up to SHAKE_S seconds earlier. No measured job moves into the warm-up, and
    one that depends on others stays where it is, so that it still comes after them."""
    submit = pl.col("submit")
    earlier = pl.Series(rng.integers(SHAKE_S + 1, size=len(jobs))) * jobs["after"].is_null()
    moved = (submit - earlier).clip((submit >= warmup) * warmup)
    return jobs.with_columns(submit=moved).sort("submit", maintain_order=True)

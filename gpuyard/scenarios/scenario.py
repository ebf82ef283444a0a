"""A scenario ready to run: the jobs and the outages that each seed gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gpuyard.errors import InputError, suggest
from gpuyard.scenarios.budgets import Branch, Budget, flatten
from gpuyard.scenarios.classification import classify
from gpuyard.scenarios.datasets.sources import DATASETS
from gpuyard.scenarios.documents import Document
from gpuyard.scenarios.failures import MAX_FAULTS, Outage
from gpuyard.scenarios.generator.arrivals import Generator
from gpuyard.scenarios.jobs import MAX_JOBS, complete, with_all_columns
from gpuyard.scenarios.replay import play_sped_up, play_window, shaken, sped_up
from gpuyard.scenarios.resampling import LEAST_DAYS, lap_of, laps_for
from gpuyard.scenarios.seeds import PARTS, part_of
from gpuyard.scenarios.spec import Spec
from gpuyard.scenarios.windows import Unsplit, Window

GOLDEN_RATIO = (5**0.5 + 1) / 2


@dataclass(frozen=True, eq=False)
class Scenario:
    """A checked scenario file with its jobs. `inputs` are the files that it was read from."""

    name: str
    spec: Spec
    branches: list[Branch]
    workload: pl.DataFrame | Generator
    inputs: tuple[Path, ...] = ()
    # What it was loaded from, so that it can be loaded again with changes.
    document: Document = field(default_factory=lambda: Document("scenario", None))
    path: Path | None = None
    parents: tuple[Path, ...] = ()  # the files that it extends
    shake: int = 0  # see `shaken`

    @property
    def is_generated(self) -> bool:
        return isinstance(self.workload, Generator)

    @property
    def is_seeded(self) -> bool:
        """Whether two seeds of one set give different jobs, or faults."""
        windows = self.spec.workload.windows
        cut = windows is not None and bool(windows.length or windows.jobs)
        return self.is_generated or self.is_resampled or cut or self.spec.failures is not None

    @property
    def is_resampled(self) -> bool:
        return bool(self.spec.workload.resample)

    def lap(self, part: str) -> Window | None:
        """The days of a part that resampling arranges anew. None if it cannot be resampled."""
        submit, parts = self.submit_times(), self.spec.workload.windows or Unsplit()
        lap = lap_of(part, parts.period(part, submit), submit)
        if lap is None or len(lap.rows) * len(laps_for(lap, parts.lead_in)) > MAX_JOBS:
            return None
        return self._dated(lap)

    @property
    def credit(self) -> str | None:
        """For a public log, who published it and under which licence."""
        log = self.spec.workload.log
        return None if log is None else DATASETS[log].source.credit

    def windows(self, part: str = "test") -> list[Window]:
        """The windows of the part `train`, `validation` or `test`, in order of time. They do not
        overlap, so each is one sample. A scenario that is not cut into windows has none."""
        if part not in PARTS:
            raise InputError(f"no part of a log is called {part!r}; {suggest(part, PARTS)}")
        return [self._dated(window) for window in self._windows.get(part, ())]

    def window(self, seed: int) -> Window | None:
        """The window that a seed plays. After a part's last window comes its first again. Where
        the log is resampled, it is the days whose jobs the seed arranges."""
        if self.is_resampled:
            if (lap := self.lap(part_of(seed))) is None:
                limits = f"{LEAST_DAYS} days or more, with 1 to {MAX_JOBS:,} jobs in all its laps"
                cause = f"the part that seed {seed} plays ({part_of(seed)}) must have {limits}"
                raise self.document.error(("workload", "resample"), cause)
            return lap
        if (windows := self.spec.workload.windows) is None:
            return None
        if not (of_part := self._windows[part_of(seed)]):
            cause = f"its part of the split ({part_of(seed)}) has no window with a job"
            raise InputError(f"{self.name}: with seed {seed} there are no jobs: {cause}")
        return self._dated(windows.choose(seed, of_part, self.submit_times()))

    def independent_seeds(self, seeds: Sequence[int]) -> list[int]:
        """The seeds that are separate samples: none plays a logged job that an earlier one does."""
        if self.spec.workload.windows is None or self.is_resampled:
            return list(seeds if self.is_seeded else seeds[:1])
        kept, played = [], np.zeros(len(self.submit_times()), bool)
        for seed in seeds:
            window = self.window(seed)
            assert window is not None
            if not (own := played[window.rows.start : window.rows.stop]).any():
                own[:] = True
                kept.append(seed)
        return kept

    def shaken(self, draw: int) -> "Scenario":
        """The same scenario with each arrival up to 10 s earlier, at random from `draw`. Draw 0
        moves nothing. A result that changes from draw to draw is luck."""
        return replace(self, shake=draw)

    def for_seed(self, seed: int) -> "Scenario":
        """What the seed plays, such as its window, as a scenario with all times on one clock."""
        if (window := self.window(seed)) is None:
            if not self.spec.capacity or self.spec.workload.load_scale == 1:
                return self
            assert isinstance(self.workload, pl.DataFrame)
            spec, jobs = play_sped_up(self.spec, self.workload)
            return replace(self, spec=spec, workload=jobs)
        assert isinstance(self.workload, pl.DataFrame)
        spec, jobs = play_window(self.spec, self.workload, window, seed)
        if spec.horizon is not None and spec.warmup >= spec.horizon:
            cause = f"it leaves nothing to measure of the window from {window}"
            raise self.document.error(("warmup",), cause)
        return replace(self, spec=spec, workload=jobs)._without_shares(self._later_teams(window))

    def jobs(self, seed: int = 0) -> pl.DataFrame:
        """The jobs that arrive before the horizon, in order of arrival."""
        spec, workload = self.spec, self.spec.workload
        if workload.parts is not None:
            return self.for_seed(seed).jobs(seed)
        jobs = self.workload.draw(seed) if isinstance(self.workload, Generator) else self.workload
        jobs = sped_up(jobs, workload.load_scale)
        if spec.horizon is not None:
            jobs = jobs.filter(pl.col("submit") < spec.horizon)
        if jobs.is_empty():
            raise InputError(
                f"{self.name}: with seed {seed} there are no jobs: none arrives in time"
            )
        jobs = classify(jobs, workload.classify)
        if workload.resumable_share is not None:
            # Spread evenly over the jobs, and the same whatever the rules.
            spread = pl.int_range(pl.len()) * GOLDEN_RATIO % 1
            jobs = jobs.with_columns(resumable=spread < workload.resumable_share)
        if spec.services:
            jobs = with_all_columns(jobs)
            listed = set(jobs["service"].unique())
            wanted = (each for each in spec.services if each.name not in listed)
            jobs = pl.concat(
                [*(each.replicas(spec.horizon or 0) for each in wanted), jobs], how="diagonal"
            )
        jobs = complete(jobs, spec.rules)
        if self.shake:
            jobs = shaken(jobs, spec.warmup, np.random.default_rng([self.shake, 9]))
        return jobs

    def outages(self, seed: int, last_submit: int) -> list[Outage]:
        """In order of time. Without a horizon, faults are drawn up to the last submission."""
        spec = self.spec
        numbers = {name: h for h, name in enumerate(spec.host_names if spec.events else ())}
        outages = [
            Outage(each.at, "fail" if each.fail else "drain", numbers[each.host], each.repair_after)
            for each in spec.events
        ]
        if spec.failures is not None:
            hosts, end = sum(pool.hosts for pool in spec.cluster), spec.horizon or last_submit
            if hosts * end / spec.failures.fault_every > MAX_FAULTS:
                cause = f"this would draw more than the limit of {MAX_FAULTS:,} faults"
                raise self.document.error(("failures", "fault_every"), cause)
            outages += spec.failures.draw(hosts, end, seed)
        return sorted(outages, key=lambda outage: outage.at)

    def with_workload(self, **changes: Any) -> "Scenario":
        workload = self.spec.workload.model_copy(update=changes)
        return replace(self, spec=self.spec.model_copy(update={"workload": workload}))

    @cached_property
    def _windows(self) -> dict[str, list[Window]]:
        if (windows := self.spec.workload.windows) is None:
            return {}
        return {part: windows.of_part(part, self.submit_times()) for part in PARTS}

    def submit_times(self) -> np.ndarray:
        """Of a log's jobs, on its own clock."""
        assert isinstance(self.workload, pl.DataFrame)
        return self.workload["submit"].to_numpy()

    def _dated(self, window: Window) -> Window:
        return replace(window, start_date=self.spec.workload.start_date)

    def _later_teams(self, window: Window) -> set[str]:
        """Where teams share equally, those whose first job comes after the window's part."""
        windows, log = self.spec.workload.parts, self.workload
        assert windows is not None and isinstance(log, pl.DataFrame)
        if self.spec.budgets is not None:
            return set()
        end = max(window.end, windows.period(window.part, self.submit_times())[1])
        firsts = log.group_by("team").agg(pl.col("submit").min())
        later = firsts.filter(pl.col("submit") >= end)["team"]
        return set(later) - {service.team for service in self.spec.services}

    def _without_shares(self, teams: set[str]) -> "Scenario":
        if not teams:
            return self
        names = (branch.name for branch in self.branches if branch.is_team)
        budgets = {name: Budget(share=float(name not in teams)) for name in names}
        spec = self.spec.model_copy(update={"budgets": budgets})
        return replace(self, spec=spec, branches=flatten(budgets))

"""A guess at what the log leaves out, and the waits that the log's jobs have under it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from gpuyard.calibration.capacity import Reading, capacity_periods
from gpuyard.calibration.schedule import recorded_schedule
from gpuyard.errors import InputError
from gpuyard.eval.simulation import policy_for
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.capacity import CapacityPeriod
from gpuyard.scenarios.limits import Limit
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import NONE, REJECTED


@dataclass(frozen=True)
class Guess:
    """`gpus` are usually in service. The `limits` are added to the scenario's own."""

    policy: str
    gpus: int
    dispatch_delay: int
    reading: Reading = "constant"
    limits: tuple[Limit, ...] = ()


class Replay:
    """Plays a log from its start, for the waits of the jobs that arrive from `since` on. With
    `until`, nothing from that time on is seen."""

    def __init__(self, scenario: Scenario, since: int = 0, until: int | None = None) -> None:
        self.since = since
        whole = scenario.with_workload(windows=None)
        self.scenario = _changed(whole, warmup=0, horizon=until)
        self.schedule = recorded_schedule(self.scenario.jobs(), until)
        self._end = until or int(self.schedule["end"].to_numpy().max())

    def capacity(self, guess: Guess) -> tuple[CapacityPeriod, ...]:
        spec = self.scenario.spec
        return spec.capacity or capacity_periods(
            self.schedule, spec.gpus, guess.gpus, guess.reading, self._end
        )

    def waits(self, guess: Guess) -> pl.DataFrame:
        """A row for each funded job that has a recorded wait and was not rejected, as the module
        `misfit` takes them. Both waits are cut short at `until`."""
        spec = self.scenario.spec
        scenario = _changed(
            self.scenario,
            policy=guess.policy,
            rules=spec.rules.model_copy(update={"dispatch_delay": guess.dispatch_delay}),
            limits=spec.limits + guess.limits,
            capacity=self.capacity(guess),
        )
        run = Run.start(scenario, 0, recorded=False)
        policy_for(scenario, None).play(run)
        rows, now = run.state.jobs, run.state.world["now"]
        left = np.where(rows["ended_at"] == NONE, now, rows["ended_at"])
        started = np.where(rows["first_start"] == NONE, left, rows["first_start"])
        counted = (pl.col("min_runtime") > 0) & pl.col("recorded_wait").is_not_null()
        waits = (
            run.jobs.with_columns(simulated=started - run.jobs["submit"].to_numpy())
            .filter(counted, pl.col("submit") >= self.since, pl.Series(rows["status"] != REJECTED))
            .select(
                "submit",
                "gpus",
                "user",
                "simulated",
                recorded=pl.min_horizontal("recorded_wait", self._end - pl.col("submit")),
            )
        )
        if waits.is_empty():
            raise InputError(f"{scenario.name}: the cluster can run no job in one part of the log")
        return waits


def _changed(scenario: Scenario, **changes: Any) -> Scenario:
    return replace(scenario, spec=scenario.spec.model_copy(update=changes))

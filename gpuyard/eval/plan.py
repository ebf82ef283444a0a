"""The one loop that plays runs. All are listed before any is played, so progress has a total."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gpuyard.errors import InputError
from gpuyard.eval.details import Detail, detail_of
from gpuyard.eval.playing import Task, play_tasks
from gpuyard.eval.provenance import data_hash
from gpuyard.eval.samples import Samples, is_seen
from gpuyard.eval.workers import Workers
from gpuyard.metrics import Outcome, outcome_of
from gpuyard.metrics.measures import hours_by_cause
from gpuyard.metrics.teams import team_measures
from gpuyard.policies import Policy
from gpuyard.sim.run import Run

Progress = Callable[[int, int], None]
OwnMeasure = Callable[[pl.DataFrame], float | None]


class Reading(NamedTuple):
    """What to keep of each run beyond its outcome. The `detail` is of the first seed alone."""

    teams: bool = False
    causes: bool = False
    detail: bool = False
    data_hash: bool = False


class Played(NamedTuple):
    outcome: Outcome
    teams: pl.DataFrame | None
    causes: np.ndarray | None
    detail: Detail | None
    data_hash: str


@dataclass(eq=False)
class Runs:
    """One policy on every one of the samples. `Plan.play` fills `played`."""

    samples: Samples
    policy: Policy
    reading: Reading
    played: list[Played] = field(default_factory=list)

    @functools.cached_property
    def is_seen(self) -> bool:
        return is_seen(self.policy, self.samples.scenario, self.samples.seeds)

    @property
    def outcomes(self) -> list[Outcome]:
        """Where all seeds give the same run, that one stands for each."""
        return [
            dataclasses.replace(each.outcome, seed=seed)
            for seed, each in zip(self.samples.seeds, itertools.cycle(self.played))
        ]


class Trial(NamedTuple):
    """All that a verdict needs of one policy on one scenario."""

    main: Runs
    shaken: tuple[Runs, ...] = ()
    recorded: Runs | None = None


class Plan:
    """`own_measures` are a user's, and join the measures of every run."""

    def __init__(self, own_measures: Mapping[str, OwnMeasure] | None = None) -> None:
        self._runs, self._own = list[Runs](), dict(own_measures or {})

    def add(self, samples: Samples, policy: Policy, **reading: bool) -> Runs:
        self._runs.append(Runs(samples, policy, Reading(**reading)))
        return self._runs[-1]

    def add_trial(self, samples: Samples, policy: Policy, **reading: bool) -> Trial:
        return Trial(
            self.add(samples, policy, **reading),
            tuple(self.add(copy, policy) for copy in samples.shaken),
            self.add(samples.recorded, policy) if samples.recorded else None,
        )

    def play(
        self,
        workers: Workers,
        progress: Progress | None = None,
        check: Callable[[Outcome], None] = lambda outcome: None,
    ) -> None:
        """`check` sees the first outcome, and may raise before the rest are played."""
        listed = [(runs, task) for runs in self._runs for task in self._tasks(runs)]
        done = itertools.count(1)
        for policy, alike in itertools.groupby(listed, lambda each: each[0].policy):
            owners, tasks = zip(*alike, strict=True)
            for runs, played in zip(owners, play_tasks(policy, tasks, workers), strict=True):
                if (count := next(done)) == 1:
                    check(played.outcome)
                runs.played.append(played)
                if progress is not None:
                    progress(count, len(listed))

    def _tasks(self, runs: Runs) -> list[Task[Played]]:
        scenario, seeds, reading = runs.samples.scenario, runs.samples.seeds, runs.reading
        varies = scenario.is_seeded or not runs.policy.repeatable
        readings = itertools.chain([reading], itertools.repeat(reading._replace(detail=False)))
        return [
            Task(scenario, seed, functools.partial(_read, own, self._own), reading.causes)
            for seed, own in zip(seeds if varies else seeds[:1], readings, strict=False)
        ]


def _read(reading: Reading, own_measures: Mapping[str, OwnMeasure], run: Run) -> Played:
    outcome = outcome_of(run)
    if own_measures:
        table = run.outcomes()
        table = table.hstack(run.jobs.drop(table.columns, strict=False))
        table = table.with_columns(measured=pl.col("submit") >= run.scenario.spec.warmup)
        outcome.measures.update({k: _number(k, own(table)) for k, own in own_measures.items()})
    return Played(
        outcome,
        team_measures(run) if reading.teams else None,
        hours_by_cause(run) if reading.causes else None,
        detail_of(run) if reading.detail else None,
        data_hash(run.scenario.spec, run.jobs) if reading.data_hash else "",
    )


def _number(name: str, value: Any) -> float | None:
    if not (value is None or isinstance(value, Real)):
        raise InputError(f"measures: {name} returned {value!r:.60}, not a number or None")
    return float(value) if value is not None and np.isfinite(float(value)) else None

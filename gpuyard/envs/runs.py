"""Copies of a run that are quick to make, and small."""

import functools
from collections.abc import Callable
from typing import Any

import polars as pl

from gpuyard.sim.run import Run
from gpuyard.sim.tables.state import State


class LazyRun(Run):
    """A run whose job table is made only if something reads it. The engine never does."""

    make_jobs: Callable[[], pl.DataFrame]

    @functools.cached_property
    def jobs(self) -> pl.DataFrame:
        return self.make_jobs()


def with_state(run: Run, state: State) -> Run:
    """For a fork, whose log lacks the run's beginning."""
    return _made(type(run), vars(run) | {"state": state, "recorded": False})


def with_lazy_jobs(run: Run, make_jobs: Callable[[], pl.DataFrame], **changes: Any) -> Run:
    fields = {name: value for name, value in vars(run).items() if name != "jobs"}
    return _made(LazyRun, fields | changes | {"make_jobs": make_jobs})


def _made(kind: type[Run], fields: dict[str, Any]) -> Run:
    run = object.__new__(kind)
    vars(run).update(fields)
    return run

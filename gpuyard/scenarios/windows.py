"""A log as training material: split by time, and cut into windows that the seed chooses."""

from typing import Annotated, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from gpuyard.scenarios.documents import Model
from gpuyard.scenarios.durations import Span
from gpuyard.scenarios.jobs import MOMENTS
from gpuyard.scenarios.seeds import TEST_SEEDS, VALIDATION_SEEDS

Weight = Annotated[float, Field(ge=0, le=1e9)]
Scale = Annotated[float, Field(ge=0.001, le=1000)]
SEEDS_IN_A_SET = 1_000_000


class Split(Model):
    """Weights of three consecutive parts of the jobs, earliest first."""

    train: Weight = 60
    validation: Weight = 20
    test: Weight = 20


class Windows(Model):
    """A window is a `length` of time, a number of `jobs`, or with neither its whole part."""

    split: Split = Split()
    length: Span | None = None
    jobs: int | None = Field(default=None, ge=1)
    training_load_scale: tuple[Scale, Scale] = (1, 1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.length and self.jobs:
            raise ValueError("give `length` or `jobs`, not both")
        if not any(self.split.model_dump().values()):
            raise ValueError("the parts of the split are all 0")
        return self

    @property
    def are_drawn(self) -> bool:
        return bool(self.length or self.jobs)

    def cut(self, jobs: pl.DataFrame, seed: int) -> pl.DataFrame:
        """The seed's set picks the part: 1000000 and up is test, 2000000 and up validation, and
        every other million is training. Time starts again at the window's first job."""
        part = {VALIDATION_SEEDS[0]: 1, TEST_SEEDS[0]: 2}.get(seed - seed % SEEDS_IN_A_SET, 0)
        weights = np.array([0, *self.split.model_dump().values()]).cumsum()
        first, end = (weights[part : part + 2] / weights[-1] * len(jobs)).round().astype(int)
        jobs, rng = jobs[first:end], np.random.default_rng([seed, 5])
        if jobs.is_empty():
            return jobs
        submit = jobs["submit"].to_numpy()
        if self.jobs:
            jobs = jobs.slice(int(rng.integers(max(0, len(jobs) - self.jobs) + 1)), self.jobs)
        elif self.length:
            begin = rng.integers(submit[0], max(submit[0], submit[-1] - self.length) + 1)
            first = np.searchsorted(submit, begin)
            jobs = jobs[first : np.searchsorted(submit, submit[first] + self.length)]
        jobs = jobs.with_columns((pl.col(MOMENTS) - pl.col("submit").min()).clip(0))
        low, high = self.training_load_scale
        return (
            jobs if part or low == high == 1 else sped_up(jobs, low + (high - low) * rng.random())
        )


def sped_up(jobs: pl.DataFrame, scale: float) -> pl.DataFrame:
    """The same jobs arriving `scale` times as fast. Their recorded waits no longer apply."""
    return jobs.with_columns(
        (pl.col(MOMENTS) / scale).cast(pl.Int64), recorded_wait=pl.lit(None, pl.Int64)
    )

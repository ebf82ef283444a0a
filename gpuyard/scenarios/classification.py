"""Rules that say which jobs are debug, unallocated or resumable, from what was asked for alone."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import BeforeValidator, Field, field_validator

from gpuyard.scenarios.documents import Model
from gpuyard.scenarios.durations import Duration, parse_duration
from gpuyard.scenarios.jobs import MAX_PRIORITY, with_all_columns

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])
]


class Condition(Model):
    """All that are given must hold. There is none on the duration, which nobody knows ahead."""

    team: Names | None = None
    user: Names | None = None
    queue: Names | None = None
    qos: Names | None = None
    workload: Names | None = None
    gpus_at_least: float | None = None
    gpus_at_most: float | None = None
    estimate_at_least: Duration | None = None
    estimate_at_most: Duration | None = None

    def matches(self) -> pl.Expr:
        """True for the jobs that meet it. One with no value in a column that it names does not."""
        applies = pl.lit(True)
        for key, value in self.model_dump(exclude_none=True).items():
            name, _, bound = key.partition("_at_")
            test = {"": pl.Expr.is_in, "least": pl.Expr.ge, "most": pl.Expr.le}[bound]
            # On several threads, Polars cannot filter a long table by a constant that is filled.
            applies &= test(pl.col(name), value).fill_null(False)
        return applies


class Terms(Model):
    kind: Literal["batch", "debug", "interactive", "inference"] | None = None
    min_runtime: int | Literal["estimate"] | None = None
    resumable: bool | None = None
    priority: int | None = Field(default=None, ge=-MAX_PRIORITY, le=MAX_PRIORITY)

    @field_validator("min_runtime", mode="before")
    @classmethod
    def _time_or_estimate(cls, value: Any) -> Any:
        return value if value in (None, "estimate") else parse_duration(value)


class Classification(Model):
    when: Condition = Condition()
    set: Terms


def classify(jobs: pl.DataFrame, rules: Sequence[Classification]) -> pl.DataFrame:
    """Fill the empty cells. For each, the first rule that applies and sets it holds."""
    if not rules:
        return jobs
    jobs = with_all_columns(jobs)
    for rule in rules:
        applies = rule.when.matches()
        jobs = jobs.with_columns(
            pl.col(name).fill_null(
                pl.when(applies).then(pl.col(value) if value == "estimate" else pl.lit(value))
            )
            for name, value in rule.set.model_dump(exclude_none=True).items()
        )
    return jobs

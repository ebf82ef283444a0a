"""A scenario file, key by key. One that breaks a rule cannot be constructed."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from gpuyard.errors import suggest
from gpuyard.scenarios.budgets import Budgets
from gpuyard.scenarios.classifying import Classification
from gpuyard.scenarios.cluster import MAX_GPUS, Pool
from gpuyard.scenarios.documents import Model, PlacedError
from gpuyard.scenarios.durations import HOUR, MINUTE, WEEK, Duration, Span
from gpuyard.scenarios.generator import Generate
from gpuyard.scenarios.windows import Windows

FORMAT = 1
MAX_POOLS = 60


class Rules(Model):
    window: Span = WEEK
    max_min_runtime: Span = 8 * HOUR
    preemption: bool = True
    evictable: Literal["over-share", "any"] = "over-share"
    tick: Span = 5 * MINUTE
    estimates: Literal["given", "exact"] = "given"
    dispatch_delay: Duration = 0
    eviction_delay: Duration = 0
    startup: Duration = 0
    checkpoint_every: Duration = 0


class HostEvent(Model):
    at: Duration
    fail: str | None = None
    drain: str | None = None
    repair_after: Duration

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.fail is None) == (self.drain is None):
            raise ValueError("give one of `fail` and `drain`")
        return self

    @property
    def host(self) -> str:
        return self.fail or self.drain or ""


class Workload(Model):
    """`jobs` is a file's path, or the rows themselves."""

    jobs: Any = None
    generate: Generate | None = None
    classify: tuple[Classification, ...] = ()
    windows: Windows | None = None
    load_scale: float = Field(default=1, ge=0.001, le=1000)
    resumable_share: float | None = Field(default=None, ge=0, le=1)

    @field_validator("jobs")
    @classmethod
    def _path_or_rows(cls, jobs: Any) -> Any:
        if isinstance(jobs, list) and all(isinstance(row, dict) for row in jobs):
            return jobs
        if isinstance(jobs, list | dict | int | float):
            raise ValueError("expected a file's path, or a list of jobs with keys and values")
        return None if jobs is None else str(jobs)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.jobs is None) == (self.generate is None):
            raise ValueError("give one of `jobs` and `generate`")
        if self.generate is not None and (self.windows or self.load_scale != 1):
            raise ValueError(
                "`windows` and `load_scale` are for a job table; set the loads instead"
            )
        return self


class Spec(Model):
    format: int
    description: str = ""
    unseen: bool = False
    policy: str = "fair-share"
    cluster: tuple[Pool, ...] = Field(min_length=1, max_length=MAX_POOLS)
    budgets: Budgets | None = None
    rules: Rules = Rules()
    workload: Workload
    warmup: Duration = 0
    horizon: Span | None = None
    events: tuple[HostEvent, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _readable(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if str(data.get("format", FORMAT)) != str(FORMAT):
            raise PlacedError(("format",), f"this version of gpuyard reads format {FORMAT} only")
        # A section whose lines are all commented out reads as null.
        return {key: value for key, value in data.items() if value is not None}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [pool.name for pool in self.cluster]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise PlacedError(("cluster", index, "name"), f"two pools are called {name!r}")
        if self.gpus > MAX_GPUS:
            raise PlacedError(("cluster",), f"more than the limit of {MAX_GPUS:,} GPUs")
        hosts = dict.fromkeys(self.host_names if self.events else ())
        for index, event in enumerate(self.events):
            if event.host not in hosts:
                cause = f"no host is called {event.host!r}; {suggest(event.host, hosts)}"
                raise PlacedError(("events", index), cause)
        if self.horizon is not None and self.warmup >= self.horizon:
            raise PlacedError(("warmup",), "it reaches the horizon, and leaves nothing to measure")
        if self.workload.generate is not None and self.horizon is None:
            raise PlacedError(("horizon",), "a generated workload needs a horizon")
        return self

    @property
    def gpus(self) -> int:
        return sum(pool.gpus for pool in self.cluster)

    @property
    def stops_jobs(self) -> bool:
        """Whether it can matter that a job is resumable."""
        return self.rules.preemption or bool(self.events)

    @property
    def host_names(self) -> list[str]:
        return [name for pool in self.cluster for name in pool.host_names]

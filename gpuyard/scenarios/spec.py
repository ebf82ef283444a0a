"""A scenario file, key by key. One that breaks a rule cannot be constructed."""

import math
import re
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from gpuyard.errors import suggest
from gpuyard.scenarios.budgets import BudgetChange, Budgets, check_budgets
from gpuyard.scenarios.calibration import Calibration
from gpuyard.scenarios.capacity import CapacityPeriod, check_capacity
from gpuyard.scenarios.classification import Classification
from gpuyard.scenarios.cluster import GPU_MEMORY_GB, MAX_GPUS, CpuHosts, Pool, Speed
from gpuyard.scenarios.datasets.filling import ANY_TYPE, Fill
from gpuyard.scenarios.datasets.sources import DATASETS
from gpuyard.scenarios.documents import Model, Place, PlacedError
from gpuyard.scenarios.durations import HOUR, Duration, Span
from gpuyard.scenarios.failures import Failures, HostEvent
from gpuyard.scenarios.generator.settings import Generate
from gpuyard.scenarios.limits import MAX_LIMITS, Limit
from gpuyard.scenarios.rules import Rules
from gpuyard.scenarios.services import MAX_REPLICA_HOURS, Service
from gpuyard.scenarios.windows import Unsplit, Windows

FORMAT = 1
MAX_POOLS = 60


class Workload(Model):
    """`jobs` is a file's path, or the rows themselves. `log` is the name of a public log."""

    jobs: Any = None
    log: str | None = None
    fill: Fill | None = None
    start_date: datetime | None = Field(default=None, lt=datetime(9000, 1, 1))
    generate: Generate | None = None
    classify: tuple[Classification, ...] = ()
    windows: Windows | None = None
    resample: bool | None = None  # None leaves it to the command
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

    @field_validator("start_date", mode="before")
    @classmethod
    def _no_short_number(cls, date: Any) -> Any:
        if re.fullmatch("[0-9]{1,8}", str(date)):  # it would count as seconds since 1970
            raise ValueError(f"should be a date and time, such as 2024-01-31 09:00 (found {date})")
        return date

    @field_validator("log")
    @classmethod
    def _public(cls, log: str | None) -> str | None:
        if log is not None and log not in DATASETS:
            hint = suggest(log, DATASETS)
            raise ValueError(f"no public log is called {log!r} (a file goes in `jobs`); {hint}")
        return log

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.jobs, self.log, self.generate)) != 1:
            raise ValueError("give one of `jobs` and `generate`, or a public `log`")
        if self.fill is not None and self.log is None:
            raise PlacedError(("fill",), "it is for a public `log`")
        if self.generate is not None and (self.windows or self.load_scale != 1):
            raise ValueError(
                "`windows` and `load_scale` are for a job table; set the loads instead"
            )
        if self.resample and (self.generate or (self.windows and self.windows.jobs)):
            raise PlacedError(("resample",), "it is for a job table, with no windows of `jobs`")
        return self

    @property
    def parts(self) -> Windows | None:
        """What tells which of a log's jobs a seed plays."""
        return self.windows or (Unsplit() if self.resample else None)


class Spec(Model):
    format: int
    description: str = ""
    assumptions: tuple[str, ...] = Field((), max_length=100)
    counted_in: Literal["GPU", "node", "processor"] = "GPU"  # what stands as one GPU
    unseen: bool = False
    policy: str = "fair-share"
    cluster: tuple[Pool, ...] = Field(min_length=1, max_length=MAX_POOLS)
    budgets: Budgets | None = None
    rules: Rules = Rules()
    workload: Workload
    warmup: Duration = 0
    horizon: Span | None = None
    events: tuple[HostEvent, ...] = ()
    failures: Failures | None = None
    speeds: dict[str, dict[str, Speed]] = {}
    cpu_hosts: CpuHosts | None = None
    services: tuple[Service, ...] = Field((), max_length=1000)
    budget_changes: tuple[BudgetChange, ...] = ()
    limits: tuple[Limit, ...] = Field((), max_length=MAX_LIMITS)
    capacity: tuple[CapacityPeriod, ...] = ()
    calibration: Calibration | None = None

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
        if self.gpus * self.unit > MAX_GPUS:
            each = f", each counted in {self.unit:,} parts for its slices" * (self.unit > 1)
            raise PlacedError(("cluster",), f"more than the limit of {MAX_GPUS:,} GPUs{each}")
        check_budgets(self.budgets, self.budget_changes, names)
        check_capacity(self.capacity, names)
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

    @model_validator(mode="after")
    def _types_and_services(self) -> Self:
        named: list[tuple[Place, str]] = [
            (("speeds", workload, gpu), gpu) for workload, row in self.speeds.items() for gpu in row
        ]
        drawn = self.workload.fill.gpu_types if self.workload.fill else ()
        named += [(("workload", "fill", "gpu_types", gpu), gpu) for gpu in drawn if gpu != ANY_TYPE]
        for index, service in enumerate(self.services):
            place = ("services", index)
            named += [(place, gpu) for gpu in (service.gpu_types or "").split("|") if gpu]
            if service.name in [other.name for other in self.services[:index]]:
                raise PlacedError(place, f"two services are called {service.name!r}")
        known = {*GPU_MEMORY_GB, *(pool.gpu.upper() for pool in self.cluster)}
        for where, gpu in named:
            if gpu.upper() not in known:
                raise PlacedError(where, f"unknown GPU type {gpu!r}; {suggest(gpu, sorted(known))}")
        if self.services and self.horizon is None:
            raise PlacedError(("horizon",), "a service needs a horizon")
        replicas = sum(service.peak_replicas for service in self.services)
        if replicas * (self.horizon or 0) / HOUR > MAX_REPLICA_HOURS:
            cause = f"replicas x hours is past the limit of {MAX_REPLICA_HOURS:,}"
            raise PlacedError(("services",), cause)
        return self

    @property
    def assumed(self) -> tuple[str, ...]:
        """Sentences that say what is an input of the model: the file's own, a public log's, and
        the defaults that no real cluster has."""
        log, fill, own = self.workload.log, self.workload.fill, list(self.assumptions)
        if log is not None:
            own += [*DATASETS[log].assumed, *(fill.assumed if fill else ())]
            own += [
                "The cluster's size and GPU types, the budgets and the rules are chosen inputs."
            ]
        rules, pools = self.rules, self.cluster
        is_free = not (rules.checkpoint_every or "checkpoint_every" in rules.model_fields_set)
        if self.stops_jobs and is_free:
            own += ["A job that is stopped loses no work, since `checkpoint_every` is not set."]
        if not (self.assumptions or rules.model_fields_set & {"startup", "restore_time"}):
            own += ["A job works from its first second, since `startup` is not set."]
        has_speeds = self.speeds or any("speed" in pool.model_fields_set for pool in pools)
        if len(types := dict.fromkeys(pool.gpu for pool in pools)) > 1 and not has_speeds:
            own += [f"{' and '.join(types)} run at one speed, since no pool sets its `speed`."]
        return tuple(own)

    @property
    def unit(self) -> int:
        """The engine counts a GPU in this many parts, so that every slice is a whole number."""
        return math.lcm(*(pool.slicing.slices for pool in self.cluster))

    def speed(self, workload: str | None, pool: Pool) -> float:
        row = self.speeds.get(workload or "", {})
        return next((row[gpu] for gpu in row if gpu.upper() == pool.gpu.upper()), pool.speed)

    @property
    def gpus(self) -> int:
        return sum(pool.gpus for pool in self.cluster)

    @property
    def stops_jobs(self) -> bool:
        """Whether it can matter that a job is resumable."""
        return self.rules.preemption or bool(self.events or self.failures)

    @property
    def host_names(self) -> list[str]:
        return [name for pool in self.cluster for name in pool.host_names]

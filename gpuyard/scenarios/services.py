"""Inference services: a daily curve of demand, and the replicas that ask for GPUs to meet it."""

import math
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field, field_validator

from gpuyard.scenarios.cluster import MAX_GPUS
from gpuyard.scenarios.documents import Model
from gpuyard.scenarios.durations import HOUR, LONGEST, MINUTE, Duration
from gpuyard.scenarios.jobs import DEFAULT_TEAM, MAX_PRIORITY, whole_or_slice, with_all_columns

MAX_REPLICA_HOURS = 50_000_000


class Service(Model):
    name: str = Field(min_length=1)
    team: str = DEFAULT_TEAM
    gpus: float = Field(default=1, gt=0, le=MAX_GPUS)
    gpu_types: str | None = None
    peak_replicas: int = Field(ge=1, le=MAX_GPUS)
    trough: float = Field(default=0.2, ge=0, le=1)
    peak_hour: float = Field(default=14, ge=0, le=24)
    scaling: Literal["reserved", "elastic"] = "elastic"
    lead: Duration = 5 * MINUTE
    priority: int = Field(default=10, ge=-MAX_PRIORITY, le=MAX_PRIORITY)

    _whole = field_validator("gpus")(whole_or_slice)

    def demand(self, horizon: int) -> np.ndarray:
        """The replicas that are needed in each hour."""
        hours = np.arange(math.ceil(horizon / HOUR)) + 0.5
        height = (1 + np.cos((hours - self.peak_hour) * 2 * np.pi / 24)) / 2
        return self.peak_replicas * (self.trough + (1 - self.trough) * height)

    def replicas(self, horizon: int) -> pl.DataFrame:
        """A job for each spell in which a replica is wanted, submitted `lead` before it."""
        wanted = np.ceil(self.demand(horizon).round(9))
        if self.scaling == "reserved":
            wanted[:] = self.peak_replicas
        levels = np.arange(self.peak_replicas)[:, None] < wanted
        steps = np.diff(levels.astype(np.int8), prepend=0, append=0)
        first, end = np.nonzero(steps > 0)[1], np.nonzero(steps < 0)[1]
        spells = {"submit": np.maximum(0, first * HOUR - self.lead), "until": end * HOUR}
        jobs = pl.DataFrame(spells).with_columns(
            id=pl.format("{}#{}", pl.lit(self.name), pl.int_range(pl.len())),
            duration=LONGEST,
            gpus=self.gpus,
            priority=self.priority,
            team=pl.lit(self.team),
            kind=pl.lit("inference"),
            service=pl.lit(self.name),
            gpu_types=pl.lit(self.gpu_types and self.gpu_types.upper()),
        )
        return with_all_columns(jobs)

"""A seeded workload: funded jobs in bursts, debug jobs, and unallocated jobs that fill the rest.

Every default here is an input of the model, not a finding about a real cluster.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field, field_validator

from gpuyard.scenarios.cluster import MAX_GPUS, Pool
from gpuyard.scenarios.documents import Model
from gpuyard.scenarios.durations import DAY, HOUR, MINUTE, Duration, Span

Fraction = Annotated[float, Field(ge=0, le=1)]
Load = Annotated[float, Field(ge=0, le=100)]
Spread = Annotated[float, Field(ge=0, le=4)]
Sizes = dict[Annotated[int, Field(ge=1, le=MAX_GPUS)], Annotated[float, Field(gt=0, le=1e9)]]

SHORTEST, LONGEST = MINUTE, 7 * DAY
LONGEST_DEBUG = 15 * MINUTE
DEBUG_SIZES = {1: 70.0, 2: 15.0, 4: 10.0, 8: 5.0}
BURST_MEMORY = 0.7  # correlation of a team's activity from one day to the next
USERS_PER_TEAM = 10


class Generate(Model):
    """A load is work offered / work that the cluster can do, counting each pool's speed."""

    funded_load: Load = 0.8
    unallocated_load: Load = 0.8
    debug_per_gpu_day: Load = 0.35
    sizes: Sizes = {1: 40, 2: 15, 4: 13, 8: 22, 16: 6, 32: 3, 64: 1}
    unallocated_sizes: Sizes = {1: 45, 2: 17, 4: 14, 8: 24}
    duration_median: Span = 90 * MINUTE
    duration_sigma: Spread = 1.3
    estimated: Fraction = 1.0
    estimate_bias: float = Field(default=0.3, ge=-4, le=4)
    estimate_sigma: Spread = 0.7
    min_runtimes: tuple[Span, ...] = (HOUR, 2 * HOUR, 4 * HOUR, 8 * HOUR)
    burstiness: Spread = 0.4
    daily_swing: Fraction = 0.4
    weekend_dip: Fraction = 0.3
    patience: Duration = 3 * HOUR
    high_priority: Fraction = 0.15
    one_gpu_type: Fraction = 0.15

    @field_validator("sizes", "unallocated_sizes", "min_runtimes")
    @classmethod
    def _some(cls, choices: Any) -> Any:
        if not choices:
            raise ValueError("give at least one")
        return choices


class Generator:
    """Draws job tables for one cluster and its teams' shares."""

    def __init__(
        self, settings: Generate, pools: Sequence[Pool], shares: Mapping[str, float], horizon: int
    ) -> None:
        self.settings, self.pools, self.shares, self.horizon = settings, pools, shares, horizon
        self.gpus = sum(pool.gpus for pool in pools)
        self.capacity = sum(pool.gpus * pool.speed for pool in pools)
        self.host = max(pool.gpus_per_host for pool in pools)
        self.largest = max(pool.gpus for pool in pools)
        normal = np.linspace(-6, 6, 1201)
        density = np.exp(-(normal**2) / 2)
        self.mean_duration = {
            gang: float(np.average(self._durations(normal, np.array(gang)), weights=density))
            for gang in (False, True)
        }

    def expected_jobs(self) -> float:
        streams = (stream for share in self.shares.values() for stream in self._streams(share))
        return sum(rate for _, _, rate in streams) * self.horizon

    def draw(self, seed: int) -> pl.DataFrame:
        rng = np.random.default_rng(seed)
        parts = []
        for team, share in enumerate(self.shares.values()):
            activity = self._activity(rng)
            for stream, (gpus, odds), rate in self._streams(share):
                hours = np.repeat(np.arange(len(activity)), rng.poisson(rate * HOUR * activity))
                submit = hours * HOUR + rng.integers(HOUR, size=len(hours))
                sizes = rng.choice(gpus, len(hours), p=odds)
                parts.append(np.stack(np.broadcast_arrays(submit, sizes, team, stream)))
        jobs = np.concatenate(parts, axis=1)
        jobs = jobs[:, np.argsort(jobs[0], kind="stable")]
        return self._describe(rng, *jobs[:, jobs[0] < self.horizon])

    def _streams(self, share: float) -> list[tuple[int, tuple[np.ndarray, np.ndarray], float]]:
        """A team's funded (0), debug (1) and unallocated (2) jobs: sizes, and arrivals a second."""
        settings = self.settings
        funded = self._sizes(settings.sizes, max(8, 2 * share * self.gpus))
        spare = self._sizes(settings.unallocated_sizes, self.largest)
        work = share * self.capacity
        debug_rate = share * self.gpus * settings.debug_per_gpu_day / DAY
        return [
            (0, funded, work * settings.funded_load / self._mean_work(*funded)),
            (1, self._sizes(DEBUG_SIZES, self.host), debug_rate),
            (2, spare, work * settings.unallocated_load / self._mean_work(*spare)),
        ]

    def _sizes(self, weights: Mapping[int, float], limit: float) -> tuple[np.ndarray, np.ndarray]:
        limit = min(limit, self.largest)
        kept = {gpus: odds for gpus, odds in weights.items() if gpus <= limit} or {int(limit): 1}
        odds = np.array(list(kept.values()), dtype=float)
        return np.array(list(kept)), odds / odds.sum()

    def _mean_work(self, gpus: np.ndarray, odds: np.ndarray) -> float:
        duration = np.where(gpus > self.host, self.mean_duration[True], self.mean_duration[False])
        return float(odds @ (gpus * duration))

    def _durations(self, normal: np.ndarray, gang: np.ndarray) -> np.ndarray:
        median = self.settings.duration_median * (1 + gang)
        return np.clip(median * np.exp(self.settings.duration_sigma * normal), SHORTEST, LONGEST)

    def _activity(self, rng: np.random.Generator) -> np.ndarray:
        """A team's arrival rate by the hour, with mean 1. Time 0 is the start of a Monday."""
        settings = self.settings
        hours = np.arange(math.ceil(self.horizon / HOUR))
        days = hours // 24
        level = rng.standard_normal(days[-1] + 1)
        for day in range(1, len(level)):
            fresh = math.sqrt(1 - BURST_MEMORY**2) * level[day]
            level[day] = BURST_MEMORY * level[day - 1] + fresh
        burst = np.exp(settings.burstiness * level - settings.burstiness**2 / 2)
        daily = 1 + settings.daily_swing * np.cos((hours - 14) * 2 * np.pi / 24)
        weekly = (1 - settings.weekend_dip * (days % 7 >= 5)) / (1 - settings.weekend_dip * 2 / 7)
        return burst[days] * daily * weekly

    def _describe(
        self,
        rng: np.random.Generator,
        submit: np.ndarray,
        gpus: np.ndarray,
        team: np.ndarray,
        stream: np.ndarray,
    ) -> pl.DataFrame:
        settings, count = self.settings, len(submit)
        funded, debug, spare = stream == 0, stream == 1, stream == 2
        duration = np.where(
            debug,
            rng.uniform(SHORTEST, LONGEST_DEBUG, count),
            self._durations(rng.standard_normal(count), gpus > self.host),
        )
        error = rng.lognormal(settings.estimate_bias, settings.estimate_sigma, count)
        estimate = np.ceil(np.minimum(duration * error, 365 * DAY))
        asked = rng.choice(settings.min_runtimes, count)
        sizes = np.array([pool.gpus for pool in self.pools])
        pool = rng.choice(len(sizes), count, p=sizes / self.gpus)
        # A job that would need most of a pool is never tied to it.
        tied = ~debug & (rng.random(count) < settings.one_gpu_type) & (2 * gpus <= sizes[pool])
        types = pl.Series([*(pool.gpu.upper() for pool in self.pools), None], dtype=pl.String)
        teams = pl.Series(list(self.shares))
        users = pl.Series([f"{name}-{n}" for name in self.shares for n in range(USERS_PER_TEAM)])
        return pl.DataFrame(
            {
                "id": np.arange(count),
                "submit": submit,
                "duration": np.ceil(duration),
                "gpus": gpus,
                "team": teams.gather(team),
                "user": users.gather(
                    team * USERS_PER_TEAM + rng.integers(USERS_PER_TEAM, size=count)
                ),
                "min_runtime": np.select([funded, debug], [asked, LONGEST_DEBUG], 0),
                "priority": funded & (rng.random(count) < settings.high_priority),
                "kind": pl.Series(["batch", "debug"]).gather(debug.astype(int)),
                "gpu_types": types.gather(np.where(tied, pool, len(sizes))),
                "patience": pl.Series(np.where(spare, settings.patience, np.nan), nan_to_null=True),
                "estimate": pl.Series(
                    np.where(rng.random(count) < settings.estimated, estimate, np.nan),
                    nan_to_null=True,
                ),
            }
        )

"""A seeded workload: funded jobs in bursts, debug jobs, and unallocated jobs that fill the rest."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from gpuyard.scenarios.cluster import Pool
from gpuyard.scenarios.durations import DAY, HOUR, MINUTE
from gpuyard.scenarios.generator.settings import Generate
from gpuyard.scenarios.generator.traits import (
    DEBUG,
    FUNDED,
    SESSION,
    SPARE,
    SQUAT,
    SQUAT_MEAN,
    with_traits,
)

SHORTEST, LONGEST = MINUTE, 7 * DAY
LONGEST_DEBUG = 15 * MINUTE
DEBUG_SIZES = {1.0: 70.0, 2: 15.0, 4: 10.0, 8: 5.0}
BURST_MEMORY = 0.7  # correlation of a team's activity from one day to the next
USERS_PER_TEAM = 10


class Generator:
    """Draws job tables for one cluster and its teams' shares."""

    def __init__(
        self, settings: Generate, pools: Sequence[Pool], shares: Mapping[str, float], horizon: int
    ) -> None:
        self.settings, self.pools, self.shares, self.horizon = settings, pools, shares, horizon
        self.gpus = sum(pool.gpus for pool in pools)
        self.capacity = sum(pool.gpus * pool.speed for pool in pools)
        self.host = max(pool.gpus_per_host for pool in pools)
        self.largest = max(1 if pool.is_shared else pool.gpus for pool in pools)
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
        times, gpus, teams, streams = jobs[:, jobs[0] < self.horizon]
        described = self._describe(rng, times, gpus, teams.astype(int), streams)
        return with_traits(described, streams, self.settings, np.random.default_rng([seed, 7]))

    def _streams(self, share: float) -> list[tuple[int, tuple[np.ndarray, np.ndarray], float]]:
        """A team's streams of jobs: their sizes, and arrivals a second."""
        settings = self.settings
        funded = self._sizes(settings.sizes, max(8, 2 * share * self.gpus))
        spare = self._sizes(settings.unallocated_sizes, self.largest)
        work = share * self.capacity
        debug_rate = share * self.gpus * settings.debug_per_gpu_day / DAY
        sessions = share * self.gpus * settings.sessions_per_gpu_day / DAY
        squats = share * self.gpus * settings.squatting / (self.host * SQUAT_MEAN)
        rare = [(SESSION, DEBUG_SIZES, sessions), (SQUAT, {float(self.host): 1.0}, squats)]
        return [
            (FUNDED, funded, work * settings.funded_load / self._mean_work(*funded)),
            (DEBUG, self._sizes(DEBUG_SIZES, self.host), debug_rate),
            (SPARE, spare, work * settings.unallocated_load / self._mean_work(*spare)),
            *((kind, self._sizes(sizes, self.host), rate) for kind, sizes, rate in rare if rate),
        ]

    def _sizes(self, weights: Mapping[float, float], limit: float) -> tuple[np.ndarray, np.ndarray]:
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
        funded, debug, spare = stream == FUNDED, stream == DEBUG, stream == SPARE
        brief, normal = rng.uniform(SHORTEST, LONGEST_DEBUG, count), rng.standard_normal(count)
        error = rng.lognormal(settings.estimate_bias, settings.estimate_sigma, count)
        asked = rng.choice(settings.min_runtimes, count)
        sizes = np.array([pool.gpus for pool in self.pools])
        pool = rng.choice(len(sizes), count, p=sizes / self.gpus)
        # A job that would need most of a pool is never tied to it.
        tied = ~debug & (rng.random(count) < settings.one_gpu_type) & (2 * gpus <= sizes[pool])
        types = pl.Series([*(pool.gpu.upper() for pool in self.pools), None], dtype=pl.String)
        teams = pl.Series(list(self.shares))
        users = pl.Series([f"{name}-{n}" for name in self.shares for n in range(USERS_PER_TEAM)])
        user = team * USERS_PER_TEAM + rng.integers(USERS_PER_TEAM, size=count)
        if settings.repetition:
            normal = _with_habits(normal, user, gpus, settings.repetition, rng.spawn(1)[0])
        duration = np.where(debug, brief, self._durations(normal, gpus > self.host))
        estimate = np.ceil(np.minimum(duration * error, 365 * DAY))
        return pl.DataFrame(
            {
                "id": np.arange(count),
                "submit": submit,
                "duration": np.ceil(duration),
                "gpus": gpus,
                "team": teams.gather(team),
                "user": users.gather(user),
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


def _with_habits(
    normal: np.ndarray, user: np.ndarray, gpus: np.ndarray, part: float, rng: np.random.Generator
) -> np.ndarray:
    """The same distribution, with `part` of its variance shared by a user's jobs of one size."""
    kinds, kind = np.unique(np.stack([user, gpus]), axis=1, return_inverse=True)
    habits = rng.standard_normal(len(kinds.T))
    return math.sqrt(part) * habits[kind] + math.sqrt(1 - part) * normal

"""`workload.fill`: the teams and GPU types that a public log lacks, drawn by a seeded rule."""

import numpy as np
import polars as pl
from pydantic import Field

from gpuyard.scenarios.cluster import Amount
from gpuyard.scenarios.documents import Model
from gpuyard.scenarios.durations import MINUTE

BATCH_GAP = 10 * MINUTE
ANY_TYPE = "any"


class Fill(Model):
    """`teams` and `gpu_types` are names with their odds. The type `any` leaves a job free."""

    seed: int = Field(default=0, ge=0)
    teams: dict[str, Amount] = {}
    gpu_types: dict[str, Amount] = {}

    def apply(self, jobs: pl.DataFrame) -> pl.DataFrame:
        """Jobs of one size, submitted in a row with short gaps, are taken as one person's batch,
        and get one draw. A draw depends on no later job, and never on a duration."""
        continues = (pl.col("gpus").diff() == 0) & (pl.col("submit").diff() <= BATCH_GAP)
        batches = jobs.select((~continues.fill_null(False)).cum_sum()).to_series().to_numpy() - 1
        columns = {"team": self.teams, "gpu_types": self.gpu_types}
        for number, (column, odds) in enumerate(columns.items()):
            if odds:
                draws = np.random.default_rng([self.seed, number]).random(batches[-1] + 1)
                edges = np.cumsum(list(odds.values()))
                names = pl.Series(column, list(odds)).gather(edges.searchsorted(draws * edges[-1]))
                jobs = jobs.with_columns(names.gather(batches))
        if self.gpu_types:
            jobs = jobs.with_columns(pl.col("gpu_types").replace(ANY_TYPE, None).str.to_uppercase())
        return jobs

    @property
    def assumed(self) -> tuple[str, ...]:
        drawn = {"teams": self.teams, "GPU types that jobs ask for": self.gpu_types}
        return tuple(
            f"The {what} are not from the log: they are drawn at random, with seed {self.seed}."
            for what, odds in drawn.items()
            if odds
        )

"""The waits that a log itself recorded, to put beside the simulated ones."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gpuyard.scenarios import Scenario


def recorded_waits(scenario: Scenario, seeds: Sequence[int]) -> dict[str, dict[str, float]]:
    """Under the key `recorded`, as the measures define them. Empty if the log has none."""
    rows = []
    for seed in () if scenario.is_generated else seeds if scenario.is_seeded else seeds[:1]:
        counted = (pl.col("min_runtime") > 0) & (pl.col("submit") >= scenario.spec.warmup)
        waits = scenario.jobs(seed).filter(counted)["recorded_wait"].drop_nulls().to_numpy()
        if len(waits):
            rows.append([waits.mean(), *np.percentile(waits, [50, 90])])
    keys = ("wait_mean", "wait_p50", "wait_p90")
    return {"recorded": dict(zip(keys, np.mean(rows, 0).tolist(), strict=True))} if rows else {}

"""Invented job logs, busy enough to queue on one host."""

import numpy as np
import polars as pl

from tests.building import HOUR, pool

DAY = 24 * HOUR


def log(folder, days, jobs_a_day=40, seed=0):
    rng, count = np.random.default_rng(seed), days * jobs_a_day
    submit = np.sort(rng.integers(days * DAY, size=count))
    submit[[0, -1]] = 0, days * DAY - 1
    columns = {
        "id": range(count),
        "submit": submit,
        "duration": rng.integers(600, 3 * HOUR, size=count),
        "gpus": rng.choice([1, 1, 2, 2, 4, 8], size=count),
        "team": rng.choice(["a", "b", "c"], size=count),
    }
    pl.DataFrame(columns).write_csv(folder / "jobs.csv")
    return {"format": 1, "cluster": [pool()], "workload": {"jobs": str(folder / "jobs.csv")}}


def windowed_log(folder, windows, **more):
    """Two days to train on, and then as many test windows of a day as are asked for."""
    described = log(folder, 2 + windows, **more)
    periods = {"train": [0, "2d"], "validation": ["2d", "2d"], "test": ["2d", f"{2 + windows}d"]}
    described["workload"]["windows"] = {"periods": periods, "length": "1d", "lead_in": "1d"}
    return described

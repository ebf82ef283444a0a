"""Logs that a known cluster recorded, so that the right calibration is known."""

import numpy as np
import polars as pl
import yaml

import gpuyard
from gpuyard.baselines import play_baseline
from gpuyard.calibration import calibrate
from gpuyard.sim.run import Run
from tests.building import HOUR, pool

JOBS = 1200
CLUSTER = {"format": 1, "cluster": [pool(gpus_per_host=32)], "rules": {"preemption": False}}


def recorded_log(policy="easy-backfill", every=1100, users=("ann", "bo", "<b>cy", "di"), **hidden):
    """Jobs with the waits that they had under what is `hidden` from the calibration."""
    rng = np.random.default_rng(0)
    duration = rng.integers(600, 4 * HOUR, JOBS)
    jobs = pl.DataFrame(
        {
            "id": range(JOBS),
            "submit": rng.exponential(every, JOBS).cumsum().astype(int),
            "duration": duration,
            "estimate": duration + 600,
            "gpus": rng.choice([1, 1, 2, 4], JOBS),
            "user": rng.choice(users, JOBS),
        }
    )
    return replayed(jobs, policy, **hidden)


def replayed(jobs, policy="easy-backfill", **hidden):
    jobs = jobs.drop("recorded_wait", strict=False)
    truth = CLUSTER | {"workload": {"jobs": jobs.to_dicts()}} | hidden
    run = Run.start(gpuyard.load_scenario(truth), 0)
    play_baseline(run, policy)
    return jobs.with_columns(recorded_wait=run.outcomes()["first_start"] - jobs["submit"])


def imported(folder, jobs, **today):
    folder.mkdir()
    jobs.write_csv(folder / "jobs.csv")
    proposed = CLUSTER | {"workload": {"jobs": "jobs.csv"}}
    (folder / "scenario.yaml").write_text(yaml.safe_dump(proposed | {"rules": {}}))
    today = proposed | {"policy": "easy-backfill"} | today
    (folder / "today.yaml").write_text(yaml.safe_dump(today))
    return folder


def calibrated(folder, jobs, **today):
    return calibrate(imported(folder / "log", jobs, **today), folder / "out", threads=1)

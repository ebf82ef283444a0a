"""Fair share on each real log's test part, as it was recorded and as it is resampled.

    python -m benchmarks.real_logs [NAME...]

It prints Markdown. Each cell has the recorded windows' figure, and then the arrangements'.
"""

import sys

import numpy as np
import polars as pl

import gpuyard
from gpuyard.metrics.measures import measure, waits_of
from gpuyard.scenarios import Scenario, tracks
from gpuyard.scenarios.durations import DAY, HOUR, spoken
from gpuyard.scenarios.seeds import TEST_SEEDS
from gpuyard.sim.run import Run


def played(scenario: Scenario) -> tuple[pl.DataFrame, float, float]:
    """The measured jobs of all the samples, their load, and the mean occupancy."""
    tables, occupancies, seconds = [], [], 0
    for seed in scenario.independent_seeds(TEST_SEEDS[:10]):
        gpuyard.load_policy("fair-share").play(run := Run.start(scenario, seed))
        (counted, waits), spec = waits_of(run), run.scenario.spec
        hour = (pl.col("submit") - spec.warmup + scenario.window(seed).start) % DAY // HOUR
        jobs = run.jobs.select("gpus", "duration", hour=hour, wait=pl.Series(waits))
        tables.append(jobs.filter(counted))
        occupancies.append(measure(run)["occupancy"])
        seconds += spec.horizon - spec.warmup
    jobs = pl.concat(tables)
    load = (jobs["gpus"] * jobs["duration"]).sum() / seconds / scenario.spec.gpus
    return jobs, load, float(np.mean(occupancies))


def cells(jobs: pl.DataFrame, load: float, occupancy: float) -> list[str]:
    by_hour = np.bincount(jobs["hour"], minlength=24)
    return [
        f"{load:.2f}",
        f"{jobs['gpus'].mean():.1f}",
        f"{by_hour.max() / by_hour.mean():.1f}",
        f"{occupancy:.2f}",
        spoken(jobs["wait"].mean()),
        spoken(jobs["wait"].quantile(0.9)),
    ]


def main(names: list[str]) -> None:
    print("| log | load | GPUs a job | busiest hour / mean | occupancy | mean wait | p90 wait |")
    print("|---|" + "---:|" * 6)
    for name in names or tracks()["real-logs"]:
        both = (gpuyard.load_scenario(name, {"workload.resample": each}) for each in (False, True))
        pairs = zip(*(cells(*played(scenario)) for scenario in both), strict=True)
        print(f"| `{name}` | {' | '.join(map(' / '.join, pairs))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

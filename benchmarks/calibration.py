"""The figures of public logs from which the stress scenarios take their inputs. Prints Markdown.

    python benchmarks/calibration.py TRACES

Helios is left out: it is the unseen test.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import gpuyard
from gpuyard.scenarios.durations import DAY, spoken

LOGS = {
    "Philly": "philly/philly_df_schedule.csv",
    "ITP": "itp/raw-traces.tar.gz",
    "Alibaba": "alibaba2023/openb_pod_list_default.csv",
}


def jobs_of(path: Path) -> pl.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        gpuyard.import_log(path, folder)
        return gpuyard.load_scenario(folder).workload


def odds(values: np.ndarray) -> str:
    sizes, counts = np.unique(values, return_counts=True)
    shares = zip(sizes, 100 * counts / len(values), strict=True)
    return ", ".join(f"{size:g}: {share:.1f}" for size, share in shares if share >= 0.1)


def log_normal(values: np.ndarray) -> tuple[float, float]:
    return float(np.log(values).mean()), float(np.log(values).std())


def main(traces: Path) -> None:
    print("| log | figure | value |\n|---|---|---|")
    for name, file in LOGS.items():
        jobs = jobs_of(traces / file)
        gpus = jobs["gpus"].to_numpy()
        print(f"| {name} | GPUs, to a power of 2: % | {odds(2 ** np.log2(gpus).round())} |")
        mean, sigma = log_normal(jobs["duration"].to_numpy())
        print(f"| {name} | durations: median, sigma | {spoken(np.exp(mean))}, {sigma:.2f} |")
        daily = np.bincount(jobs["submit"].to_numpy() // DAY)
        busy_days = daily[daily > 0.01 * daily.max()]
        print(f"| {name} | sigma of log arrivals a day | {log_normal(busy_days)[1]:.2f} |")
    theta = pl.read_csv(traces / "thetagpu/data_thetagpu.csv").filter(
        pl.col("run_time") >= 60, pl.col("wall_time") > 0, new_status="Pass"
    )
    mean, sigma = log_normal((theta["wall_time"] / theta["run_time"]).to_numpy())
    print(f"| ThetaGPU | log of limit / run time: mean, sigma | {mean:.2f}, {sigma:.2f} |")
    speeds = json.loads((traces / "gavel/simulation_throughputs.json").read_text())

    def ratios(top: str, bottom: str, several: bool) -> np.ndarray:
        pairs = [
            (own["null"], speeds[bottom].get(model, {}).get("null"))
            for model, own in speeds[top].items()
            if model.endswith(", 1)") != several
        ]
        return np.percentile([a / b for a, b in pairs if a and b], [25, 50, 75]).round(2)

    print(f"| Gavel | V100 / P100, quartiles | {ratios('v100', 'p100', False)} |")
    print(f"| Gavel | spread / packed, quartiles | {ratios('v100_unconsolidated', 'v100', True)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

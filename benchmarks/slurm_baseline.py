"""The `slurm` baseline against a real Slurm, on 200 jobs that sleep. Prints Markdown.

    python -m benchmarks.slurm_baseline SEED SECONDS_OF_ARRIVALS

It takes about a quarter of an hour, in real time. As an operator would, it then imports Slurm's
accounting, nodes, shares and configuration, and simulates `today.yaml`.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gpuyard
from gpuyard.traces.slurm.sacct import COMMAND
from tests.servers import until
from tests.servers.slurm import local_slurm

HOSTS, JOBS = 4, 200
SETTINGS = (
    "PriorityWeightAge=1000",
    "PriorityWeightFairshare=10000",
    "PriorityWeightJobSize=1000",
    "PriorityMaxAge=10:00",
    "PriorityDecayHalfLife=10:00",
    "PriorityCalcPeriod=1",
    "SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1,bf_resolution=1",
)
LISTINGS = {"nodes": "scontrol show nodes", "shares": "sshare -a", "config": "scontrol show config"}


def record(folder: Path, seed: int, arrivals_s: int) -> None:
    rng = np.random.default_rng(seed)
    with local_slurm(HOSTS, *SETTINGS) as slurm:
        began = time.time()
        for submit in np.sort(rng.uniform(0, arrivals_s, JOBS)):
            time.sleep(max(0, began + submit - time.time()))
            gpus = int(rng.choice([1, 2, 4, 8, 16], p=[0.35, 0.2, 0.2, 0.2, 0.05]))
            options = (f"--cpus-per-task={8 * min(gpus, 8)}", f"--time={rng.choice([1, 2, 3])}")
            team, work = str(rng.choice(list("abc"), p=[0.5, 0.3, 0.2])), rng.integers(10, 45)
            slurm.submit(gpus, *options, account=team, work=f"sleep {work}")
        until(lambda: not slurm.jobs(), seconds=1200)
        sacct = COMMAND.replace("YYYY-MM-DD", "now-2hours").split()
        until(lambda: slurm.run(*sacct).count("COMPLETED") >= JOBS)
        (folder / "log").write_text(slurm.run(*sacct))
        for name, command in LISTINGS.items():
            (folder / name).write_text(slurm.run(*command.split()))


def main(folder: Path, seed: int, arrivals_s: int) -> None:
    record(folder, seed, arrivals_s)
    files = {name: folder / name for name in LISTINGS}
    today = gpuyard.import_log(folder / "log", folder / "out", preemption=False, **files).today
    real = gpuyard.load_scenario(today).jobs()["recorded_wait"].to_numpy()
    simulated = gpuyard.simulate(today)
    print(f"| {len(real)} jobs | real | `slurm` |\n|---|---:|---:|")
    print(f"| mean wait, s | {real.mean():.1f} | {simulated['wait_mean']:.1f} |")
    print(f"| p90 wait, s | {np.percentile(real, 90):.1f} | {simulated['wait_p90']:.1f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), *map(int, sys.argv[1:]))

"""RLScheduler's test: mean bounded slowdown over ten windows of the `lublin_256` workload.

    python -m benchmarks.lublin lublin_256.swf

The agent is trained and validated on the rows before the first window. Prints Markdown.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import gpuyard

FIRST_ROWS, JOBS = (1981, 2756, 4299, 8850, 3316, 2714, 5228, 7762, 4022, 7085), 1024
TRAINING_SEEDS, STEPS = range(3), 5_000_000


def rows_as_scenario(log: Path, folder: Path, first: int, count: int, **workload: Any) -> Any:
    """256 processors with no host boundaries, no preemption, and true run times known."""
    if not (folder / "jobs.csv").exists():
        gpuyard.import_log(log, folder, preemption=False)
    jobs = gpuyard.load_scenario(folder).jobs().select("id", "submit", "duration", "gpus")
    jobs.slice(first, count).write_csv(folder / f"{first}.csv")
    changes = {"estimates": "exact", "workload": {"jobs": f"{first}.csv", **workload}}
    return gpuyard.load_scenario(folder, changes)


def windows(log: Path, folder: Path) -> list[Any]:
    return [rows_as_scenario(log, folder, first, JOBS) for first in FIRST_ROWS]


def slowdown(scenarios: list[Any], policy: Any) -> float:
    return float(np.mean([gpuyard.simulate(s, policy)["bounded_slowdown"] for s in scenarios]))


def main(log: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        split = {"train": 70, "validation": 30, "test": 0}
        drawn = {"jobs": 512, "split": split, "training_load_scale": (0.8, 1.4)}
        earlier = rows_as_scenario(log, folder, 0, min(FIRST_ROWS), windows=drawn)
        tested = windows(log, folder)
        print("| | mean bounded slowdown |\n|---|---:|")
        for policy in ("fifo", "easy-backfill", "sjf", "fair-share", "pretrained"):
            print(f"| `{policy}` | {slowdown(tested, policy):.2f} |", flush=True)
        for seed in TRAINING_SEEDS:
            options = {"algo": "es", "measure": "bounded_slowdown", "episodes": 8, "sigma": 4}
            agent = gpuyard.train(
                earlier, steps=STEPS, seed=seed, out=folder / str(seed), **options
            )
            print(f"| an agent, training seed {seed} | {slowdown(tested, agent):.2f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

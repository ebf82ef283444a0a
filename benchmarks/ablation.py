"""What each of PPO's ideas is worth: train from zero without it. Prints Markdown.

    python -m benchmarks.ablation OUT

Every run has the same number of decisions. The figures are those of its last validation, and not
of its best, so that no run gains from being picked. Runs that are already in OUT are reused.
"""

import sys
from pathlib import Path
from typing import Any

import gpuyard
from gpuyard.training.checkpoints import RunFolder

STEPS, SEED = 20_000_000, 2
RUNS: dict[str, dict[str, Any]] = {
    "all of PPO": {},
    "without the entropy bonus": {"ent_coef": 0},
    "without forks": {"forks": 1},
    "without starting small": {"curriculum": False},
    "without multipliers": {"wait_penalty": 0},
    "without hidden layers": {"width": 0},
}


def main(out: Path) -> None:
    print("| | cost | with penalties |\n|---|---:|---:|")
    for name, options in RUNS.items():
        if not (folder := out / name.replace(" ", "-")).exists():
            gpuyard.train("ai2-256", out=folder, steps=STEPS, seed=SEED, threads=1, **options)
        last = RunFolder(folder).load_checkpoint()[1].curve[-1]
        print(f"| {name} | {last['cost']:.2f} | {last['score']:.2f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

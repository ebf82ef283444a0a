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

STEPS, SEEDS = 6_000_000, (0, 1)
RUNS: dict[str, tuple[str, dict[str, Any]]] = {
    "all of PPO": ("ai2-88", {}),
    "without the entropy bonus": ("ai2-88", {"ent_coef": 0}),
    "without forks": ("ai2-88", {"forks": 1}),
    "without multipliers": ("ai2-88", {"wait_penalty": 0}),
    "without hidden layers": ("ai2-88", {"width": 0}),
    "all of PPO, on three pools": ("ai2-256", {}),
    "without starting small": ("ai2-256", {"curriculum": False}),
}


def last_validation(folder: Path, scenario: str, **options: Any) -> dict[str, float]:
    if not folder.exists():
        gpuyard.train(scenario, out=folder, steps=STEPS, threads=1, **options)
    return RunFolder(folder).load_checkpoint()[1].curve[-1]


def main(out: Path) -> None:
    print("| | scenario | cost | with penalties |\n|---|---|---:|---:|")
    for number, (name, (scenario, options)) in enumerate(RUNS.items()):
        rows = [
            last_validation(out / f"{number}/seed-{seed}", scenario, seed=seed, **options)
            for seed in SEEDS
        ]
        cells = (", ".join(f"{row[key]:.2f}" for row in rows) for key in ("cost", "score"))
        print(f"| {name} | `{scenario}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Training speed on ai2-256, on every device here. Prints Markdown.

    python -m benchmarks.training [OTHER_CHECKOUT]

Rates are decisions per wall second: of the updates alone, and of the whole call, which also sets up
and validates. Runs begin from the hand-set weights, since a random policy's long queues would make
each decision slower. The peer is Stable-Baselines3's MaskablePPO with the same network. Given
another checkout, such as a worktree of an earlier commit, it measures that one's trainer too.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gpuyard

MLP, ATTENTION = {"steps": 6_000_000}, {"network": "attention", "steps": 3_000_000}
# A label, the options, and whether another checkout runs it too.
ON_CPU: list[tuple[str, dict[str, Any], bool]] = [
    ("`mlp`", MLP, True),
    ("`mlp`, one thread", MLP | {"threads": 1}, False),
    ("`attention`", ATTENTION, True),
    ("peer: `maskable-ppo`", {"algo": "maskable-ppo", "steps": 200_000}, False),
]
ON_GPU: list[tuple[str, dict[str, Any], bool]] = [
    ("`mlp`", {"steps": 15_000_000}, True),
    ("`attention`", ATTENTION | {"steps": 6_000_000}, True),
]


def rates(scenario: Any, options: dict[str, Any]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        options = {"first_guess": True, "device": "cpu"} | options
        short = options | {"steps": 1, "validation_seeds": 1, "changes": {"horizon": "8d"}}
        gpuyard.train(scenario, out=f"{folder}/to-compile", **short)
        began = time.perf_counter()
        gpuyard.train(scenario, out=f"{folder}/run", **options)
        seconds = time.perf_counter() - began
        board = EventAccumulator(f"{folder}/run/tensorboard/agent", {"scalars": 0}).Reload()
    steps, speeds = np.array([(e.step, e.value) for e in board.Scalars("train/steps_per_s")]).T
    return steps[-1] / (np.diff(steps, prepend=0) / speeds).sum(), steps[-1] / seconds


def row(label: str, options: dict[str, Any], checkout: Path) -> None:
    """Each in a process of its own, which imports that checkout."""
    command = [sys.executable, "-P", __file__, "--rates", json.dumps(options)]
    paths = os.pathsep.join(filter(None, [str(checkout), os.environ.get("PYTHONPATH")]))
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": paths})
    shown = " | ".join(f"{round(rate, -2):,.0f}" for rate in json.loads(printed))
    print(f"| {label} | {options['device']} | {shown} |", flush=True)


def main(other: str | None = None) -> None:
    print("| | device | updates alone | with validation |\n|---|---|---:|---:|")
    device, rows = ("cuda", ON_GPU) if torch.cuda.is_available() else ("cpu", ON_CPU)
    for label, options, compared in rows:
        row(label, options | {"device": device}, Path(__file__).parents[1])
        if other and compared:
            row(f"{label}, the other checkout", options | {"device": device}, Path(other))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--rates"]:
        print(json.dumps(rates("ai2-256", json.loads(sys.argv[2]))))
    else:
        main(*sys.argv[1:])

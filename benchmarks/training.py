"""Training speed on ai2-256, updates included, on every device here. Prints Markdown.

    python -m benchmarks.training

The peer is Stable-Baselines3's MaskablePPO with the same network. Rates are per wall second, on
all cores, and leave out set-up and validation.
"""

import time
from typing import Any

import torch

import gpuyard
from gpuyard.eval.workers import Workers, cores
from gpuyard.training.curriculum import build_curriculum
from gpuyard.training.learner import LearnerContext
from gpuyard.training.learners.maskable_ppo import MaskablePPOLearner
from gpuyard.training.learners.ppo import PPO
from gpuyard.training.options import Options

SECONDS = 8
WIDE = {"envs": 256, "rollout": 256, "width": 256, "minibatch": 16_384}
ON_DEVICE = WIDE | {"envs": 2048, "rollout": 32, "inference": "device"}
ATTENTION = ON_DEVICE | {"network": "attention", "width": 128}


def rate(scenario: Any, kind: Any, device: str, options: dict[str, Any]) -> float:
    workers = Workers()
    # A sensible start, since a random policy's long queues would make each decision slower.
    chosen = Options(first_guess=True, **options)
    curriculum = build_curriculum([scenario], chosen, workers)
    context = LearnerContext(
        chosen, curriculum, workers, torch.device(device), network=chosen.network
    )
    learner = kind(context)
    for number in (9, 10):  # to warm up
        learner.update(number, 0)
    steps, began = 0, time.perf_counter()
    while (seconds := time.perf_counter() - began) < SECONDS:
        number += 1
        steps += learner.update(number, 0)[0]
    return steps / seconds


def main() -> None:
    rows = [
        ("`ppo`", PPO, "cpu", {}),
        ("`ppo`, rollouts scored by PyTorch", PPO, "cpu", {"inference": "device", "rollout": 512}),
        ("`ppo`, bfloat16", PPO, "cpu", {"mixed_precision": True}),
        ("`ppo`, `attention`", PPO, "cpu", {"network": "attention", "envs": 256, "rollout": 128}),
        ("`ppo`, `graph`", PPO, "cpu", {"network": "graph", "envs": 256, "rollout": 32}),
        ("peer: `maskable-ppo`", MaskablePPOLearner, "cpu", {}),
    ]
    if torch.cuda.is_available():
        rows += [
            ("`ppo`", PPO, "cuda", {}),
            ("`ppo`, wide", PPO, "cpu", WIDE),
            ("`ppo`, wide", PPO, "cuda", WIDE),
            ("`ppo`, wide, scored by PyTorch", PPO, "cuda", ON_DEVICE),
            ("the same in bfloat16", PPO, "cuda", ON_DEVICE | {"mixed_precision": True}),
            ("`ppo`, wide `attention`", PPO, "cpu", ATTENTION),
            ("`ppo`, wide `attention`", PPO, "cuda", ATTENTION),
        ]
    print(f"| {cores()} cores | device | steps/s |\n|---|---|---:|")
    for name, kind, device, options in rows:
        steps = rate(gpuyard.load_scenario("ai2-256"), kind, device, options)
        print(f"| {name} | {device} | {round(steps, -2):,.0f} |", flush=True)


if __name__ == "__main__":
    main()

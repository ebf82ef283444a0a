"""What a researcher's own parts, views and forks cost, in steps of the native batch.

python -m benchmarks.environment [SCENARIO]

A native step is one environment's share of a step of the default batch. It is measured beside each
of the others, in CPU time, and each figure is the median of several rounds.
"""

import copy
import functools
import itertools
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

os.environ |= {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

import gymnasium as gym
import numpy as np

import gpuyard
from gpuyard.envs.view import TABLES

NUM_ENVS, ROUNDS, STEPS, FORKS = 16, 7, 100, 12


def read_everything(view: gpuyard.View) -> float:
    return sum(len(getattr(view, name)) for name in TABLES)


OPTIONS: dict[str, dict[str, Any]] = {
    'observation="packed"': {"observation": "packed"},
    'observation="graph"': {"observation": "graph"},
    "the docs' `observation=`": {"observation": lambda view: view.hosts.free.astype(np.float32)},
    "the docs' `reward=`": {"reward": lambda view: -view.losses["waste"]},
    "the docs' `candidates=`": {
        "candidates": lambda view: view.candidates[view.candidates.verb != "hold"]
    },
    "a reward that reads `view.jobs`": {
        "reward": lambda view: -float(view.jobs.gpus[view.jobs.status == "waiting"].sum())
    },
    "a reward that reads all of the view": {"reward": read_everything},
}


def seconds_each(work: Callable[[], Any], count: int) -> float:
    began = time.process_time()
    for _ in range(count):
        work()
    return (time.process_time() - began) / count


def stepper(scenario: Any, **options: Any) -> tuple[Any, Callable[[], float]]:
    """A batch past its warm-up, and what times a step of one of its envs. It takes action 1."""
    batch = gym.make_vec(
        "gpuyard/Cluster-v0", NUM_ENVS, scenario=scenario, warm_up_with="fair-share", **options
    )
    batch.reset(seed=0)
    (step := functools.partial(batch.step, np.ones(NUM_ENVS, int)))()
    return batch, lambda: seconds_each(step, STEPS) / NUM_ENVS


def main(name: str = "ai2-256") -> None:
    scenario = gpuyard.load_scenario(name)
    batch, native = stepper(scenario)

    def report(label: str, measure: Callable[[], float]) -> None:
        measure()
        pairs = [(measure(), native()) for _ in range(ROUNDS)]
        micros = 1e6 * statistics.median(ours for ours, _ in pairs)
        steps = statistics.median(ours / theirs for ours, theirs in pairs)
        print(f"| {label} | {micros:,.1f} | {steps:,.1f} |", flush=True)

    def read_views() -> float:
        total = 0.0
        for _ in range(STEPS // 4):
            batch.step(np.ones(NUM_ENVS, int))
            total += seconds_each(lambda: [read_everything(env.view()) for env in batch.envs], 1)
        return total / (STEPS // 4) / NUM_ENVS

    print(f"| on {name} | microseconds | native steps |\n|---|---:|---:|")
    report("a native step", native)
    for label, options in OPTIONS.items():
        report(f"a step with {label}", stepper(scenario, **options)[1])
    report("reading all of a view", read_views)
    env, seeds, kept = batch.envs[0], itertools.count(), []
    forks = {
        "`env.fork()`": env.fork,
        "`view.fork(seed)`": lambda: env.view().fork(next(seeds)),
        "`view.fork(seed, seconds=7200)`": lambda: env.view().fork(next(seeds), 7200),
        "`env.fork()`, each one kept": lambda: kept.append(env.fork()),
        "`copy.deepcopy(env)`": lambda: copy.deepcopy(plain),
    }
    plain = gym.make("gpuyard/Cluster-v0", scenario=scenario, warm_up_with="fair-share")
    plain.reset(seed=0)
    for label, fork in forks.items():
        report(label, functools.partial(seconds_each, fork, FORKS))
        kept.clear()


if __name__ == "__main__":
    main(*sys.argv[1:])

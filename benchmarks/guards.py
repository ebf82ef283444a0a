"""What each guard, and predicted durations, cost `tuned-linear`. Prints Markdown.

    python -m benchmarks.guards [guards | predictions]

Costs are geometric means on the validation seeds, and rates are per CPU-second.
"""

import dataclasses
import functools
import sys
import time
from collections.abc import Sequence
from typing import Any

import gpuyard
from gpuyard.envs.guards import GUARDS
from gpuyard.envs.rewards import fair_share_outcome
from gpuyard.metrics import Objective, Standing, outcome_of
from gpuyard.scenarios.seeds import VALIDATION_SEEDS
from gpuyard.sim.run import Run

GENERATED = (
    *("ai2-88", "ai2-256", "ai2-busy-256", "gangs", "bursty"),
    *("flaky", "inference-mix", "shared-gpus", "overloaded", "backlog"),
)
LOGS = ("philly", "thetagpu", "itp-02", "itp-04", "itp-06", "itp-07", "itp-08", "itp-09")


@functools.cache
def reference(name: str) -> tuple[Any, list[Any]]:
    scenario = gpuyard.load_scenario(name)
    seeds = scenario.independent_seeds(VALIDATION_SEEDS)
    return scenario, [fair_share_outcome(scenario, seed) for seed in seeds]


def row(label: str, policy: Any, names: Sequence[str], changes: Any = None) -> None:
    standings, decisions, seconds = [], 0, 0.0
    for name in names:
        scenario, theirs = reference(name)
        runs = []
        for each in theirs:
            run = Run.start(gpuyard.load_scenario(scenario, changes), each.seed, recorded=False)
            began = time.process_time()
            policy.play(run)
            seconds += time.process_time() - began
            decisions += run.state.world["decisions"]
            runs.append(outcome_of(run))
        standings.append(Objective().standing(runs, theirs, scenario.spec.rules.tick))
    passed = sum(not each.failed_gates for each in standings)
    speed = f"{decisions / 1e6:.1f} | {round(decisions / seconds, -3):,.0f}"
    print(
        f"| {label} | {Standing.over(standings).cost:.3f} | {passed} of {len(names)} "
        f"| {speed if decisions else '- | -'} | {seconds:.0f} |",  # a baseline's are not counted
        flush=True,
    )


def main(*parts: str) -> None:
    bare = dataclasses.replace(gpuyard.load_policy("tuned-linear"), guards=(), predicts=False)
    for policy in (bare, gpuyard.load_policy("qssf")):  # to compile
        policy.play(Run.start(gpuyard.load_scenario("ai2-88"), 0), until=3600)
    print("| | cost | gates passed | million decisions | a second | seconds |")
    print("|---|---:|---:|---:|---:|---:|")
    if "guards" in parts or not parts:
        for guards in [(), *((name,) for name in GUARDS), GUARDS[:2], GUARDS]:
            label = ", ".join(f"`{name}`" for name in guards) or "no guard"
            row(label, dataclasses.replace(bare, guards=guards), GENERATED)
    if "predictions" in parts or not parts:
        row("`tuned-linear` on the logs", bare, LOGS)
        row("with predicted durations", dataclasses.replace(bare, predicts=True), LOGS)
        row("with exact durations", bare, LOGS, {"rules.estimates": "exact"})
        for name in ("sjf", "qssf"):
            row(f"`{name}`", gpuyard.load_policy(name), LOGS)


if __name__ == "__main__":
    main(*sys.argv[1:])

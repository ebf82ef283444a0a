"""What a study is made of."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from gpuyard.policies import load_policy
from gpuyard.scenarios import Scenario
from gpuyard.sim.run import Run

Figures = dict[str, float | None]


class Study(NamedTuple):
    """`play(seed)` gives each arm's figures. `published` is what others reported for some.
    One that is `paired` asks how its last arm differs from its first."""

    title: str
    inputs: str
    play: Callable[[int], dict[str, Figures]]
    published: dict[str, str]
    paired: bool = False


def played(scenario: Scenario, jobs: pl.DataFrame, policy: str, seed: int) -> Run:
    """A finished run of these jobs in place of the scenario's own."""
    run = Run.start(dataclasses.replace(scenario, workload=jobs), seed, recorded=False)
    load_policy(policy).play(run)
    return run

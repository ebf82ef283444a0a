"""A what-if changes the rules and nothing else, so both sides must face the same jobs."""

import dataclasses
from collections.abc import Sequence

from gpuyard.errors import InputError
from gpuyard.policies import Policy
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.jobs import REQUIRED


def with_jobs_of(first: Scenario, second: Scenario) -> Scenario:
    """Generated jobs depend on the cluster and the budgets, so `second` takes those of `first`."""
    ours, theirs = first.spec, second.spec
    if first.is_generated and (ours.workload.generate, ours.horizon) == (
        theirs.workload.generate,
        theirs.horizon,
    ):
        known = {branch.name for branch in second.branches if branch.is_team}
        for team in (b.name for b in first.branches if b.is_team and b.name not in known):
            raise InputError(f"{second.name}: budgets: {first.name} has jobs of a team {team!r}")
        return dataclasses.replace(second, workload=first.workload)
    return second


def check_same_jobs(first: Scenario, second: Scenario, seed: int) -> None:
    ours, theirs = (scenario.jobs(seed).select(REQUIRED) for scenario in (first, second))
    if not ours.equals(theirs):
        raise InputError(
            f"{first.name} and {second.name} have different jobs ({len(ours):,} and "
            f"{len(theirs):,}), so they cannot be compared; give both the same workload and horizon"
        )


def distinct_seeds(seeds: Sequence[int], scenario: Scenario, *policies: Policy) -> Sequence[int]:
    """One is enough where all would give the same run."""
    varies = scenario.is_seeded or not all(policy.repeatable for policy in policies)
    return seeds if varies else seeds[:1]

"""A what-if changes one thing, so both sides face the same jobs unless that thing is demand."""

import dataclasses
from collections.abc import Hashable

import polars as pl

from gpuyard.errors import InputError
from gpuyard.scenarios import Scenario
from gpuyard.scenarios.generator.arrivals import Generator
from gpuyard.scenarios.jobs import REQUIRED, with_all_columns


def with_jobs_of(first: Scenario, second: Scenario) -> Scenario:
    """Generated jobs depend on the cluster and the budgets, so `second` draws its jobs for those
    of `first`. More hosts then bring no more jobs."""
    ours, theirs = first.workload, second.workload
    if not (isinstance(ours, Generator) and isinstance(theirs, Generator)):
        return second
    known = {branch.name for branch in second.branches if branch.is_team}
    for team in (team for team in ours.shares if team not in known):
        raise InputError(f"{second.name}: budgets: {first.name} has jobs of a team {team!r}")
    generator = Generator(theirs.settings, ours.pools, ours.shares, theirs.horizon)
    return dataclasses.replace(second, workload=generator)


def demand_of(scenario: Scenario, seed: int) -> Hashable:
    """Equal for two scenarios that are asked for the same work in the same measured time."""
    spec, jobs = scenario.spec, with_all_columns(scenario.jobs(seed))
    # How many rows a service's replicas take depends on its scaling, which is a rule.
    submitted = jobs.filter(pl.col("service").is_null()).select(REQUIRED)
    peaks = tuple(service.peak_replicas for service in spec.services)
    return submitted.hash_rows().sum(), peaks, spec.warmup, spec.horizon


def has_same_supply(first: Scenario, second: Scenario) -> bool:
    def supply(scenario: Scenario) -> object:
        spec = scenario.spec
        pools = [(pool.gpus, pool.speed) for pool in spec.cluster]
        return pools, spec.speeds, spec.capacity, spec.events, spec.failures, spec.cpu_hosts

    return supply(first) == supply(second)


def check_comparable(first: Scenario, second: Scenario) -> None:
    """For two scenarios whose demand differs: it may be more or less, but not something else."""

    def period(scenario: Scenario) -> object:
        spec = scenario.spec
        # That of a log in parts follows from its load.
        return spec.warmup, None if spec.workload.parts else spec.horizon, spec.workload.windows

    ours, theirs = first.workload, second.workload
    if isinstance(ours, Generator) != isinstance(theirs, Generator):
        cause = "one's are generated and the other's are logged"
    elif period(first) != period(second):
        cause = "they measure different periods; give both the same warmup, horizon and windows"
    elif (
        isinstance(ours, pl.DataFrame)
        and isinstance(theirs, pl.DataFrame)
        and 2 * len(ours.join(theirs, list(REQUIRED), "semi")) < min(len(ours), len(theirs))
    ):
        cause = "few jobs are in both; to change demand, use --set-b workload.load_scale=1.2"
    else:
        return
    raise InputError(f"{first.name} and {second.name} have different jobs: {cause}")

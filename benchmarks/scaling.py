"""Scenarios that are larger or more varied than usual, and what a policy takes to play them."""

import time
from typing import Any

import numpy as np

import gpuyard
from gpuyard.sim.run import Run

POOL = {"name": "main", "gpu": "H100", "hosts": 32, "gpus_per_host": 8}
DAYS = 3


def burst(jobs: int = 10_000, host: dict[str, int] | None = None, **most: int) -> Any:
    """Jobs that come at once to 32 hosts. Each asks for 1 to `most` of what is named there."""
    rng = np.random.default_rng(0)
    columns = {"gpus": rng.choice([1, 2, 4, 8], jobs), "duration": rng.integers(600, 14_400, jobs)}
    columns |= {"team": rng.choice(list("abcd"), jobs)}
    columns |= {name: rng.integers(1, limit + 1, jobs) for name, limit in most.items()}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    table = [dict(zip(columns, row, strict=True), id=n, submit=0) for n, row in enumerate(rows)]
    cluster = [POOL | (host or {"memory_gb": 4000})]
    return gpuyard.load_scenario({"format": 1, "cluster": cluster, "workload": {"jobs": table}})


def varied() -> dict[str, Any]:
    return {
        "plain": burst(),
        "memory varies, and never binds": burst(memory_gb=500),
        "memory and CPUs vary, and bind": burst(
            host={"memory_gb": 1000, "cpus": 96}, memory_gb=500, cpus=48
        ),
    }


def tenfold() -> dict[str, Any]:
    """`ai2-256` with no warm-up, and the same with ten times as much of one thing."""

    def changed(changes: dict[str, Any]) -> Any:
        return gpuyard.load_scenario("ai2-256", {"warmup": 0, "horizon": f"{DAYS}d"} | changes)

    pools = [pool.model_dump(exclude_defaults=True) for pool in changed({}).spec.cluster]
    shares = np.random.default_rng(0).lognormal(0, 1, 150).tolist()
    small = [pools[n % 3] | {"name": f"p{n}", "hosts": 1 + (n < 2)} for n in range(30)]
    return {
        "the usual": changed({}),
        "days": changed({"horizon": f"{10 * DAYS}d"}),
        "hosts, and so jobs": changed({"cluster": [p | {"hosts": 10 * p["hosts"]} for p in pools]}),
        "GPUs on a host, and so jobs": changed(
            {"cluster": [p | {"gpus_per_host": 80} for p in pools]}
        ),
        "pools": changed({"cluster": small}),
        "teams": changed({"budgets": {f"t{n}": share for n, share in enumerate(shares)}}),
        "funded jobs": changed({"workload.generate.funded_load": 7.6}),
    }


def seconds(scenario: Any, policy: str) -> float:
    """CPU time of a whole `simulate`."""
    began = time.process_time()
    gpuyard.simulate(scenario, policy)
    return time.process_time() - began


def per_decision(scenario: Any, policy: str, seeds: int = 3) -> tuple[float, float]:
    """Microseconds of CPU for each move or wait, and the mean demand."""
    player, runs = gpuyard.load_policy(policy), [Run.start(scenario, n) for n in range(seeds)]
    player.play(Run.start(burst(10), 0))  # loads the machine code
    began = time.process_time()
    for run in runs:
        player.play(run)
    took, worlds = time.process_time() - began, np.array([run.state.world for run in runs])
    decisions = worlds["decisions"].sum() or worlds["changes"].sum()
    return 1e6 * took / decisions, worlds["demand_time"].sum() / worlds["available_time"].sum()

"""Relatives of a generated scenario: a small one to learn on first, and random ones."""

import dataclasses
from typing import Any

import numpy as np

from gpuyard.scenarios import Scenario, load_scenario

SMALL_GPUS = 88
VARIANT_GPUS = (64, 640)
VARIANT_JOBS = 50_000  # a variant that would have more is made smaller, lest it take all the time
GPU_TYPES = (("H100", 1.0), ("B200", 1.6), ("B300", 2.0))
# What names hosts or pools, or is sized for the whole cluster.
SITE_KEYS = {"events", "services", "budget_changes", "capacity", "limits"}


def shrink(scenario: Scenario) -> Scenario | None:
    """The same workload on one small pool, or None if there is nothing to shrink."""
    spec = scenario.spec
    if not scenario.is_generated or spec.gpus <= SMALL_GPUS:
        return None
    pool = max(spec.cluster, key=lambda pool: (not pool.is_shared, pool.gpus))
    shares = [branch.share for branch in scenario.branches if branch.is_team]
    small = spec.model_dump(exclude=SITE_KEYS) | {
        "cluster": [pool.model_dump() | {"hosts": max(1, SMALL_GPUS // pool.gpus_per_host)}],
        "budgets": {f"team{index}": share for index, share in enumerate(shares)},
    }
    return dataclasses.replace(load_scenario(small), name=f"a small {scenario.name}")


def vary(scenario: Scenario, rng: np.random.Generator) -> Scenario:
    """A generated scenario with another size, GPU mix, budget tree, load and kind of job."""
    spec = scenario.spec.model_dump(exclude=SITE_KEYS)
    per_host = scenario.spec.cluster[0].gpus_per_host
    hosts = 2 ** rng.uniform(*np.log2(VARIANT_GPUS)) / per_host
    types = rng.permutation(len(GPU_TYPES))[: rng.integers(1, len(GPU_TYPES) + 1)]
    spec["cluster"] = [
        {
            "name": GPU_TYPES[kind][0].lower(),
            "gpu": GPU_TYPES[kind][0],
            "speed": GPU_TYPES[kind][1],
            "hosts": max(1, round(hosts * part)),
            "gpus_per_host": per_host,
        }
        for kind, part in zip(types, rng.dirichlet([5] * len(types)), strict=True)
    ]
    spec["budgets"] = _budgets(rng)
    settings = spec["workload"]["generate"]
    settings["funded_load"] *= rng.uniform(0.9, 1.08)
    settings["burstiness"] = rng.uniform(0.2, 0.7)
    settings["duration_median"] *= 2 ** rng.uniform(-1, 1)
    settings["duration_sigma"] = rng.uniform(1, 1.8)
    settings["debug_per_gpu_day"] *= 2 ** rng.uniform(-1, 1)
    tilt = rng.uniform(-0.3, 0.5)  # towards small jobs, or gangs
    for key in ("sizes", "unallocated_sizes"):  # a variant has no shared GPUs
        settings[key] = {gpus: odds for gpus, odds in settings[key].items() if gpus >= 1} or {1: 1}
    settings["sizes"] = {gpus: odds * gpus**tilt for gpus, odds in settings["sizes"].items()}
    settings["repetition"] = rng.uniform(0, 0.7)
    # Some clusters look like a plain job log: no spare work, no useful estimates, one protection.
    if rng.random() < 0.3:
        settings |= {
            "unallocated_load": 0,
            "estimated": 0,
            "high_priority": 0,
            "min_runtimes": [spec["rules"]["max_min_runtime"]],
        }
    if (excess := len(load_scenario(spec).jobs(0)) / VARIANT_JOBS) > 1:
        for pool in spec["cluster"]:
            pool["hosts"] = max(1, int(pool["hosts"] / excess))
    return dataclasses.replace(load_scenario(spec), name=f"a variant of {scenario.name}")


def _budgets(rng: np.random.Generator) -> dict[str, Any]:
    shares = rng.lognormal(0, rng.uniform(0.3, 1.2), rng.integers(6, 40))
    teams = {f"team{index}": float(share) for index, share in enumerate(shares)}
    if rng.random() < 0.4:
        return teams
    names = np.array_split(list(teams), rng.integers(2, 6))
    families = [{str(name): teams[name] for name in family} for family in names]
    return {
        f"lab{index}": {"share": sum(family.values()), "children": family}
        for index, family in enumerate(families)
    }

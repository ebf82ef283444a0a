"""The groups of like jobs, and what each needs in each pool."""

from typing import Any

import numpy as np
import polars as pl

from gpuyard.scenarios import Scenario
from gpuyard.scenarios.cluster import Pool
from gpuyard.scenarios.spec import Spec
from gpuyard.sim import records
from gpuyard.sim.records import NONE, new_table
from gpuyard.sim.shapes import REQUEST, shape_in

ASKED = (*REQUEST, "paced_as")
AMOUNTS = ("hosts", "gpus", "cpus", "memory", "speed", "gpu_memory")


def with_groups(scenario: Scenario, table: pl.DataFrame) -> pl.DataFrame:
    """Number the groups: the funded ones first, by team and then by falling priority."""
    teams = {b.name: index for index, b in enumerate(scenario.branches) if b.is_team}
    funded = pl.col("min_runtime") > 0
    job_class = (
        pl.when(~funded)
        .then(records.UNALLOCATED)
        .when(pl.col("kind") == "debug")
        .then(records.DEBUG)
        .when(pl.col("gpus") < records.LARGE_GPUS)
        .then(records.SMALL)
        .otherwise(records.LARGE)
    )
    # An amount that no pool limits must not split the groups.
    unlimited = [
        pl.lit(None, pl.Float64).alias(name)
        for name in ("cpus", "memory_gb")
        if all(getattr(pool, name) is None for pool in scenario.spec.cluster)
    ]
    table = table.with_columns(
        *unlimited,
        team=pl.col("team").replace_strict(teams, return_dtype=pl.Int64),
        job_class=job_class,
        serves=pl.when(pl.col("kind") == "inference").then(True),
        paced_as=pl.when(pl.col("workload").is_in(list(scenario.spec.speeds))).then("workload"),
    ).with_columns(
        owner=pl.when(funded).then("team").otherwise(len(scenario.branches)),
        order=pl.when(funded).then(-pl.col("priority")).otherwise(0),
    )
    asked = [
        name for name in (*ASKED, "serves", "host_set") if name in table
    ]  # a snapshot has the last
    key = ["owner", "order", "job_class", *(name for name in asked if table[name].count())]
    numbers = table.select(key).unique().sort(key).with_row_index("group")
    return table.join(numbers, on=key, how="left", nulls_equal=True, maintain_order="left")


def groups_and_needs(
    spec: Spec, table: pl.DataFrame, caps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`caps` has the most that each team's funded jobs may ever have at once."""
    requests = table.unique("group").sort("group").select("team", "job_class", *ASKED)
    keys = requests.select(ASKED).rows()
    rows = {key: row for row, key in enumerate(dict.fromkeys(keys))}
    distinct = new_table("needs", len(rows) * len(spec.cluster), ready_version=NONE)
    unit = spec.unit
    found = [
        _need(spec, unit, pool, dict(zip(ASKED, key, strict=True)))
        for key in rows
        for pool in spec.cluster
    ]
    for name, values in zip(AMOUNTS, zip(*found, strict=True), strict=False):
        distinct[name] = values
    needs = distinct.reshape(len(rows), len(spec.cluster))[[rows[key] for key in keys]]
    team, job_class = (requests[name].to_numpy() for name in ("team", "job_class"))
    over = (needs["hosts"] * needs["gpus"] > caps[team, None]).T & (
        job_class != records.UNALLOCATED
    )
    needs["hosts"][over.T] = 0
    width = needs["hosts"]
    groups = new_table(
        "groups",
        len(requests),
        team=team,
        job_class=job_class,
        size=np.log2(requests["gpus"].ceil().to_numpy()),
        top_speed=needs["speed"].max(axis=1),
        gpu_memory=requests["gpu_memory_gb"].fill_null(0).to_numpy(),
        pools=(width > 0) @ (1 << np.arange(len(spec.cluster))),
        constrained=(width == 0).any(axis=1),
        gang=(width > 1).any(axis=1) & (width != 1).all(axis=1),
        head=NONE,
        tail=NONE,
    )
    return groups, needs.ravel()


def _need(spec: Spec, unit: int, pool: Pool, request: dict[str, Any]) -> tuple[float, ...]:
    shape, slicing = shape_in(pool, request), pool.slicing
    speed = spec.speed(request["paced_as"], pool)
    if isinstance(shape, str):
        return 0, 0, 0, 0, speed, slicing.memory_gb
    hosts, gpus, cpus, memory = shape
    speed *= min(1, slicing.compute / min(1, request["gpus"]))
    return hosts, gpus * unit // slicing.slices, cpus, memory, speed, slicing.memory_gb

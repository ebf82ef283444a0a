"""The groups of like jobs, and what each needs in each pool."""

from typing import Any

import numpy as np
import polars as pl

from gpuyard.scenarios import Scenario
from gpuyard.scenarios.cluster import Pool
from gpuyard.scenarios.spec import Spec
from gpuyard.sim.build.limits import apply_limits, limit_keys
from gpuyard.sim.build.shapes import REQUEST, shape_in
from gpuyard.sim.tables import records
from gpuyard.sim.tables.records import LARGE_GPUS, NEVER, NONE, UNALLOCATED, new_table

ASKED = (*REQUEST, "paced_as")
LIMITS = ("cpus", "memory_gb")
AMOUNTS = ("hosts", "gpus", "cpus", "memory", "speed", "gpu_memory")


def with_groups(scenario: Scenario, table: pl.DataFrame) -> pl.DataFrame:
    """Number the groups: the funded ones first, by team and then by falling priority."""
    spec, teams = scenario.spec, {b.name: n for n, b in enumerate(scenario.branches) if b.is_team}
    places = table["team"].cast(pl.Enum(list(teams))).to_physical().to_numpy()
    team, funded = np.array(list(teams.values()))[places], table["min_runtime"].to_numpy() > 0
    job_class = np.select(
        [~funded, (table["kind"] == "debug").to_numpy(), table["gpus"].to_numpy() < LARGE_GPUS],
        [UNALLOCATED, records.DEBUG, records.SMALL],
        records.LARGE,
    )
    nothing = pl.Series([None], dtype=pl.Float64).new_from_index(0, len(table))
    # An amount that no pool limits must not split the groups.
    added = {
        name: nothing for name in LIMITS if all(getattr(p, name) is None for p in spec.cluster)
    }
    added["paced_as"] = (
        table["workload"].replace_strict({name: name for name in spec.speeds}, default=None)
        if spec.speeds
        else nothing
    )
    asked = [added[name] if name in added else table[name] for name in ASKED]
    keys = [
        np.where(funded, team, len(scenario.branches)),
        -table["priority"].to_numpy() * funded,
        job_class,
        *(_ordered(column) for column in asked if column.count()),
        (table["kind"] == "inference").to_numpy(),
        *([_ordered(table["host_set"])] if "host_set" in table else []),  # a snapshot has it
        *([limit_keys(spec.limits, table)] if spec.limits else []),
    ]
    numbers = {"team": team, "job_class": job_class, "group": _number_rows(keys)}
    columns = [column for column in table.get_columns() if column.name not in added | numbers]
    columns += [column.alias(name) for name, column in added.items()]
    return pl.DataFrame(columns + [pl.Series(*each) for each in numbers.items()])


def _ordered(column: pl.Series) -> np.ndarray:
    """Numbers in the order of a column's values, with nulls first."""
    numbers = column.rank("dense") if column.dtype == pl.String else column
    return np.nan_to_num(numbers.to_numpy(), nan=-1)


def _number_rows(keys: list[np.ndarray]) -> np.ndarray:
    """For each row, how many distinct rows sort before it."""
    order, begins = np.lexsort(keys[::-1]), np.zeros(len(keys[0]), bool)
    for key in keys:
        begins[1:] |= key[order[1:]] != key[order[:-1]]
    numbers = np.empty_like(order)
    numbers[order] = begins.cumsum()
    return numbers


def group_tables(
    scenario: Scenario, table: pl.DataFrame, caps: np.ndarray
) -> dict[str, np.ndarray]:
    """The groups, their needs and their limits.

    `caps` has the most GPUs that each team's funded jobs may ever have at once.
    """
    spec = scenario.spec
    first = pl.Series(np.unique(table["group"].to_numpy(), return_index=True)[1])
    requests = table[:, [*ASKED, "team", "job_class"]][first]
    keys = [row[: len(ASKED)] for row in requests.rows()]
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
    limits = apply_limits(scenario, table, first)
    most = np.minimum(limits.most_gpus, np.where(job_class == UNALLOCATED, NEVER, caps[team]))
    needs["hosts"][needs["hosts"] * needs["gpus"] > most[:, None]] = 0
    width = needs["hosts"]
    groups = new_table(
        "groups",
        len(requests),
        team=team,
        job_class=job_class,
        size=np.log2(np.ceil(requests["gpus"].to_numpy())),
        top_speed=needs["speed"].max(axis=1),
        gpu_memory=np.nan_to_num(requests["gpu_memory_gb"].to_numpy()),
        pools=(width > 0) @ (1 << np.arange(len(spec.cluster))),
        constrained=(width == 0).any(axis=1),
        gang=(width > 1).any(axis=1) & (width != 1).all(axis=1),
        head=NONE,
        tail=NONE,
        first_limit=limits.edges[:-1],
        end_limit=limits.edges[1:],
    )
    return {
        "groups": groups,
        "needs": needs.ravel(),
        "limits": limits.counters,
        "limit_links": limits.links,
    }


def _need(spec: Spec, unit: int, pool: Pool, request: dict[str, Any]) -> tuple[float, ...]:
    shape, slicing = shape_in(pool, request), pool.slicing
    speed = spec.speed(request["paced_as"], pool)
    if isinstance(shape, str):
        return 0, 0, 0, 0, speed, slicing.memory_gb
    hosts, gpus, cpus, memory = shape
    speed *= min(1, slicing.compute / min(1, request["gpus"]))
    return hosts, gpus * unit // slicing.slices, cpus, memory, speed, slicing.memory_gb

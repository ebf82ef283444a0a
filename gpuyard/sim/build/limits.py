"""The scenario's `limits` as counters: one for each limit, or for each of its users or teams."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from gpuyard.scenarios import Scenario
from gpuyard.scenarios.limits import Limit
from gpuyard.sim.tables.records import NEVER, SHORT, new_table


class GroupLimits(NamedTuple):
    """Group g's jobs are counted by `counters[links[edges[g]:edges[g + 1]]]`, and none of them can
    ever have more than `most_gpus[g]`."""

    counters: np.ndarray
    links: np.ndarray
    edges: np.ndarray
    most_gpus: np.ndarray


def limit_keys(limits: Sequence[Limit], table: pl.DataFrame) -> np.ndarray:
    """A number for each job, which is the same for jobs that the same counters count."""
    named = {name for limit in limits for name in limit.when.matches().meta.root_names()}
    jobs = table.select(sorted(named | {"user", "team"}))
    kinds = jobs.unique(maintain_order=True)  # far fewer than the jobs
    counted = (
        _counted(limits, kinds).group_by("row").agg(pl.col("counter").cast(pl.String).str.join(" "))
    )
    keys = np.zeros(len(kinds), np.int64)
    keys[counted["row"].to_numpy()] = counted["counter"].rank("dense").to_numpy()
    keyed = kinds.with_columns(key=keys)
    joined = jobs.join(keyed, jobs.columns, "left", nulls_equal=True, maintain_order="left")
    return joined["key"].to_numpy()


def apply_limits(scenario: Scenario, table: pl.DataFrame, first: pl.Series) -> GroupLimits:
    """`first` has the row of each group's first job in `table`, whose teams are numbers."""
    spec, most = scenario.spec, np.full(len(first), NEVER)
    if not spec.limits:
        edges = np.zeros(len(first) + 1, SHORT)
        return GroupLimits(new_table("limits", 0), new_table("limit_links", 0), edges, most)
    names = pl.Series([branch.name for branch in scenario.branches])
    jobs = table[first].with_columns(team=names.gather(table["team"].gather(first)))
    counted, unit = _counted(spec.limits, jobs), spec.unit
    groups, links = counted["row"].to_numpy(), counted["counter"].to_numpy().astype(SHORT)
    owners = counted.unique("counter").sort("counter")["limit"]
    limits = [spec.limits[index] for index in owners]
    counters = new_table(
        "limits",
        len(limits),
        max_gpus=[limit.max_gpus * unit if limit.max_gpus else NEVER for limit in limits],
        max_jobs=[limit.max_jobs or NEVER for limit in limits],
    )
    np.minimum.at(most, groups, counters["max_gpus"][links])
    return GroupLimits(counters, links, np.searchsorted(groups, np.arange(len(first) + 1)), most)


def _counted(limits: Sequence[Limit], jobs: pl.DataFrame) -> pl.DataFrame:
    """A row for each `row` of `jobs` and `counter` that counts it, in that order. A limit for each
    user does not count a job that has no user."""
    numbered = jobs.with_row_index("row")
    pairs = pl.concat(
        numbered.filter(limit.when.matches()).select(
            "row", limit=pl.lit(index), owner=pl.col(limit.per) if limit.per else pl.lit("")
        )
        for index, limit in enumerate(limits)
    ).drop_nulls()
    counter = pl.struct("limit", "owner").rank("dense") - 1
    return pairs.with_columns(counter=counter).sort("row", "counter")

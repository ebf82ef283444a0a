"""A scenario and its job table, turned into the state at time 0."""

import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from gpuyard.scenarios import Scenario
from gpuyard.scenarios.budgets import Branch
from gpuyard.scenarios.cluster import Pool
from gpuyard.scenarios.durations import WEEK
from gpuyard.scenarios.spec import Spec
from gpuyard.sim import records
from gpuyard.sim.records import NEVER, NONE, TABLES
from gpuyard.sim.state import State

UNLIMITED = 2**61
MAX_OFFERS = 4096
REQUEST = ("gpus", "hosts", "gpu_types", "gpu_memory_gb", "cpus", "memory_gb", "tolerations")


def build_state(scenario: Scenario, table: pl.DataFrame, log_entries: int) -> State:
    spec = scenario.spec
    table = _with_groups(scenario, table)
    requests = table.unique("group").sort("group").select("team", "job_class", *REQUEST)
    groups, needs = _groups(spec.cluster, requests.to_dicts())
    pools, hosts = _cluster(spec.cluster)
    offers = 6 * len(needs) + 2
    margin = 6 * spec.gpus + 4 * len(spec.events) + 2 * len(pools) + 8
    return State(
        {
            "worlds": _world(spec, scenario.branches, margin),
            "jobs": _jobs(spec, table),
            "hosts": hosts,
            "pools": pools,
            "branches": _branches(scenario.branches),
            "groups": groups,
            "needs": needs,
            "plans": _table("plans", 2 * len(needs), key=NONE),
            "slots": _table("slots", spec.gpus),
            "timers": _table("timers", len(table) + len(hosts), place=NONE),
            "outages": _outages(spec),
            "log": _table("log", log_entries + 2 * margin),
            "sortables": _table("sortables", max(spec.gpus + 1, offers)),
            "offers": _table("offers", max(offers, MAX_OFFERS)),
            "bars": _table("bars", len(hosts)),
            "chosen_hosts": _table("chosen_hosts", len(hosts)),
            "victims": _table("victims", spec.gpus),
        }
    )


def shape_in(pool: Pool, job: Mapping[str, Any]) -> tuple[int, int, int, int] | str:
    """The hosts that a job takes in a pool and its GPUs, CPUs and RAM on each, or why it cannot."""
    asked = math.ceil(job["gpus"])
    hosts = job["hosts"] or math.ceil(asked / pool.gpus_per_host)
    gpus = math.ceil(asked / hosts) if job["hosts"] or hosts == 1 else pool.gpus_per_host
    cpus, memory = (job[name] or 0 for name in ("cpus", "memory_gb"))
    if job["gpu_types"] and pool.gpu.upper() not in job["gpu_types"].split("|"):
        return f"its GPUs are {pool.gpu}, not {job['gpu_types']}"
    if untolerated := set(pool.taints) - set((job["tolerations"] or "").split("|")):
        return f"it has the taint {min(untolerated)}"
    if (job["gpu_memory_gb"] or 0) > pool.gb_per_gpu:
        return f"its GPUs have {pool.gb_per_gpu:g} GB of memory, not {job['gpu_memory_gb']:g}"
    if hosts > pool.hosts or gpus > pool.gpus_per_host:
        return f"it has {pool.hosts} x {pool.gpus_per_host} GPUs, not {hosts} x {gpus}"
    each = math.ceil(round(cpus * 1000) / hosts), math.ceil(round(memory * 1000) / hosts)
    if each[0] > _thousandths(pool.cpus):
        return f"its hosts have {pool.cpus:g} CPUs, not {cpus / hosts:g}"
    if each[1] > _thousandths(pool.memory_gb):
        return f"its hosts have {pool.memory_gb:g} GB of RAM, not {memory / hosts:g}"
    return hosts, gpus, *each


def _thousandths(amount: float | None) -> int:
    return UNLIMITED if amount is None else round(amount * 1000)


def _table(name: str, length: int, **columns: Any) -> np.ndarray:
    table = np.zeros(length, TABLES[name])
    for column, values in columns.items():
        table[column] = values
    return table


def _with_groups(scenario: Scenario, table: pl.DataFrame) -> pl.DataFrame:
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
    ).with_columns(
        owner=pl.when(funded).then("team").otherwise(len(scenario.branches)),
        order=pl.when(funded).then(-pl.col("priority")).otherwise(0),
    )
    asked = [name for name in (*REQUEST, "host_set") if name in table]  # a snapshot has the last
    key = ["owner", "order", "job_class", *(name for name in asked if table[name].count())]
    numbers = table.select(key).unique().sort(key).with_row_index("group")
    return table.join(numbers, on=key, how="left", nulls_equal=True, maintain_order="left")


def _groups(pools: Sequence[Pool], requests: list[dict[str, Any]]) -> tuple[np.ndarray, np.ndarray]:
    keys = list(map(operator.itemgetter(*REQUEST), requests))
    distinct = dict(zip(keys, requests, strict=True))
    shapes = (shape_in(pool, request) for request in distinct.values() for pool in pools)
    sizes = np.array([(0, 0, 0, 0) if isinstance(s, str) else s for s in shapes], np.int64)
    rows = {key: row for row, key in enumerate(distinct)}
    sizes = sizes.reshape(-1, len(pools), 4)[[rows[key] for key in keys]].reshape(-1, 4)
    width = sizes[:, 0].reshape(-1, len(pools))
    groups = _table(
        "groups",
        len(requests),
        team=[request["team"] for request in requests],
        job_class=[request["job_class"] for request in requests],
        size=np.log2(np.ceil([request["gpus"] for request in requests])),
        pools=(width > 0) @ (1 << np.arange(len(pools))),
        constrained=(width == 0).any(axis=1),
        gang=(width > 1).any(axis=1) & (width != 1).all(axis=1),
        head=NONE,
        tail=NONE,
    )
    columns = dict(zip(("hosts", "gpus", "cpus", "memory"), sizes.T, strict=True))
    return groups, _table("needs", len(sizes), ready_version=NONE, **columns)


def _jobs(spec: Spec, table: pl.DataFrame) -> np.ndarray:
    rules = spec.rules
    asked = table["min_runtime"].to_numpy()
    protection = np.maximum(np.minimum(asked, rules.max_min_runtime), rules.checkpoint_every)
    copied = ("group", "team", "priority", "job_class", "submit", "resumable")
    return _table(
        "jobs",
        len(table),
        **{name: table[name].to_numpy() for name in copied},
        **dict.fromkeys(("hold_pool", "held_at", "first_start", "ended_at", "host"), NONE),
        gpus=table["gpus"].ceil().to_numpy(),
        exact_gpus=table["gpus"].to_numpy(),
        protection=np.where(asked > 0, protection, 0),
        estimate=table["duration" if rules.estimates == "exact" else "estimate"].fill_null(0),
        patience=table["patience"].fill_null(NEVER).to_numpy(),
        work=table["duration"].to_numpy(),
    )


def _cluster(cluster: Sequence[Pool]) -> tuple[np.ndarray, np.ndarray]:
    counts = np.array([pool.hosts for pool in cluster])
    sizes = np.array([pool.gpus_per_host for pool in cluster])
    pools = _table(
        "pools",
        len(cluster),
        first_host=counts.cumsum() - counts,
        end_host=counts.cumsum(),
        gpus_per_host=sizes,
        gpus=counts * sizes,
        free=counts * sizes,
        speed=[pool.speed for pool in cluster],
        holder=NONE,
        held_at=NONE,
        deadline_version=NONE,
    )
    pool_of = np.repeat(np.arange(len(cluster)), counts)
    gpus = sizes[pool_of]
    cpus = np.array([_thousandths(pool.cpus) for pool in cluster])[pool_of]
    memory = np.array([_thousandths(pool.memory_gb) for pool in cluster])[pool_of]
    hosts = _table(
        "hosts",
        len(pool_of),
        pool=pool_of,
        first_slot=gpus.cumsum() - gpus,
        gpus=gpus,
        free=gpus,
        free_cpus=cpus,
        free_memory=memory,
        soft=gpus,
        soft_cpus=cpus,
        soft_memory=memory,
    )
    return pools, hosts


def _branches(tree: Sequence[Branch]) -> np.ndarray:
    copied = ("parent", "weight", "share", "is_team")
    rows = _table("branches", len(tree), **{n: [getattr(b, n) for b in tree] for n in copied})
    rows["sorted_sibling"] = numbers = np.arange(len(tree))
    rows["first_child"] = np.searchsorted(rows["parent"], numbers, "left")
    rows["end_child"] = np.searchsorted(rows["parent"], numbers, "right")
    rows["teams"] = rows["is_team"]
    for index in range(1, len(tree)):
        rows["depth"][index] = rows["depth"][tree[index].parent] + 1
    for index in range(len(tree) - 1, 0, -1):
        rows["teams"][tree[index].parent] += rows["teams"][index]
    return rows


def _outages(spec: Spec) -> np.ndarray:
    events = sorted(spec.events, key=lambda event: event.at)
    numbers = {name: index for index, name in enumerate(spec.host_names if events else ())}
    return _table(
        "outages",
        len(events),
        at=[event.at for event in events],
        host=[numbers[event.host] for event in events],
        repair_after=[event.repair_after for event in events],
        drain=[event.drain is not None for event in events],
    )


def _world(spec: Spec, tree: Sequence[Branch], log_margin: int) -> np.ndarray:
    return _table(
        "worlds",
        1,
        **spec.rules.model_dump(exclude={"max_min_runtime", "evictable", "estimates"}),
        evict_any=spec.rules.evictable == "any",
        warmup=spec.warmup,
        horizon=spec.horizon or NEVER,
        gpus=spec.gpus,
        available=spec.gpus,
        teams=sum(branch.is_team for branch in tree),
        top_speed=max(pool.speed for pool in spec.cluster),
        log_margin=log_margin,
        week_end=spec.warmup + WEEK,
        ranked_at=NONE,
    )

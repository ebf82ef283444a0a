"""A scenario and its job table, turned into the state at time 0."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from gpuyard.scenarios import Scenario
from gpuyard.scenarios.cluster import Pool
from gpuyard.scenarios.durations import HOUR, WEEK
from gpuyard.scenarios.failures import Outage
from gpuyard.scenarios.spec import Spec
from gpuyard.sim.accounting.losses import LOSSES
from gpuyard.sim.build.budgets import budget_tables, tightest_caps
from gpuyard.sim.build.bundles import bundle_tables
from gpuyard.sim.build.capacity import resize_table
from gpuyard.sim.build.groups import group_tables, with_groups
from gpuyard.sim.build.jobs import job_rows, prediction_tables, term_tables
from gpuyard.sim.build.shapes import thousandths
from gpuyard.sim.tables.host_index import KINDS
from gpuyard.sim.tables.records import NEVER, NONE, OUTAGE, OUTAGES, new_table
from gpuyard.sim.tables.state import State

CANDIDATE_LIMIT, MAX_SIZE = 4096, 64
COPIED_RULES = ("window", "tick", "dispatch_delay", "startup", "checkpoint_every", "preemption")


def build_state(
    scenario: Scenario, table: pl.DataFrame, log_entries: int, outages: Sequence[Outage] = ()
) -> State:
    spec, tables = scenario.spec, budget_tables(scenario)
    table = with_groups(scenario, table)
    tables |= group_tables(scenario, table, tightest_caps(tables["branches"]))
    needs = tables["needs"]
    pools, hosts = _cluster(spec.cluster, spec.unit)
    slots, candidates = (
        sum(pool.gpus * pool.slicing.slices for pool in spec.cluster),
        6 * len(needs) + 2,
    )
    margin = 6 * slots + 4 * len(outages) + 2 * len(pools) + 8
    tables |= term_tables(spec, table) | {
        "jobs": job_rows(spec, table, needs),
        "hosts": hosts,
        "resizes": resize_table(spec),
        "pools": pools,
        "plans": new_table("plans", 2 * len(needs), key=NONE),
        "timers": new_table("timers", len(table) + len(hosts), place=NONE),
        "outages": np.array([o._replace(kind=OUTAGES.index(o.kind)) for o in outages], OUTAGE),  # type: ignore[arg-type]
    }
    tables |= bundle_tables(table, tables) | prediction_tables(table, tables["jobs"])
    levels = int(pools["gpus_per_host"].max()).bit_length()
    tables["host_bits"] = np.full(KINDS * levels * math.ceil(len(hosts) / 64), -1, np.int64)
    tables["refusals"] = new_table("refusals", levels * len(pools), made_at=NONE)
    lengths = {
        "line": len(tables["groups"]),
        "priced_hosts": len(hosts),
        "slots": slots,
        "heap": len(table),
        "notes": len(scenario.branches),
        "log": log_entries + 2 * margin,
        "sortables": max(slots + 1, candidates, len(scenario.branches)),
        "candidates": max(candidates, CANDIDATE_LIMIT),
        "bars": len(hosts),
        "chosen_hosts": len(hosts),
        "victims": slots,
        "served": len(spec.services) * math.ceil((spec.horizon or 0) / HOUR),
        "sizes": MAX_SIZE + 2,
        "accrued": len(LOSSES),
    }
    tables |= {name: new_table(name, length) for name, length in lengths.items()}
    return State(tables | {"worlds": _world(spec, tables, margin)})


def _cluster(cluster: Sequence[Pool], unit: int) -> tuple[np.ndarray, np.ndarray]:
    counts = np.array([pool.hosts for pool in cluster])
    sizes = np.array([pool.gpus_per_host * unit for pool in cluster])
    pools = new_table(
        "pools",
        len(cluster),
        first_host=counts.cumsum() - counts,
        end_host=counts.cumsum(),
        gpus_per_host=sizes,
        gpus=counts * sizes,
        free=counts * sizes,
        speed=[pool.speed for pool in cluster],
        rack=[(pool.hosts_per_rack or 0) * (pool.cross_rack_speed < 1) for pool in cluster],
        cross_rack_speed=[pool.cross_rack_speed for pool in cluster],
        time_slices=[pool.time_slices or 0 for pool in cluster],
        price=[pool.price or 0 for pool in cluster],
        holder=NONE,
        held_at=NONE,
        deadline_version=NONE,
        summed_at=NONE,
    )
    pool_of = np.repeat(np.arange(len(cluster)), counts)
    gpus = sizes[pool_of]
    cpus = np.array([thousandths(pool.cpus) for pool in cluster])[pool_of]
    memory = np.array([thousandths(pool.memory_gb) for pool in cluster])[pool_of]
    slots = np.array([pool.gpus_per_host * pool.slicing.slices for pool in cluster])[pool_of]
    hosts = new_table(
        "hosts",
        len(pool_of),
        pool=pool_of,
        first_slot=slots.cumsum() - slots,
        gpus=gpus,
        free=gpus,
        free_cpus=cpus,
        free_memory=memory,
        soft=gpus,
        soft_cpus=cpus,
        soft_memory=memory,
        last_clear=NONE,
    )
    return pools, hosts


def _world(spec: Spec, tables: dict[str, np.ndarray], log_margin: int) -> np.ndarray:
    rules, pools, jobs = spec.rules, tables["pools"], tables["jobs"]
    writing = rules.checkpoint_time if rules.checkpoint_every else 0
    capped = tables["branches"]["cap"].min() < NEVER or len(tables["limits"]) > 0
    per_pool = len(tables["ledgers"]) > 0
    rare = [pools["rack"], pools["price"], jobs["pinned"], jobs["exact_gpus"] < 1]
    rare += [tables["groups"]["gpu_memory"]]
    return new_table(
        "worlds",
        1,
        **{name: getattr(rules, name) for name in COPIED_RULES},
        restore_time=rules.restore_time,
        eviction_delay=rules.eviction_delay + min(rules.grace_period, rules.checkpoint_time),
        checkpoint_pause=writing * (rules.checkpoint_mode == "blocking"),
        checkpoint_lag=writing * (rules.checkpoint_mode == "async"),
        save_time=rules.checkpoint_time * rules.grace_saves * rules.preemption,
        grace_saves=rules.grace_saves,
        half_life=rules.half_life or 0,
        evict_any=rules.evictable == "any",
        evict_by_priority=rules.evictable == "priority",
        capped=capped,
        per_pool=per_pool,
        has_rare_features=capped or per_pool or len(tables["terms"]) or any(map(np.any, rare)),
        cpu_seats=spec.cpu_hosts.hosts * spec.cpu_hosts.sessions_per_host if spec.cpu_hosts else 0,
        warmup=spec.warmup,
        horizon=spec.horizon or NEVER,
        pause=NEVER,
        unit=spec.unit,
        gpus=pools["gpus"].sum(),
        available=pools["gpus"].sum(),
        teams=tables["branches"]["is_team"].sum(),
        top_speed=pools["speed"].max(),
        top_price=pools["price"].max(),
        log_margin=log_margin,
        week_end=spec.warmup + WEEK,
        ranked_at=NONE,
        noted_at=NONE,
    )

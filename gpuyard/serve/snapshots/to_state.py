"""A snapshot, checked and turned into the engine's state at that instant."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from gpuyard.scenarios import Scenario
from gpuyard.scenarios.budgets import MAX_TEAMS, flatten, is_per_pool, with_strangers
from gpuyard.scenarios.cluster import GPU_MEMORY_GB, MAX_GPUS, Pool
from gpuyard.scenarios.documents import Document, Place
from gpuyard.scenarios.durations import LONGEST, WEEK
from gpuyard.scenarios.jobs import COLUMNS, DEFAULT_TEAM, complete
from gpuyard.scenarios.spec import MAX_POOLS, Spec
from gpuyard.serve.snapshots.history import predict_from
from gpuyard.serve.snapshots.schema import Host, Job, Snapshot
from gpuyard.serve.snapshots.teams import team_namer
from gpuyard.serve.snapshots.to_state_kernels import PLACE, resume
from gpuyard.sim.build.initial_state import build_state
from gpuyard.sim.build.shapes import shape_in
from gpuyard.sim.run import Run
from gpuyard.sim.tables import records
from gpuyard.sim.tables.records import NONE

AMPLE = 1e9  # of whatever a host does not state
RACKS_AND_PRICE = ("hosts_per_rack", "cross_rack_speed", "price")
SHARED_BY_POOL = ("gpu", "gpus", "speed", "gpu_memory_gb", "taints", *RACKS_AND_PRICE)
LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")  # JSON can spell one
MAX_BARS = 100_000_000
JOB_COLUMNS: dict[str, Any] = {
    **{name: kind for name, kind in COLUMNS.items() if name in Job.__annotations__},
    **dict.fromkeys(("min_runtime", "estimate", "work_done"), pl.Float64),
    **dict.fromkeys(("queued_since", "held_at", "start"), pl.Int64),
    "host_set": pl.String,
    **dict.fromkeys(("has_run", "evictable"), pl.Boolean),
}


@dataclass(frozen=True)
class Restored:
    snapshot: Snapshot
    run: Run  # its jobs' `listed` is their place in the snapshot
    host_names: list[str]  # the snapshot's, in the engine's order
    may_wait: bool


def restore(document: Document, predicts: bool = False) -> Restored:
    return _Restorer(document).restore(predicts)


class _Restorer:
    def __init__(self, document: Document) -> None:
        self.error, self.snapshot = document.error, document.validate(Snapshot)
        self.team = team_namer(self.snapshot.budgets)
        self.pools, self.hosts = self._cluster()
        self.host_numbers = {host["name"]: number for number, host in enumerate(self.hosts)}
        self.table = self._job_table()
        self.numbers = np.argsort(self.table["listed"].to_numpy())  # by row in the snapshot

    def restore(self, predicts: bool) -> Restored:
        snapshot, scenario = self.snapshot, self._scenario()
        if snapshot.since > snapshot.now:
            raise self.error(("since",), "it is after now")
        self.state = state = build_state(scenario, self.table, 16 * len(self.hosts))
        world, jobs = state.world, state.jobs
        world["now"], world["origin"], world["arrived"] = snapshot.now, snapshot.since, len(jobs)
        into_week = (snapshot.now - snapshot.since) % WEEK
        world["week_end"] = snapshot.week_end or snapshot.now - into_week + WEEK
        jobs["queued_since"] = self.table["queued_since"].to_numpy()
        jobs["first_start"] = np.where(self.table["has_run"].fill_null(False), 0, NONE)
        jobs["held_at"] = self.table["held_at"].fill_null(NONE).to_numpy()
        jobs["start"] = self.table["start"].fill_null(0).to_numpy()
        state.predictions["done"] = done = self.table["work_done"].fill_null(0).to_numpy()
        state.predictions["stated"] += done * (jobs["estimate"] > 0)
        if predicts:
            predict_from(state, self.table, snapshot.history, self.team)
        self._bar_hosts()
        jobs["status"][state.groups["pools"][jobs["group"]] == 0] = records.REJECTED
        resume(state, self._places(), self._usage(scenario))
        # The engine takes a limit for reached only at its very number, and more may run already.
        state.limits["max_jobs"] = np.maximum(state.limits["max_jobs"], state.limits["jobs"])
        self._holds()
        world["ended"] = np.count_nonzero(jobs["status"] == records.REJECTED)
        busy = world["occupied"] > 0 or (jobs["status"] == records.DISPATCHED).any()
        run = Run(scenario, 0, self.table, state)
        return Restored(snapshot, run, list(self.host_numbers), bool(snapshot.may_wait or busy))

    def _cluster(self) -> tuple[list[Pool], list[Host]]:
        members: dict[str, list[Host]] = {}
        hosts, seen = self.snapshot.hosts, set()
        for row, host in enumerate(hosts):
            if host["name"] in seen:
                raise self.error(("hosts", row, "name"), f"two hosts are called {host['name']!r}")
            seen.add(host["name"])
            pool = members.setdefault(host.get("pool") or f"{host['gpus']} x {host['gpu']}", [])
            pool.append(host)
            for key in SHARED_BY_POOL:
                if host.get(key) != pool[0].get(key):
                    cause = f"it differs from that of {pool[0]['name']}, which is in the same pool"
                    raise self.error(("hosts", row, key), cause)
        if len(members) > MAX_POOLS or sum(host["gpus"] for host in hosts) > MAX_GPUS:
            limit = f"{MAX_POOLS} pools or {MAX_GPUS:,} GPUs"
            raise self.error(("hosts",), f"more than the limit of {limit}")
        pools = [_pool(name, own) for name, own in members.items()]
        return pools, [host for own in members.values() for host in own]

    def _job_table(self) -> pl.DataFrame:
        snapshot = self.snapshot
        given = set[str]().union(["id"], *snapshot.jobs)
        table = pl.DataFrame(snapshot.jobs, {k: v for k, v in JOB_COLUMNS.items() if k in given})
        absent = [pl.lit(None, v).alias(k) for k, v in JOB_COLUMNS.items() if k not in given]
        table = (
            table.with_columns(absent).with_row_index("listed").sort("submit", maintain_order=True)
        )
        asked = table.with_columns(
            pl.col("min_runtime").ceil(), duration=LONGEST, preemptible="evictable"
        )
        table = complete(asked, snapshot.rules).with_columns(
            *table.select(
                "listed", "estimate", "held_at", "start", "host_set", "has_run", "work_done"
            ),
            pl.col("gpu_types").str.to_uppercase(),
            # An eviction would end such a job for good, so it has to agree.
            pl.col("preemptible").fill_null(pl.col("resumable")),
            queued_since=table["queued_since"].fill_null(table["submit"]).clip(0, snapshot.now),
        )
        teams = {name: self.team(name) for name in table["team"].unique()}
        table = table.with_columns(pl.col("team").replace(teams))
        gpus, start = table["gpus"], table["start"]
        # A job that has been dispatched has its hosts already, and starts after the delays.
        rules = snapshot.rules
        latest = snapshot.now + rules.dispatch_delay + rules.eviction_delay + rules.grace_period
        for wrong, key, cause in (
            (~table["id"].is_first_distinct(), "id", "another job has it too"),
            ((gpus > 1) & (gpus != gpus.floor()), "gpus", "must be whole, or less than 1"),
            (table["hosts"] > gpus.ceil(), "hosts", "it is more than the job's GPUs"),
            (start < table["submit"], "start", "it is before the job was submitted"),
            (start > latest, "start", "it is after now"),
            (~table["host_set"].is_in(list(snapshot.host_sets)), "host_set", "no such host set"),
        ):
            if wrong.any():
                raise self.error(("jobs", table["listed"].filter(wrong)[0], key), cause)
        return table

    def _scenario(self) -> Scenario:
        snapshot = self.snapshot
        teams = sorted({*self.table["team"].unique(), *map(self.team, snapshot.usage)})
        budgets = with_strangers(snapshot.budgets, teams) or with_strangers(None, [DEFAULT_TEAM])
        branches = flatten(budgets)
        if is_per_pool(snapshot.budgets, ()):
            raise self.error(("budgets",), "a snapshot cannot have budgets per pool")
        known = [branch.name for branch in branches if branch.is_team]
        if broken := next(filter(LONE_SURROGATE.search, known), None):
            raise self.error(("budgets",), f"the name {broken!a} is not valid Unicode")
        if len(known) > MAX_TEAMS:
            raise self.error(("budgets",), f"more than the limit of {MAX_TEAMS:,} teams")
        rules = snapshot.rules.model_copy(update={"estimates": "given"})
        spec = Spec.model_construct(
            cluster=tuple(self.pools),
            rules=rules,
            budgets=budgets,
            limits=snapshot.limits,
            speeds=snapshot.speeds,
        )
        return Scenario("snapshot", spec, branches, self.table)

    def _numbers_of(self, names: Iterable[str], place: Place) -> list[int]:
        try:
            return [self.host_numbers[name] for name in names]
        except KeyError as error:
            raise self.error(place, f"no host is called {error.args[0]!r}") from None

    def _bar_hosts(self) -> None:
        """Close the hosts that are not up, and for each job those outside its host set."""
        state, sets = self.state, self.snapshot.host_sets
        states = [records.HOST_STATES.index(host.get("state", "up")) for host in self.hosts]
        state.hosts["state"] = states
        if len(sets) * len(states) > MAX_BARS:
            raise self.error(("host_sets",), f"sets x hosts is past the limit of {MAX_BARS:,}")
        bars = np.ones((1 + len(sets), len(states)), bool)
        bars[0] = False
        for row, (name, names) in enumerate(sets.items(), 1):
            bars[row, self._numbers_of(names, ("host_sets", name))] = False
        state.attach("bars", bars.ravel())
        rows = np.zeros(len(state.groups), np.int64)
        codes = {name: row for row, name in enumerate(sets, 1)}
        rows[state.jobs["group"]] = self.table["host_set"].replace_strict(codes, default=0)
        needs = state.needs.reshape(len(rows), len(self.pools))
        needs["barred"] = (rows * len(states))[:, None]
        enough = np.add.reduceat(~bars, state.pools["first_host"], axis=1)[rows] >= needs["hosts"]
        state.groups["pools"] &= enough @ (1 << np.arange(len(self.pools)))
        state.groups["constrained"] |= ~enough.all(axis=1)

    def _places(self) -> np.ndarray:
        """Where the jobs run. What is not ours, or cannot be charged or moved, shrinks its host."""
        state, places = self.state, []
        needs = state.needs.reshape(-1, len(self.pools))[["hosts", "gpus", "cpus", "memory"]]
        pool_of = state.hosts["pool"].tolist()
        taken = np.array(
            [_taken(host, self.pools[p]) for host, p in zip(self.hosts, pool_of, strict=True)]
        )
        in_use = taken[:, 0].tolist()
        groups, free_riders = state.jobs["group"], state.jobs["job_class"] == records.UNALLOCATED
        free_riders &= ~self.table["preemptible"].to_numpy()
        for row, job in enumerate(self.snapshot.jobs):
            if not job.get("on"):
                continue
            j, hosts = self.numbers[row], self._numbers_of(job["on"], ("jobs", row, "on"))
            p = pool_of[hosts[0]]
            width, *each = needs[groups[j], p].item()
            if "start" not in job:
                raise self.error(("jobs", row, "start"), "a job that is on hosts needs it")
            if not width:
                shape = shape_in(self.pools[p], self.table.row(int(j), named=True))
                if isinstance(shape, str):
                    raise self.error(("jobs", row, "on"), f"it cannot be on these hosts: {shape}")
                # It is larger than a cap allows, which stops a start and not a job that runs.
                width = needs["hosts"][groups[j], p] = shape[0]
            if len({pool_of[h] for h in hosts}) > 1 or not width == len(hosts) == len(set(hosts)):
                cause = f"it cannot be on these hosts: it takes {width} hosts of one pool"
                raise self.error(("jobs", row, "on"), cause)
            for h in hosts:
                in_use[h] += each[0]
            if not free_riders[j]:
                state.jobs["pool"][j] = p
                places += [(j, h) for h in hosts]
            else:
                state.jobs["status"][j] = records.REJECTED
                taken[hosts] += each
        self._shrink_hosts(taken, in_use)
        return np.array(places, PLACE)

    def _shrink_hosts(self, taken: np.ndarray, in_use: list[int]) -> None:
        state, hosts = self.state, self.state.hosts
        down = hosts["state"] == records.DOWN
        for h in np.flatnonzero(in_use > np.where(down, 0, hosts["gpus"]))[:1]:
            has = "is down" if down[h] else f"has {hosts['gpus'][h]}"
            place = ("hosts", self.snapshot.hosts.index(self.hosts[h]))
            raise self.error(place, f"{in_use[h]} of its GPUs are in use, and it {has}")
        gone = np.where(down, hosts["gpus"], taken[:, 0])
        state.pools["free"] -= np.add.reduceat(gone, state.pools["first_host"])
        state.world["available"] -= gone.sum()
        hosts["gpus"] -= taken[:, 0]
        for column, ending in enumerate(("", "_cpus", "_memory")):
            hosts[f"free{ending}"] -= taken[:, column]
            hosts[f"soft{ending}"] -= taken[:, column]

    def _usage(self, scenario: Scenario) -> np.ndarray:
        branches = self.state.branches
        usage: dict[str, Counter[str]] = defaultdict(Counter)
        for name, entry in self.snapshot.usage.items():
            usage[self.team(name)].update(entry)
        entries = [usage[branch.name] for branch in scenario.branches]
        for key in ("week_owed", "week_delivered"):
            branches[key] = [entry[key] for entry in entries]
        shortfalls = np.maximum(0, branches["week_owed"] - branches["week_delivered"])
        self.state.world["open_shortfall"] = shortfalls.cumsum()[-1]
        return np.array([round(entry["used"]) for entry in entries], np.int64)

    def _holds(self) -> None:
        """A hold lapses if its job has started or gone, one of its hosts is no longer up, or an
        earlier hold has its job or its pool."""
        state = self.state
        for row, hold in enumerate(self.snapshot.holds):
            j = self.table["id"].index_of(hold["job"])
            hosts = self._numbers_of(hold["hosts"], ("holds", row, "hosts"))
            if j is None or state.jobs["status"][j] != records.WAITING or not hosts:
                continue
            job, p = state.jobs[j], state.hosts["pool"][hosts[0]]
            need = state.needs[job["group"] * len(self.pools) + p]
            if job["hold_pool"] != NONE or state.pools["holder"][p] != NONE:
                continue
            rows = state.hosts[hosts]
            usable = (rows["pool"] == p) & (rows["state"] == records.UP)
            usable &= (rows["gpus"] >= need["gpus"]) & ~state.bars[need["barred"] + hosts]
            funded = job["job_class"] != records.UNALLOCATED
            if funded and usable.all() and len(set(hosts)) == need["hosts"]:
                job["hold_pool"], state.pools["holder"][p] = p, j
                state.pools["held_at"][p] = job["held_at"]
                state.hosts["held"][hosts] = True


def _pool(name: str, hosts: list[Host]) -> Pool:
    """It has as much of everything as the best of its hosts."""
    first = hosts[0]
    stated: dict[str, Any] = {
        key: max(_amount(host, key) for host in hosts)
        for key in ("cpus", "memory_gb")
        if any(host.get(key) is not None for host in hosts)
    }
    stated |= {key: value for key, value in first.items() if key in RACKS_AND_PRICE}
    return Pool.model_construct(
        name=name,
        gpu=first["gpu"],
        hosts=len(hosts),
        gpus_per_host=first["gpus"],
        speed=first.get("speed", 1.0),
        gpu_memory_gb=first.get("gpu_memory_gb") or GPU_MEMORY_GB.get(first["gpu"].upper(), AMPLE),
        taints=tuple(first.get("taints", ())),
        **stated,
    )


def _amount(host: Mapping[str, Any], key: str) -> float:
    return AMPLE if host.get(key) is None else host[key]


def _taken(host: Host, pool: Pool) -> list[int]:
    """The GPUs, and thousandths of CPUs and of GB, that our jobs cannot have on a host."""
    taken: Mapping[str, Any] = host.get("taken", {})
    lacks = (
        0 if most is None else round(1000 * (most - _amount(host, key) + taken.get(key, 0)))
        for key, most in (("cpus", pool.cpus), ("memory_gb", pool.memory_gb))
    )
    return [min(taken.get("gpus", 0), MAX_GPUS + 1), *lacks]

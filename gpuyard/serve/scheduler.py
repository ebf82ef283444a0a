"""`decide` with a memory, for a scheduler of one's own."""

import dataclasses
import math
import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuyard.policies import PolicyLike
from gpuyard.scenarios.documents import Document
from gpuyard.scenarios.durations import LONGEST
from gpuyard.serve.budgets import Budgeting
from gpuyard.serve.cluster import ClusterState, Job
from gpuyard.serve.consent import Evict, require_consent
from gpuyard.serve.ledger import Ledger
from gpuyard.serve.memory import Memory, Past
from gpuyard.serve.snapshots.decider import Decider, check_max_evictions
from gpuyard.serve.snapshots.decisions import Decisions
from gpuyard.serve.snapshots.schema import Snapshot
from gpuyard.serve.snapshots.to_state import Restored, restore
from gpuyard.sim.tables.records import REJECTED
from gpuyard.traces.nodes import Load, Node


class Scheduler:
    """A policy that keeps usage, holds and finished jobs from one snapshot to the next.

    Give it one cluster's snapshots in order of time. With a `state` folder, its memory outlasts
    the process. If the policy fails, or takes more than `timeout` seconds, fair share decides.
    """

    def __init__(
        self,
        policy: PolicyLike | Decider = "pretrained",
        *,
        state: str | os.PathLike[str] | None = None,
        timeout: float | None = None,
    ) -> None:
        self._decider = policy if isinstance(policy, Decider) else Decider(policy, timeout)
        self._ledger = Ledger(None if state is None else Path(state), "Scheduler")
        self._memory = Memory(self._ledger, self._decider.policy.predicts)
        self._turn = threading.Lock()
        self._last: ClusterState | None = None  # once its decisions were carried out

    def decide(self, snapshot: Mapping[str, Any], *, max_evictions: int | None = None) -> Decisions:
        """As `gpuyard.decide`. A snapshot that is refused leaves the memory as it was."""
        check_max_evictions(max_evictions)
        restored = restore(document := Document("snapshot", snapshot))
        given, cluster = restored.snapshot, _Cluster(restored)
        if given.rules.half_life and "usage" not in given.model_fields_set:
            cause = "Scheduler counts usage over the window, so give `usage` with a half-life"
            raise document.error(("rules", "half_life"), cause)
        budgeting = Budgeting(given.budgets, given.rules.window, self._ledger)
        with self._turn:
            if given.now < (last := self._ledger.load("now", 0)):
                raise document.error(("now",), f"it is before that of the last snapshot, {last}")
            self._ledger.save(now=given.now)
            if self._last:
                self._memory.recall(_meanwhile(self._last, cluster.state), budgeting, math.inf)
            past = self._memory.recall(cluster.state, budgeting)
            whole = self._completed(given, cluster.state, past, budgeting)
            decisions = self._decider.decide(whole, max_evictions)
            self._memory.keep(decisions["holds"])
            self._last = cluster.after(decisions)
        return decisions

    def close(self) -> None:
        """Let go of the `state` folder."""
        self._ledger.close()

    def _completed(
        self, given: Snapshot, state: ClusterState, past: Past, budgeting: Budgeting
    ) -> dict[str, Any]:
        """What the snapshot itself says goes before what is remembered."""
        usage = dict(past["usage"])
        for name, account in given.usage.items():
            usage[budgeting.team(name)] = usage.get(budgeting.team(name), {}) | account
        jobs = []
        for row in given.jobs:
            job = state.jobs[row["id"]]
            seconds, left_at = self._ledger.earlier_stays(job, state.now)
            earlier = {"has_run": True, "queued_since": left_at, "work_done": seconds}
            # The ledger keeps the min runtime that a stay began with.
            jobs.append(
                {**(earlier if seconds else {}), **row, "min_runtime": job.terms["min_runtime"]}
            )
        # Usage of the caller's own was not counted from when this ledger began.
        since = {"since": given.since} if any("used" in u for u in given.usage.values()) else {}
        own = {key: getattr(given, key) for key in given.model_fields_set}
        return {**past, **since, **own, "usage": usage, "jobs": jobs}


class _Cluster:
    """A snapshot in the ledger's terms. The engine says what a job occupies, and how fast it is."""

    def __init__(self, restored: Restored) -> None:
        snapshot, table, engine = restored.snapshot, restored.run.jobs, restored.run.state
        self._needs = engine.needs.reshape(-1, len(engine.pools))[["hosts", "gpus", "speed"]]
        self._pools = dict(zip(restored.host_names, engine.hosts["pool"].tolist(), strict=True))
        self._groups = dict(zip(table["id"], engine.jobs["group"].tolist(), strict=True))
        nodes = {
            h["name"]: Node(h["name"], h["gpu"], Load(h["gpus"]), is_up=h.get("state") != "down")
            for h in snapshot.hosts
        }
        self.state = ClusterState(snapshot.now, nodes, {})
        for (row, evictable), status, stated in zip(
            table.select("listed", "preemptible").rows(),
            engine.jobs["status"].tolist(),
            engine.predictions["stated"].tolist(),
            strict=True,
        ):
            given = snapshot.jobs[row]
            load = Load._make((given["gpus"], 0, 0))
            job = Job(given["id"], given.get("team", ""), given["submit"], 1, load)
            job.terms = {key: given.get(key) for key in ("min_runtime", "user", "work_done")}
            job.terms["estimate"] = min(stated, LONGEST) or None
            job.opted_in, job.spared = evictable, "" if evictable else "it is not evictable"
            job.blocked = "it can never run" if status == REJECTED else ""
            placed = given.get("on") and self._placed(job, given["on"], given["start"])
            self.state.jobs[job.id] = placed or job
        require_consent(self.state.jobs.values(), Evict.OPTED_IN)

    def after(self, decisions: Decisions) -> ClusterState:
        jobs = dict(self.state.jobs)
        started = {start["job"]: start for start in decisions["starts"]}
        for name, start in started.items():
            jobs[name] = self._placed(jobs[name], start["hosts"], self.state.now)
        for name, step in ((each["job"], each["step"]) for each in decisions["evictions"]):
            if name not in started or started[name]["step"] < step:  # or else it has moved
                jobs[name] = dataclasses.replace(jobs[name], on=(), blocked="it was evicted")
        return dataclasses.replace(self.state, jobs=jobs)

    def _placed(self, job: Job, hosts: list[str], start: int) -> Job:
        width, gpus, speed = self._needs[self._groups[job.id], self._pools[hosts[0]]].item()
        charged = width * gpus / job.load.gpus
        return dataclasses.replace(
            job, on=tuple(hosts), start=start, gpu_fraction=charged, speed=speed
        )


def _meanwhile(last: ClusterState, state: ClusterState) -> ClusterState:
    """How things stood between two snapshots, which may be hours apart. A job that has gone did as
    it was told until now, so one that starts and ends unseen is charged too."""
    jobs = {name: state.jobs.get(name, job) for name, job in last.jobs.items()}
    return ClusterState(state.now, last.nodes, jobs)

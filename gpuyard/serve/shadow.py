"""Shadow mode: what the policy would do, beside what the cluster's own scheduler does."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from gpuyard.scenarios.jobs import DEFAULT_TEAM
from gpuyard.serve.cluster import ClusterState, Job
from gpuyard.serve.snapshots.decisions import Moves

Line = tuple[str, Mapping[str, Any]]  # an event for the decision log, and its details


class Rewinder:
    """A scheduler fills GPUs the moment that they come free, so a pass would hardly ever see any.
    The policy is therefore asked as if the jobs that started since the last pass still waited."""

    def __init__(self) -> None:
        self._before: dict[str, Job] | None = None

    def rewind(self, state: ClusterState) -> tuple[ClusterState, list[Job]]:
        """The state without the latest starts, and the jobs that made them."""
        before, self._before = self._before, state.jobs
        if before is None:
            return state, []
        nodes, jobs, started = dict(state.nodes), dict(state.jobs), []
        for name, job in state.jobs.items():
            last = before.get(name)
            if not job.on or job.leaving or (last and last.on) or not nodes.keys() >= {*job.on}:
                continue
            if last and last.handed_over:
                continue
            # Where it could have gone is known only if a pass saw it wait.
            allowed = last.allowed if last and not last.blocked else frozenset(job.on)
            jobs[name] = dataclasses.replace(job, on=(), start=0, allowed=allowed)
            for host in job.on:
                used = nodes[host].used.plus(job.load, -1)
                nodes[host] = dataclasses.replace(nodes[host], used=used)
            started.append(job)
        return dataclasses.replace(state, nodes=nodes, jobs=jobs), started


def shadow_lines(state: ClusterState, decisions: Moves, started: list[Job]) -> list[Line]:
    """The events for the decision log, from which shadow_report.py works."""
    chosen = {each["job"] for each in decisions["starts"]}
    lines: list[Line] = []
    for each in decisions["evictions"]:
        if each["job"] in chosen:  # it was to start earlier in this very pass, and need only not
            chosen.remove(each["job"])
        else:
            lines.append(
                ("would_evict", {**each, "by_team": state.jobs[each["by"]].team or DEFAULT_TEAM})
            )
    lines += [("would_start", each) for each in decisions["starts"] if each["job"] in chosen]
    lines += [("would_hold", each) for each in decisions["holds"]]
    lines += [
        ("seen_start", {"job": job.id, "hosts": job.on, "chosen": job.id in chosen})
        for job in started
    ]
    return lines

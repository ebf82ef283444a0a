"""The state of a live cluster as a snapshot, with the starts under way shown as made."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gpuyard.serve.cluster import ClusterState, Job
from gpuyard.serve.pending_starts import PendingStarts
from gpuyard.serve.site import Site
from gpuyard.traces.nodes import Load, Node

NOWHERE: frozenset[str] = frozenset()
SLACK = 0.002  # the engine counts CPUs and memory in thousandths, rounding up


def describe(
    state: ClusterState, starts: PendingStarts, team: Callable[[str], str], site: Site
) -> dict[str, Any]:
    """The snapshot's `hosts`, `host_sets` and `jobs`."""
    nodes = {name: node for name, node in state.nodes.items() if node.size.gpus > 0}
    taken = {name: node.used for name, node in nodes.items()}
    doomed = starts.victims()
    sets: dict[frozenset[str], str] = {}
    jobs: list[dict[str, Any]] = []

    def add(job: Job, allowed: frozenset[str] | None, speed: float = 1, **more: Any) -> None:
        submit, since = starts.evicted.get(job.id, (job.submit, None))
        submit = min(submit, more.get("start", state.now))
        left = min((job.terms.get("estimate") or 0) * speed, 1e9) - job.terms.get("work_done", 0)
        jobs.append(
            {
                "id": job.id,
                "team": team(job.team),
                "submit": submit,
                "queued_since": since or submit,
                "has_run": since is not None,
                "hosts": job.width,
                **{key: job.width * amount for key, amount in job.load._asdict().items()},
                "host_set": None if allowed is None else sets.setdefault(allowed, str(len(sets))),
            }
            | job.terms
            | {"estimate": left if left > 0 else None}
            | more
        )

    def place(job: Job, hosts: Sequence[str], start: int, evictable: bool) -> None:
        # A victim comes back when its scheduler says so, not within the pass: hence nowhere.
        start = min(start, state.now)  # the scheduler's clock may be ahead of ours
        speed = site.speed(nodes[hosts[0]].gpu)
        add(job, NOWHERE, speed, on=list(hosts), start=start, evictable=evictable)

    for job in state.jobs.values():
        if not job.on:
            if not job.blocked and job.id not in starts.open and job.id not in starts.resting:
                add(job, job.allowed, evictable=not job.spared)
            continue
        is_victim = (job.id, job.start) in doomed
        # What is leaving, or does not fit the engine's model of a job, stays among the taken.
        if (is_victim or not job.leaving) and _has_room(job, job.on, nodes, taken):
            taken |= {host: taken[host].plus(job.load, -1) for host in job.on}
            if not is_victim:
                place(job, job.on, job.start, not job.spared and job.id not in starts.resting)
    room = {name: node.size.plus(taken[name], -1) for name, node in nodes.items()}
    for entry in jobs:
        for host in entry.get("on", ()):
            room[host] = room[host].plus(state.jobs[entry["id"]].load, -1)
    for name, pending in list(starts.open.items()):
        job = state.jobs[name]
        if _has_room(job, pending.hosts, nodes, room):
            room |= {host: room[host].plus(job.load, -1) for host in pending.hosts}
            place(job, pending.hosts, state.now, False)
        else:
            starts.crowded_out.add(name)
    return {
        "hosts": [_host(node, taken[name], site) for name, node in nodes.items()],
        "host_sets": {name: list(allowed & nodes.keys()) for allowed, name in sets.items()},
        "jobs": jobs,
    }


def _has_room(
    job: Job, hosts: Sequence[str], nodes: Mapping[str, Node], amounts: Mapping[str, Load]
) -> bool:
    """Whether the hosts are of one pool, and each has the job's GPUs among its `amounts`."""
    return (
        len(set(hosts)) == len(hosts) == job.width
        and all(host in nodes and amounts[host].gpus >= job.load.gpus for host in hosts)
        and len({(nodes[host].gpu, nodes[host].size.gpus) for host in hosts}) == 1
        and all(a <= b for a, b in zip(job.load, nodes[hosts[0]].size, strict=True) if b)
    )


def _host(node: Node, taken: Load, site: Site) -> dict[str, Any]:
    return {
        "name": node.name,
        "gpu": node.gpu.replace("|", "_") or "GPU",
        "gpus": node.size.gpus,
        "cpus": node.size.cpus + SLACK if node.size.cpus else None,
        "memory_gb": node.size.memory_gb + SLACK if node.size.memory_gb else None,
        "speed": site.speed(node.gpu),
        "price": site.price(node.gpu),
        "state": "up" if node.is_up else "draining",
        "taken": {
            key: max(0, min(amount, most))
            for key, amount, most in zip(Load._fields, taken, node.size, strict=True)
        },
    }

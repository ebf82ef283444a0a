"""The cluster as a graph: features of hosts, jobs and teams, and the edges between them and the
candidates. Nodes are in the order of the view's tables, and every feature lies in [-1, 1]."""

from typing import Any

import numpy as np

from gpuyard.scenarios.durations import DAY, HOUR
from gpuyard.sim.accounting.usage import entitlement, usage
from gpuyard.sim.jit.decorators import entry, inline, kernel
from gpuyard.sim.observation.candidates import move_at
from gpuyard.sim.observation.features import CANDIDATE_FEATURES
from gpuyard.sim.observation.features.terms import rank_in_team, saturate
from gpuyard.sim.observation.visible import count_live_jobs, list_live_jobs
from gpuyard.sim.rules.holds import ready_time
from gpuyard.sim.rules.moves import victims_of
from gpuyard.sim.tables.hosts import job_on, need_of
from gpuyard.sim.tables.records import (
    DEBUG,
    DOWN,
    DRAINING,
    HOLD,
    LARGE,
    NEVER,
    NONE,
    UNALLOCATED,
    WAITING,
)
from gpuyard.sim.tables.state import State, state_at

HOST_FEATURES = {
    "size": "its GPUs, half at 8",
    "free": "the fraction of its GPUs that are free",
    "unallocated": "the fraction under unallocated jobs that can be evicted",
    "exposed": "the fraction under funded jobs whose protection is over",
    "speed": "its pool's speed / the best speed",
    "held": "1 if it is held for a job",
    "draining": "1 if it is draining",
    "down": "1 if it is down",
}
JOB_FEATURES = {
    "waiting": "1 if it waits, 0 if it is on hosts",
    "funded": "1 for a funded job",
    "debug": "1 for a debug job",
    "large": "1 for any other funded job of 8 GPUs or more",
    "size": "its GPUs, half at 8",
    "priority": "its priority, half at 1",
    "resumable": "1 if it would survive an eviction",
    "age": "the time since it was submitted, half at 1 day",
    "stay": "this stay in the queue or on hosts, half at 30 min",
    "protection": "the protected time that it would get, or has left, half at 2 h",
    "time_left": "its estimate, or the time to its estimated end, half at 2 h",
    "no_estimate": "1 if it has no estimate",
    "priority_rank": "its team's waiting priorities below its own, less those above, half at 1",
}
TEAM_FEATURES = {
    "share": "its share of the cluster",
    "rank": "the fraction of teams that rank ahead of it",
    "over": "1 if it is over its share",
    "usage": "its usage / its share of the time in the window, half at 1",
    "running": "its running GPUs / its share, half at 1",
    "demand": "the GPUs that it asks for / its share, half at 1",
    "shortfall": "owed less delivered this week, half at 6 h of its share",
}
GRAPH_FEATURES = {
    "host": HOST_FEATURES,
    "job": JOB_FEATURES,
    "team": TEAM_FEATURES,
    "candidate": CANDIDATE_FEATURES,
}
NODES = tuple(GRAPH_FEATURES)
HOST, JOB, TEAM, CANDIDATE = range(len(NODES))
# Each is source, relation and target.
EDGES = (
    "job__on__host",
    "job__holds__host",
    "job__of__team",
    "candidate__for__job",
    "candidate__takes__host",
    "candidate__evicts__job",
)
ON, HOLDS, OF, FOR, TAKES, EVICTS = range(len(EDGES))


@entry
def count_nodes(addresses: np.ndarray, ptr: np.ndarray) -> None:
    """`ptr[kind, g]` becomes the first node of that kind in graph g. It starts as zeros."""
    for g in range(len(addresses)):
        s = state_at(addresses[g])
        counts = len(s.hosts), count_live_jobs(s), s.world.teams, s.world.candidate_count
        for kind in range(len(NODES)):
            ptr[kind, g + 1] = ptr[kind, g] + counts[kind]


@entry
def list_jobs(addresses: np.ndarray, ptr: np.ndarray, numbers: np.ndarray) -> None:
    for g in range(len(addresses)):
        list_live_jobs(state_at(addresses[g]), numbers[ptr[JOB, g] :])


@entry
def write_graphs(
    addresses: np.ndarray,
    ptr: np.ndarray,
    numbers: np.ndarray,
    features: tuple[np.ndarray, np.ndarray, np.ndarray],
    edges: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Each graph's job `numbers` are sorted. Edges are counted even where there is no room."""
    for g in range(len(addresses)):
        s, own = state_at(addresses[g]), numbers[ptr[JOB, g] : ptr[JOB, g + 1]]
        first = ptr[HOST, g], ptr[JOB, g], ptr[TEAM, g], ptr[CANDIDATE, g]
        for node in range(len(own)):
            _describe_job(s, own[node], features[JOB][first[JOB] + node])
        for h in range(len(s.hosts)):
            _describe_host(s, h, features[HOST][first[HOST] + h])
        _link_hosts(s, own, first, edges, counts)
        _describe_teams(s, first[TEAM], features[TEAM])
        for at in range(len(own)):
            _link(edges, counts, OF, first[JOB] + at, s.sortables[s.jobs[own[at]].team].item)
        _link_candidates(s, own, first, edges, counts)


@entry
def write_teams(addresses: np.ndarray, ptr: np.ndarray, rows: np.ndarray) -> None:
    for g in range(len(addresses)):
        _describe_teams(state_at(addresses[g]), ptr[g], rows)


@inline
def _link(edges: np.ndarray, counts: np.ndarray, kind: int, source: Any, target: Any) -> None:
    if counts[kind] < edges.shape[2]:
        edges[kind, 0, counts[kind]], edges[kind, 1, counts[kind]] = source, target
    counts[kind] += 1


@kernel
def _link_hosts(
    s: State, jobs: np.ndarray, first: tuple[int, ...], edges: np.ndarray, counts: np.ndarray
) -> None:
    for h in range(len(s.hosts)):
        host = s.hosts[h]
        for index in range(host.job_count):
            node = first[JOB] + np.searchsorted(jobs, job_on(s, host, index))
            _link(edges, counts, ON, node, first[HOST] + h)
        if host.held:
            node = first[JOB] + np.searchsorted(jobs, s.pools[host.pool].holder)
            _link(edges, counts, HOLDS, node, first[HOST] + h)


@kernel
def _link_candidates(
    s: State, jobs: np.ndarray, first: tuple[int, ...], edges: np.ndarray, counts: np.ndarray
) -> None:
    for at in range(s.world.candidate_count):
        move, node = move_at(s, at), first[CANDIDATE] + at
        verb, j, p, _ = move
        _link(edges, counts, FOR, node, first[JOB] + np.searchsorted(jobs, j))
        for index in range(victims_of(s, move)):
            victim = first[JOB] + np.searchsorted(jobs, s.victims[index])
            _link(edges, counts, EVICTS, node, victim)
        need = need_of(s, s.jobs[j].group, p)
        if verb == HOLD:
            need.ready_version = NONE  # so that its hosts are chosen again
            ready_time(s, j, p)
        for index in range(need.hosts):
            _link(edges, counts, TAKES, node, first[HOST] + s.chosen_hosts[index])


@inline
def _describe_host(s: State, h: int, row: np.ndarray) -> None:
    host = s.hosts[h]
    pool, up = s.pools[host.pool], host.state != DOWN
    row[0] = saturate(float(host.gpus), 8.0 * s.world.unit)
    row[1] = up * max(0, host.free) / pool.gpus_per_host
    row[2] = (host.soft - host.free) / pool.gpus_per_host
    row[3] = host.exposed / pool.gpus_per_host
    row[4] = pool.speed / s.world.top_speed
    row[5], row[6], row[7] = host.held, host.state == DRAINING, not up


@inline
def _describe_job(s: State, j: int, row: np.ndarray) -> None:
    now, job = s.world.now, s.jobs[j]
    since, protection, left = job.queued_since, job.protection, job.estimate
    if job.status != WAITING:
        since, protection = job.start, job.protected * (job.protected_until - now)
        left = float(max(0, job.estimated_end - now)) if job.estimated_end < NEVER else 0.0
    row[0], row[1] = job.status == WAITING, job.job_class != UNALLOCATED
    row[2], row[3] = job.job_class == DEBUG, job.job_class == LARGE
    row[4] = saturate(job.exact_gpus, 8.0)
    row[5], row[6] = saturate(float(job.priority), 1.0), job.resumable
    row[7] = saturate(float(now - job.submit), DAY)
    row[8] = saturate(float(max(0, now - since)), HOUR / 2)
    row[9] = saturate(float(protection), 2 * HOUR)
    row[10], row[11] = saturate(left, 2 * HOUR), job.estimate == 0
    row[12] = rank_in_team(s, j)


@kernel
def _describe_teams(s: State, node: int, rows: np.ndarray) -> None:
    """From that node on. Each team's node is left in `sortables`."""
    for index in range(len(s.branches)):
        team = s.branches[index]
        if not team.is_team:
            continue
        s.sortables[index].item = node
        row, share = rows[node], max(team.share * s.world.gpus, 1e-6)
        row[0], row[1], row[2] = team.share, team.rank / s.world.teams, team.over
        row[3] = saturate(float(usage(s, team)), max(1.0, entitlement(s, team)))
        row[4], row[5] = saturate(float(team.running), share), saturate(float(team.demand), share)
        row[6] = saturate(team.week_owed - team.week_delivered, share / s.world.unit * 6 * HOUR)
        node += 1

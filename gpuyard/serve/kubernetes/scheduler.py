"""A second Kubernetes scheduler, for the pods that name it."""

import contextlib
import functools
import json
import operator
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from gpuyard.serve.cluster import ClusterState, Job, RefusedError, Stay
from gpuyard.serve.kubernetes import node_filters
from gpuyard.serve.kubernetes.api import Api, GoneError
from gpuyard.serve.ledger import Change, Ledger
from gpuyard.serve.monitoring import Monitor
from gpuyard.traces.kubernetes import objects
from gpuyard.traces.kubernetes.objects import Object, labels_of, requests_of

BINDING = "binding"


class Kubernetes:
    warning_s = 0

    def __init__(
        self, api: Api, ledger: Ledger, monitor: Monitor, name: str, namespace: str | None
    ) -> None:
        self.api, self.ledger, self.monitor = api, ledger, monitor
        self.name, self.namespace = name, namespace
        self._nodes: dict[str, Object] = {}
        self._room: dict[str, Counter[str]] = {}
        self._pods: dict[str, list[Object]] = {}  # by job
        self._bound: dict[str, Object] = {}  # ours, by UID
        self._admitted: dict[str, frozenset[str]] = {}

    def read(self, starting: object) -> ClusterState:
        self._nodes = {node["metadata"]["name"]: node for node in self.api.nodes()}
        used: dict[str, Counter[str]] = defaultdict(Counter)
        ours = []
        for pod in self.api.pods():
            if node := pod["spec"].get("nodeName"):
                used[node] += requests_of(pod)
            named = pod["spec"].get("schedulerName") == self.name
            if named and self.namespace in (None, pod["metadata"]["namespace"]):
                ours += [pod] * bool(node or not _is_leaving(pod))
        self._room = {name: objects.allocatable(n) - used[name] for name, n in self._nodes.items()}
        self._bound = {pod["metadata"]["uid"]: pod for pod in ours if _node_of(pod)}
        self._admitted = {}
        now, jobs = int(time.time()), {}
        for name, (pods, size) in self._group(ours).items():
            self._pods[name] = pods
            jobs[name] = self._job(name, pods, size, now)
            for pod in () if jobs[name].on else filter(_node_of, pods):  # it counts as waiting
                used[_node_of(pod)] -= requests_of(pod)
        self._pods = {name: self._pods[name] for name in jobs}
        nodes = {n: objects.node_of(o, objects.load_of(used[n])) for n, o in self._nodes.items()}
        return ClusterState(now, nodes, {n: j for n, j in jobs.items() if j.load.gpus or not j.on})

    def history(self, since: int) -> Iterable[Stay]:
        return ()

    def budgets(self) -> None:
        return None

    def keep_waiting(self, sight: ClusterState, sent: Collection[str]) -> None:
        """No other scheduler takes these pods. A binding that was cut short is taken back."""
        for job in {change.job for change in self.ledger.changes(BINDING)} - set(sent):
            self.cancel_start(job)

    def start(self, job: Job, hosts: list[str], victims: Sequence[Job]) -> bool:
        pods = self._pods[job.id]
        waiting = [pod for pod in pods if not _node_of(pod)]
        free = [host for host in hosts if host not in map(_node_of, pods)]
        if len(waiting) != len(free):
            raise RefusedError("its pods have changed")
        pairs = [(pod, host, requests_of(pod)) for pod, host in zip(waiting, free, strict=True)]
        # The margin is for rounding in sums of fractions of a CPU.
        if any(n > self._room[h][k] + 1e-6 for _, h, asked in pairs for k, n in asked.items()):
            for victim in victims:
                try:
                    self._evict(self._pods[victim.id], rehearse=True)
                except RefusedError as error:
                    raise RefusedError(str(error), victim.id) from None
            return True
        for pod, host, _ in pairs:
            self.api.bind(pod, host, rehearse=True)
        self.ledger.journal(
            Change(job.id, BINDING, pod["metadata"]["uid"], len(pods), None) for pod in waiting
        )
        for pod, host, asked in pairs:
            self.monitor.log("bind", quiet=True, pod=_name(pod), node=host)
            self.api.bind(pod, host)
            pod["spec"]["nodeName"] = host
            self._bound[pod["metadata"]["uid"]] = pod
            self._room[host] -= asked
        self.ledger.strike(BINDING, [job.id])
        return False  # it has started, so nobody need leave

    def cancel_start(self, job: str) -> None:
        """A pod cannot be unbound, so the bound part of a half-placed gang is evicted."""
        changes = [change for change in self.ledger.changes(BINDING) if change.job == job]
        bound = [self._bound[uid] for uid in {c.value for c in changes} if uid in self._bound]
        try:
            if changes and len(bound) < changes[0].was:
                self._evict(bound)
            self.ledger.strike(BINDING, [job])
        except RefusedError as error:
            self.monitor.log("half_placed", quiet=True, job=job, reason=str(error))

    def evict(self, victim: Job, reason: str) -> None:
        self._evict(self._pods[victim.id])

    def warn(self, victim: Job, evict_at: int, reason: str) -> None: ...

    def show_reason(self, job: Job, reason: str) -> None: ...

    def close(self) -> None: ...

    def release(self) -> list[str]:
        for job in {change.job for change in self.ledger.changes(BINDING)}:
            self.cancel_start(job)
        return sorted({change.job for change in self.ledger.changes(BINDING)})

    def _evict(self, pods: list[Object], rehearse: bool = False) -> None:
        for pod in pods:
            if not _is_leaving(pod):
                if not rehearse:
                    self.monitor.log("eviction", quiet=True, pod=_name(pod))
                with contextlib.suppress(GoneError):
                    self.api.evict(pod, rehearse)

    def _group(self, pods: list[Object]) -> dict[str, tuple[list[Object], int]]:
        """Each job's pods, and how many it should have.

        A gang that we are binding is one waiting job. Otherwise the pods that wait while others
        of their gang run are a job of their own, which makes up the number.
        """
        half_bound = {change.value for change in self.ledger.changes(BINDING)}
        gangs: dict[str, list[Object]] = defaultdict(list)
        for pod in pods:
            gangs[objects.job_id(pod)].append(pod)
        jobs = {}
        for name, members in gangs.items():
            text = labels_of(members[0]).get(objects.GANG_SIZE, "")
            size = (int(text) if text.isdecimal() else 0) if ":" in name else 1
            waiting = [pod for pod in members if not _node_of(pod)]
            if waiting:
                waiting += [
                    p for p in members if _node_of(p) and p["metadata"]["uid"] in half_bound
                ]
            placed = [pod for pod in members if not any(pod is other for other in waiting)]
            staying = sum(not _is_leaving(pod) for pod in placed)
            if placed:
                jobs[name] = placed, len(placed)
            # The successors of a gang that is leaving wait to be that gang again.
            if waiting and (staying or not placed):
                jobs[name + "+" * bool(placed)] = waiting, size and max(1, size - staying)
        return jobs

    def _job(self, name: str, pods: list[Object], size: int, now: int) -> Job:
        first, asked = pods[0], functools.reduce(operator.or_, map(requests_of, pods))
        job = Job(
            id=name,
            team=objects.team_of(first),
            submit=min(objects.epoch(pod["metadata"]["creationTimestamp"]) for pod in pods),
            width=len(pods),
            load=objects.load_of(asked),
            terms={
                "priority": first["spec"].get("priority", 0),
                "estimate": first["spec"].get("activeDeadlineSeconds"),
                "resumable": objects.has_controller(first),
            },
        )
        try:
            job.declare(objects.annotations_of(first))
        except ValueError as error:
            job.blocked = f"an annotation cannot be read: {error}"
        if all(map(_node_of, pods)):
            job.on, job.leaving = tuple(map(_node_of, pods)), all(map(_is_leaving, pods))
            job.start = max(objects.scheduled_at(pod) or now for pod in pods)
        elif not job.blocked:
            job.blocked = _blocked(pods, size, job)
            if not job.blocked:
                self._constrain(job, pods, asked)
        return job

    def _constrain(self, job: Job, pods: list[Object], asked: Counter[str]) -> None:
        for pod in pods:
            claims = node_filters.claims_of(pod)
            volumes = [self.api.volume(pod["metadata"]["namespace"], claim) for claim in claims]
            if not all(volumes):
                job.blocked = "one of its volume claims is not bound"
                return
            constraints = node_filters.constraints_of(pod, [each for each in volumes if each])
            key = json.dumps([constraints, asked], sort_keys=True)
            if key not in self._admitted:
                self._admitted[key] = frozenset(
                    name
                    for name, node in self._nodes.items()
                    if asked <= objects.allocatable(node) and node_filters.admits(node, constraints)
                )
            admitted = self._admitted[key]
            job.allowed = admitted if job.allowed is None else job.allowed & admitted


def _blocked(pods: list[Object], size: int, job: Job) -> str:
    if any(pod["spec"].get("schedulingGates") for pod in pods):
        return "it has a scheduling gate"
    if not size:
        return f"its label {objects.GANG_SIZE} is not a number of pods"
    if len(pods) < size:
        return f"only {len(pods)} of its {size} pods exist"
    if not job.load.gpus:
        return f"it asks for no {objects.GPU}, so it should not name this scheduler"
    if demand := next(filter(None, map(node_filters.unsupported, pods)), None):
        return f"it has {demand}, which gpuyard does not check"
    return ""


def _node_of(pod: Object) -> str:
    return pod["spec"].get("nodeName", "")


def _is_leaving(pod: Object) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def _name(pod: Object) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"

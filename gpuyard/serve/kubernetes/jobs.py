"""Our pods as the daemon's jobs."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from gpuyard.scenarios.durations import MINUTE
from gpuyard.scenarios.jobs import TRUTH
from gpuyard.serve.cluster import ClusterState, Job
from gpuyard.serve.consent import Evict
from gpuyard.serve.kubernetes.bundles import envelope
from gpuyard.serve.kubernetes.disruptions import counts_eviction_as_failure
from gpuyard.serve.kubernetes.gangs import Gang, job_name
from gpuyard.serve.kubernetes.inventory import Objects
from gpuyard.serve.kubernetes.placement import Placement, device_of, host_name
from gpuyard.serve.kubernetes.pods import Pod
from gpuyard.serve.kubernetes.volumes import BlockedError
from gpuyard.traces.kubernetes.objects import epoch
from gpuyard.traces.nodes import Load

OVERDUE_S = 2 * MINUTE  # past its grace period, a pod is stuck, as on a node that has died
SPEND_RETRIES = "spend-retries"


@dataclass
class UnderWay:
    """What the scheduler has begun, and what it has learned, that the cluster does not show."""

    starting: Mapping[str, Sequence[str]]  # each job's hosts
    binding: Collection[str]  # the UIDs of pods whose gang is being bound
    evicting: Collection[str]  # and of those whose gang is half evicted
    joined: Mapping[str, str]  # for a pod that has just joined a running gang, the job that it was
    starts: Mapping[str, int]  # of the gangs that ran at the last pass
    avoid: Mapping[str, Collection[str]]  # nodes that turned out not to suit a job


@dataclass
class JobReader:
    """One pass's jobs. `pods` has each job's pods, those with GPUs first."""

    objects: Objects
    ours: list[Pod]
    under_way: UnderWay
    evict: Evict
    now: int
    jobs: dict[str, Job] = field(default_factory=dict)
    pods: dict[str, list[Pod]] = field(default_factory=dict)
    unready: set[str] = field(default_factory=set)  # the jobs that no new node would help

    def __post_init__(self) -> None:
        placed = [pod for pod in self.objects.pods.values() if pod.node]
        movable = {pod.uid for pod in self.ours if pod.gpus}
        self.placement = Placement(self.objects.volumes, placed, movable)
        self._hosts = self.placement.hosts()
        gangs: dict[str, tuple[Gang, list[Pod]]] = {}
        for pod in sorted(self.ours, key=lambda pod: (pod.created, pod.name)):
            if not self._only_takes_room(pod):
                gang = self.objects.gangs.of(pod)
                name = self.under_way.joined.get(pod.uid) or f"{pod.namespace}/{gang.name}"
                gangs.setdefault(name, (gang, []))[1].append(pod)
        for name, (gang, members) in gangs.items():
            self._add_gang(name, gang, members)

    def state(self) -> ClusterState:
        """A job with no GPU is none of the policy's business, unless there is something to tell."""
        jobs = {name: job for name, job in self.jobs.items() if job.load.gpus or job.blocked}
        return ClusterState(self.now, self._hosts, jobs, may_grow=True)

    def _only_takes_room(self, pod: Pod) -> bool:
        """A running pod whose Job has been deleted is about to go, and its gang is not known."""
        if pod.leaves_by and (not pod.node or self.now > pod.leaves_by + OVERDUE_S):
            return True
        return bool(pod.node and job_name(pod) and not self.objects.gangs.job_of(pod))

    def _add_gang(self, name: str, gang: Gang, members: list[Pod]) -> None:
        """A gang that is being bound is one waiting job. Otherwise, pods that wait while others of
        their gang run are a job of their own, whose name ends in a plus."""
        binding = self.under_way.binding if not all(pod.node for pod in members) else ()
        placed = [pod for pod in members if pod.node and pod.uid not in binding]
        waiting = [pod for pod in members if not pod.node or pod.uid in binding]
        waiting.sort(key=lambda pod: pod.uid not in binding)
        if placed:
            self._add_running(name, placed, is_whole=not waiting)
        if not waiting:
            return
        if not placed:
            self._add_waiting(
                name, waiting[: gang.size or None], gang.blocked or _missing(waiting, gang)
            )
        elif self.jobs[name].leaving:
            self._add_waiting(f"{name}+", waiting, "the pods that it replaces have not left yet")
        elif f"{name}+" not in self.under_way.joined.values():
            missing = gang.size - sum(not pod.leaves_by for pod in placed)
            self._add_waiting(f"{name}+", waiting[: max(1, missing)], gang.blocked)

    def _add(self, name: str, pods: list[Pod]) -> Job:
        pods = self.pods[name] = sorted(pods, key=lambda pod: not pod.gpus)
        first = pods[0]
        job = self.jobs[name] = Job(name, first.team, self._submitted(pods), 1, Load())
        job.terms = {"priority": first.priority, "estimate": first.deadline_s}
        # The labels that an imported log has, so that a scenario's rules find the same jobs.
        user = (first.annotations | first.labels).get("user")
        job.terms |= {"user": user, "queue": first.team, "qos": first.priority_class}
        if not all(pod.controller for pod in pods):
            job.terms["resumable"] = False
        try:
            job.declare(first.declarations)
        except ValueError as error:
            job.blocked = f"an annotation cannot be read: {error}"
        if self.evict != Evict.ALL:
            job.spared = next(filter(None, map(self._retry_at_stake, pods)), "")
        return job

    def _add_waiting(self, name: str, pods: list[Pod], blocked: str) -> None:
        job, device = self._add(name, pods), device_of(pods)
        job.blocked = blocked or job.blocked or next((p.blocked for p in pods if p.blocked), "")
        if any(pod.gpus and pod.device != device for pod in pods):
            job.blocked = "its pods ask for different kinds of GPU"
        if job.blocked:
            self.unready.add(name)
        try:
            if not job.blocked and device:
                sent_to = self.under_way.starting.get(name, ())
                shape = self.placement.shape(pods, sent_to, self.under_way.avoid.get(name, ()))
                job.width, job.load, job.allowed = shape
                job.gpu_fraction = self.pods[name][0].gpu_fraction
            elif not job.blocked:
                self.placement.check_room(pods, self.placement.now)
        except BlockedError as error:
            job.blocked = str(error)
        if job.blocked:
            job.load = Load(gpus=sum(pod.gpus for pod in pods))
        for pod in pods:
            if pod.node and pod.gpus:  # the engine sees the whole job as still to be placed
                self._use(host_name(pod.node, pod.device), pod.demand.load(pod.device), -1)

    def _add_running(self, name: str, pods: list[Pod], is_whole: bool) -> None:
        job, device = self._add(name, pods), device_of(pods)
        job.blocked = ""
        job.leaving = all(pod.leaves_by or pod.uid in self.under_way.evicting for pod in pods)
        job.leaves_by = max(pod.leaves_by for pod in pods)
        if f"{name}+" in self.under_way.joined.values():
            job.spared = "a pod has just joined it"
        elif not job.leaving:
            job.spared = job.spared or self.objects.budgets.objection(pods)
        bundles: dict[str, list[Pod]] = defaultdict(list)
        for pod in pods:
            if pod.gpus and pod.device == device:
                bundles[pod.node].append(pod)
        # A start never moves back when a pod ends, or the time since would be charged twice.
        starts = [pod.bound_at for bundle in bundles.values() for pod in bundle]
        job.start = max([self.under_way.starts.get(name, 0), *starts])
        job.on = tuple(host_name(node, device) for node in bundles) or (pods[0].node,)
        if bundles:
            loads = {host_name(n, device): envelope([b]).load(device) for n, b in bundles.items()}
            job.width, job.load = len(loads), self._even_load(loads, is_whole)
            node = self.placement.nodes.get(next(iter(bundles)))
            # However uneven it is, it pays for at least the GPUs that it has.
            surplus = max(1, sum(load.gpus for load in loads.values()) / job.charged_gpus)
            job.gpu_fraction = surplus * (node.devices.get(device, 1) if node else 1)

    def _even_load(self, loads: Mapping[str, Load], is_whole: bool) -> Load:
        """The engine knows one load for all of a job's hosts. A gang keeps that of its largest
        bundle, as it was given. If others are in that room, or its own pods wait and may need it,
        the smallest stands for all."""
        most, least = (
            Load._make(map(pick, zip(*loads.values(), strict=True))) for pick in (max, min)
        )
        spare = {name: most.plus(load, -1) for name, load in loads.items() if load != most}
        if not is_whole or any(
            (host := self._hosts.get(name)) and host.used.gpus + load.gpus > host.size.gpus
            for name, load in spare.items()
        ):
            return least
        for name, load in spare.items():
            self._use(name, load, 1)
        return most

    def _use(self, name: str, load: Load, sign: int) -> None:
        if host := self._hosts.get(name):
            self._hosts[name] = dataclasses.replace(host, used=host.used.plus(load, sign))

    def _submitted(self, pods: list[Pod]) -> int:
        """The successors of a Job's pods keep their age, unless it is a queue of separate tasks."""
        owner = self.objects.gangs.job_of(pods[0])
        if owner and owner["spec"].get("completions", 0) <= owner["spec"]["parallelism"]:
            return epoch(owner["metadata"]["creationTimestamp"])
        return min(pod.created for pod in pods)

    def _retry_at_stake(self, pod: Pod) -> str:
        if not (name := job_name(pod)) or TRUTH.get(
            pod.declarations.get(SPEND_RETRIES, "").lower()
        ):
            return ""
        if (owner := self.objects.gangs.job_of(pod)) is None or counts_eviction_as_failure(owner):
            return f"an eviction would count against the backoffLimit of its Job {name}"
        return ""


def _missing(pods: list[Pod], gang: Gang) -> str:
    return f"only {len(pods)} of its {gang.size} pods exist" if len(pods) < gang.size else ""

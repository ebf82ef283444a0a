"""A second Kubernetes scheduler, for the pods that name it."""

import contextlib
import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from gpuyard.scenarios.durations import MINUTE
from gpuyard.serve.cluster import ClusterState, Job, RefusedError, Stay, TransientError
from gpuyard.serve.consent import Evict, objection
from gpuyard.serve.kubernetes.api import Api, GoneError
from gpuyard.serve.kubernetes.events import Events
from gpuyard.serve.kubernetes.inventory import Inventory
from gpuyard.serve.kubernetes.jobs import JobReader, UnderWay
from gpuyard.serve.kubernetes.placement import Plan, node_name
from gpuyard.serve.kubernetes.pods import Pod
from gpuyard.serve.kubernetes.volumes import BlockedError
from gpuyard.serve.ledger import Change, Ledger
from gpuyard.serve.monitoring import Monitor

# The journal has a row for each pod of a gang that is being bound or evicted, since that takes a
# request for each. A row's value is the pod's UID, and `was` is how many pods the gang has.
BINDING, EVICTING = "binding", "evicting"
# A budget may let no more pods go until the evicted ones are replaced, so it is not tried for ever.
EVICTING_S = 5 * MINUTE
FAILED_REHEARSALS = 3  # passes in a row, after which a server error is taken for a refusal
SETBACK_S = MINUTE  # for which a node that did not suit a job is avoided, or a refusal stands
MARKS_PER_PASS = 50  # pods, so that a long queue delays no start by much


class Kubernetes:
    warning_s = 0  # an eviction sends SIGTERM, and the kubelet waits out the grace period

    def __init__(
        self,
        api: Api,
        ledger: Ledger,
        monitor: Monitor,
        name: str,
        namespace: str | None,
        evict: Evict = Evict.OPTED_IN,
        grace_s: int = 60,
    ) -> None:
        self.api, self.ledger, self.monitor = api, ledger, monitor
        self.name, self.namespace, self.evictable, self.grace_s = name, namespace, evict, grace_s
        self.inventory, self.events = Inventory(api, monitor), Events(api, name)
        self._starts: dict[str, int] = ledger.load("gang_starts", {})
        self._joined: dict[str, str] = {}
        self._setbacks: dict[
            tuple[str, str], tuple[str, int]
        ] = {}  # by job and node: why, and when
        self._failures: Counter[str] = Counter()

    def close(self) -> None:
        self.inventory.close()

    def read(self, starting: Mapping[str, list[str]]) -> ClusterState:
        self.api.permit()  # a replica that has lost the Lease stops here, even with nothing to do
        objects, now = self.inventory.read(), int(time.time())
        self._pods, self._budgets = objects.pods, objects.budgets
        self._setbacks = {k: v for k, v in self._setbacks.items() if v[1] > now - SETBACK_S}
        avoid = defaultdict(list)
        for name, node in self._setbacks:
            avoid[name].append(node)
        binding = {change.value for change in self.ledger.changes(BINDING)}
        evicting = {pod.uid for pods in self._half_evicted().values() for pod in pods}
        under_way = UnderWay(starting, binding, evicting, self._joined, self._starts, avoid)
        ours = [
            pod
            for pod in objects.pods.values()
            if pod.scheduler == self.name and self.namespace in (None, pod.namespace)
        ]
        self._pass = JobReader(objects, ours, under_way, self.evictable, now)
        if objects.dra_drivers and not self._pass.state().nodes:
            raise RefusedError(
                "the cluster offers its GPUs only through dynamic resource allocation (DRA, by "
                f"{min(objects.dra_drivers)}), and gpuyard schedules only those of a device plugin"
            )
        self._joined, jobs = {}, self._pass.jobs
        self.events.forget_all_but({pod.uid for pod in ours if not pod.node})
        for name, job in jobs.items():
            if not job.on:
                job.shown_reason = self.events.why_waiting(self._unbound(name))
                job.blocked = job.blocked or self._setbacks.get((name, ""), ("",))[0]
        self._failures = Counter({n: count for n, count in self._failures.items() if n in starting})
        starts = {name: job.start for name, job in jobs.items() if job.on and ":" in name}
        if starts != self._starts:
            self._starts = starts
            self.ledger.save(gang_starts=starts)
        return self._pass.state()

    def history(self, since: int) -> Iterable[Stay]:
        return ()

    def budgets(self) -> None:
        return None

    def cancel_start(self, job: str) -> None:
        """A pod cannot be unbound. The bound part of a half-placed gang is evicted if it allows
        that, and otherwise stays, as a running job whose other pods are still to come."""
        changes = [change for change in self.ledger.changes(BINDING) if change.job == job]
        pods = (self._pods.get(uid) for uid in {change.value for change in changes})
        bound = [pod for pod in pods if pod and pod.node]
        whole = self._pass.jobs.get(job)
        if bound and len(bound) < changes[0].was and whole and not objection(whole, self.evictable):
            self._evict(bound, "the other pods of its gang could not be bound")
        self.ledger.strike(BINDING, [job])

    def keep_waiting(self, state: ClusterState, exempt: Collection[str]) -> None:
        """No other scheduler takes these pods, so this only does what needs no decision."""
        self._finish(exempt)
        promised = {node_name(h) for hosts in self._pass.under_way.starting.values() for h in hosts}
        for name, job in self._pass.jobs.items():
            if not (job.on or job.load.gpus or job.blocked):
                try:
                    plan = self._pass.placement.plan(self._pass.pods[name], (), [], promised)
                    self._carry_out(name, plan, ())
                except BlockedError:
                    continue  # another has just taken the room; the next pass says so
                except (RefusedError, TransientError) as error:
                    self._setbacks[name, ""] = str(error), state.now
        self._mark_unschedulable(exempt)

    def start(self, job: Job, hosts: list[str], victims: Sequence[Job]) -> bool:
        placement = self._pass.placement
        leaving = [pod for victim in victims for pod in self._pass.pods[victim.id]]
        try:
            plan = placement.plan(self._pass.pods[job.id], hosts, leaving)
        except BlockedError as error:
            if error.node:
                self._setbacks[job.id, error.node] = str(error), self._pass.now
            raise RefusedError(str(error)) from None
        may_go = False
        try:
            may_go = self._carry_out(job.id, plan, [v for v in victims if not v.leaving])
        finally:
            if not may_go:
                placement.abandon([(p, n) for p, n in plan if not self._pods[p.uid].node], leaving)
        return may_go

    def warn(self, victim: Job, evict_at: int, reason: str) -> None:
        """It is never called, since `warning_s` is 0."""

    def evict(self, victim: Job, reason: str) -> None:
        pods = [pod for pod in self._pass.pods[victim.id] if not pod.leaves_by]
        if len(pods) > 1:
            until = self._pass.now + EVICTING_S
            self.ledger.journal(Change(victim.id, EVICTING, p.uid, len(pods), until) for p in pods)
        self._evict(pods, reason)
        self.ledger.strike(EVICTING, [victim.id])

    def show_reason(self, job: Job, reason: str) -> None:
        """One pod is told in each pass, so that a large gang keeps to the daemon's rate too."""
        for pod in self._unbound(job.id):
            if self.events.why_waiting([pod]) != reason:
                self.events.waiting(pod, reason)
                return

    def release(self) -> list[str]:
        self._finish(())
        return sorted({c.job for field in (BINDING, EVICTING) for c in self.ledger.changes(field)})

    def _mark_unschedulable(self, starting: Collection[str]) -> None:
        due = (
            (name, pod)
            for name in self._pass.jobs
            if not (name in self._pass.unready or name in starting)
            for pod in self._unbound(name)
            if not pod.has_verdict
        )
        for name, pod in itertools.islice(due, MARKS_PER_PASS):
            with self._retrying(name):
                self.events.unschedulable(pod)
                self._pods[pod.uid] = self.inventory.assume(pod, has_verdict=True)

    def _carry_out(self, job: str, plan: Plan, victims: Sequence[Job]) -> bool:
        """Bind the pods if they fit now. If not, returns whether the victims may go."""
        placement = self._pass.placement
        fits, needs_volumes = placement.fits_now(plan), not placement.volumes.are_bound(plan)
        if fits or victims or needs_volumes:
            self._rehearse(job, plan, () if fits else victims)
        if needs_volumes:
            placement.volumes.bind(self.api, plan)
        elif fits:
            self._bind(job, plan)
        return not (fits or needs_volumes)

    def _rehearse(self, job: str, plan: Plan, victims: Sequence[Job]) -> None:
        """Have the server check every change before the first is made."""
        pods: list[Pod] = []
        for victim in victims:
            pods += self._pass.pods[victim.id]
            if why := self._budgets.objection(pods):
                raise RefusedError(why, victim.id)
            with self._blaming(job, victim.id):
                for pod in self._pass.pods[victim.id]:
                    self._post_eviction(pod, rehearse=True)
        with self._blaming(job, None):
            for pod, node in plan:
                self._post_binding(pod, node, rehearse=True)
        del self._failures[job]

    @contextlib.contextmanager
    def _blaming(self, job: str, victim: str | None) -> Iterator[None]:
        try:
            yield
        except (RefusedError, TransientError) as error:
            self._failures[job] += 1
            if isinstance(error, TransientError) and self._failures[job] < FAILED_REHEARSALS:
                raise
            raise RefusedError(str(error), victim) from None

    def _bind(self, job: str, plan: Plan) -> None:
        size, journalled = len(self._pass.pods[job]), self._pass.under_way.binding
        if size > 1:
            new = [pod for pod, _ in plan if pod.uid not in journalled]
            self.ledger.journal(Change(job, BINDING, pod.uid, size, None) for pod in new)
        for pod, node in plan:
            self._pass.placement.now.put(pod, node)  # even a request that fails may have bound it
        for pod, node in plan:
            self.monitor.log("bind", quiet=True, pod=str(pod), node=node)
            self._post_binding(pod, node)
            self._pods[pod.uid] = self.inventory.assume(pod, node=node, bound_at=int(time.time()))
        self.ledger.strike(BINDING, [job])
        if job.endswith("+") and self._pass.jobs[job].load.gpus:
            self._joined |= {pod.uid: job for pod in self._pass.pods[job]}
        for pod, node in plan:
            self._tell(pod, "Scheduled", f"The pod is bound to {node}.")

    def _evict(self, pods: list[Pod], reason: str) -> None:
        for pod in (pod for pod in pods if not pod.leaves_by):
            self.monitor.log("eviction", quiet=True, pod=str(pod))
            self._post_eviction(pod)
            self._budgets.spend(pod)
            leaves_by = int(time.time()) + self._grace_s(pod)
            self._pods[pod.uid] = self.inventory.assume(pod, leaves_by=leaves_by)
        for pod in pods:
            seconds = self._grace_s(pod)
            self._tell(pod, "Preempted", f"The pod has {seconds} s to save its work: {reason}.")

    def _finish(self, under_way: Collection[str]) -> None:
        """Leave no gang half bound or half evicted, after a refusal, an error or a crash."""
        for job in {change.job for change in self.ledger.changes(BINDING)}.difference(under_way):
            with self._retrying(job):
                self.cancel_start(job)
        unfinished = self._half_evicted()
        self.ledger.strike(EVICTING, {c.job for c in self.ledger.changes(EVICTING)} - {*unfinished})
        for job, pods in unfinished.items():
            with self._retrying(job):
                self._evict(pods, "the other pods of its gang have been evicted")
                self.ledger.strike(EVICTING, [job])

    @contextlib.contextmanager
    def _retrying(self, job: str) -> Iterator[None]:
        try:
            yield
        except (RefusedError, TransientError) as error:
            self.monitor.log("retry", job=job, reason=str(error))

    def _half_evicted(self) -> dict[str, list[Pod]]:
        """The pods that are left of each gang that has lost some to an eviction."""
        staying: dict[str, dict[str, Pod]] = defaultdict(dict)
        changes = self.ledger.changes(EVICTING)
        for change in changes:
            if (pod := self._pods.get(change.value)) and not pod.leaves_by:
                staying[change.job][pod.uid] = pod
        return {
            c.job: [*staying[c.job].values()] for c in changes if 0 < len(staying[c.job]) < c.was
        }

    def _post_binding(self, pod: Pod, node: str, rehearse: bool = False) -> None:
        """The UID keeps a change from reaching a later pod of the same name."""
        metadata = {"name": pod.name, "uid": pod.uid}
        body = {"metadata": metadata, "target": {"kind": "Node", "name": node}}
        self.api.create(f"{pod.path}/binding", body, rehearse)

    def _post_eviction(self, pod: Pod, rehearse: bool = False) -> None:
        options = {"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": self._grace_s(pod)}
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
        with contextlib.suppress(GoneError):
            self.api.create(f"{pod.path}/eviction", body | {"deleteOptions": options}, rehearse)

    def _grace_s(self, pod: Pod) -> int:
        return max(pod.grace_s, self.grace_s)

    def _tell(self, pod: Pod, reason: str, message: str) -> None:
        """An Event that cannot be posted is no reason to stop."""
        with contextlib.suppress(RefusedError, TransientError):
            self.events.post(pod, "Normal", reason, message)

    def _unbound(self, job: str) -> list[Pod]:
        return [pod for pod in self._pass.pods[job] if not self._pods[pod.uid].node]

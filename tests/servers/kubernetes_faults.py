"""A seeded run on the local API server in which replicas are killed or frozen, the server restarts
and requests fail. What it reports is read from the server, not from the daemon's own log.
"""

import contextlib
import random
import signal
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import yaml

from gpuyard.serve.kubernetes.api import GoneError
from gpuyard.traces.kubernetes.objects import epoch, requests_of, scheduled_at
from tests.building import ROOT
from tests.servers import serve, until
from tests.servers.kubernetes_proxy import FAIL, FAIL_AFTER, HANG_UP, Proxy

KILL, FREEZE, RESTART = "kill", "freeze", "restart"
FROZEN_S = 20  # longer than the Lease lasts
FAULTS = [FAIL, FAIL_AFTER, HANG_UP, None]
CHANCES = [0.06, 0.03, 0.01, 0.9]


def deployed_container():
    documents = list(yaml.safe_load_all((ROOT / "deploy/deployment.yaml").read_text()))
    return documents[-1]["spec"]["template"]["spec"]["containers"][0]


@dataclass
class Job:
    name: str
    submit: float
    left: float  # seconds of work
    team: str
    pods: int
    gpus: int  # of each pod
    min_runtime: int | None  # None if it has not opted in to eviction
    attempt: int = 0
    bound: dict = field(default_factory=dict)  # when each pod of this attempt was
    evicted: set = field(default_factory=set)
    began: float | None = None

    def create(self, kube):
        self.attempt, self.bound, self.evicted, self.began = self.attempt + 1, {}, set(), None
        terms = {} if self.min_runtime is None else {"min-runtime": self.min_runtime}
        members = [f"{self.attempt}-{number}" for number in range(self.pods)]
        kube.add_gang(self.name, self.pods, members, self.gpus, namespace=self.team, terms=terms)


def workload(rng, count):
    shapes = [(1, 1), (1, 4), (1, 8), (2, 8), (3, 4), (4, 2)]
    return [
        Job(
            f"job{number}",
            number + rng.random(),
            rng.uniform(2, 6),
            rng.choice("abc"),
            *rng.choice(shapes),
            rng.choice([None, 0, 0, 3]),
        )
        for number in range(count)
    ]


class Replica:
    """It runs the Deployment's own arguments, on loopback and behind a proxy of its own."""

    def __init__(self, run, number):
        self.folder = run.folder / f"replica-{number}"
        self.folder.mkdir()
        self.proxy = run.opened.enter_context(Proxy(run.kube, self.folder / "kubeconfig"))
        rng = random.Random(f"{run.seed} {number}")

        def fault(method, path):
            if ("/binding" in path or "/eviction" in path) and "dryRun" not in path:
                run.actors.append(number)
            run.counts["requests"] += 1
            drawn = rng.choices(FAULTS, CHANCES)[0]
            run.counts["requests spoiled"] += drawn is not None
            return drawn

        self.proxy.fault = fault
        line = " ".join(deployed_container()["args"][1:]) + f" --state={run.folder / 'state'}"
        line += f" --kubeconfig={self.proxy.kubeconfig} --metrics-host=127.0.0.1 --metrics-port=0"
        self.process = serve(self.folder, f"{line} --interval=0.5 --evictions-per-minute=100")
        run.opened.callback(self.process.wait)
        run.opened.callback(self.process.kill)

    def output(self):
        return (self.folder / "output.txt").read_text()


class FaultyRun:
    def __init__(self, kube, folder, seed):
        self.kube, self.folder, self.seed = kube, folder, seed
        self.opened, self.replicas = contextlib.ExitStack(), []
        self.counts, self.violations, self.actors = Counter(), [], []

    def play(self, jobs, mishaps, seconds):
        """A mishap comes each time that so many more jobs have finished."""
        rng = random.Random(self.seed)
        coming, active, mishaps = workload(rng, jobs), [], rng.sample(mishaps, len(mishaps))
        every, thaw = jobs // (len(mishaps) + 1), []
        with self.opened:
            until(self._leader, self._keep_two_replicas, seconds)
            began = time.monotonic()
            while (coming or active) and (now := time.monotonic() - began) < seconds:
                self._keep_two_replicas()
                while coming and coming[0].submit <= now:
                    active.append(coming.pop(0))
                    active[-1].create(self.kube)
                active = self._be_kubelets(active, now)
                is_due = self.counts["jobs finished"] >= every * (self.counts["mishaps"] + 1)
                if mishaps and is_due and not thaw and (leader := self._leader()):
                    self.counts.update(["mishaps", mishap := mishaps.pop()])
                    if mishap == RESTART:
                        self.kube.restart()
                    else:
                        leader.process.send_signal(
                            signal.SIGKILL if mishap == KILL else signal.SIGSTOP
                        )
                        thaw = [now + FROZEN_S, leader] * (mishap == FREEZE)
                if thaw and now > thaw[0]:
                    thaw = thaw[1].process.send_signal(signal.SIGCONT)
                time.sleep(0.25)
        self.violations += [f"{job.name} is stuck" for job in (*coming, *active)]
        turns = [n for i, n in enumerate(self.actors) if i == 0 or n != self.actors[i - 1]]
        if len(turns) != len(set(turns)):
            self.violations.append(f"a replica acted after its successor had: {turns}")
        self.violations += [r.output() for r in self.replicas if "Traceback" in r.output()]
        self.counts["leaders that acted"] = len(turns)

    def _running(self):
        return [replica for replica in self.replicas if replica.process.poll() is None]

    def _leader(self):
        return next((r for r in self._running() if "is applying" in r.output()), None)

    def _keep_two_replicas(self):
        assert len(self.replicas) < 30, self.replicas[-3].output()
        if len(self._running()) < 2:
            self.replicas.append(Replica(self, len(self.replicas)))

    def _be_kubelets(self, active, now):
        """Also each job's controller, which makes its pods again once all of them were evicted."""
        pods, gpus = defaultdict(dict), Counter()
        for name, pod in self.kube.pods().items():
            pods[name.split("-")[0]][name] = pod
            gpus[pod["spec"].get("nodeName")] += requests_of(pod)["nvidia.com/gpu"]
        self.violations += [
            f"{node} has {n} GPUs in use" for node, n in gpus.items() if node and n > 8
        ]
        unfinished = []
        for job in active:
            own = pods[job.name]
            job.bound |= {
                n: scheduled_at(pod) for n, pod in own.items() if "nodeName" in pod["spec"]
            }
            leaving = {name for name, pod in own.items() if "deletionTimestamp" in pod["metadata"]}
            if len(own.keys() | job.evicted) < job.pods:
                self.violations.append(f"{job.name} has lost a pod")
                continue
            if leaving and not job.evicted:
                self._check_eviction(job, own[min(leaving)]["metadata"], now)
            job.evicted |= leaving
            self._remove(job, leaving)
            if len(job.evicted) == job.pods:
                job.create(self.kube)
            elif len(job.bound) == job.pods and not job.evicted:
                job.began = job.began or now
                if now - job.began >= job.left:
                    self._remove(job, own)
                    self.counts["jobs finished"] += 1
                    continue
            unfinished.append(job)
        return unfinished

    def _check_eviction(self, job, metadata, now):
        self.counts["evictions"] += 1
        job.left -= now - (job.began or now)
        at = epoch(metadata["deletionTimestamp"]) - metadata["deletionGracePeriodSeconds"]
        if job.min_runtime is None:
            self.violations.append(f"{job.name} was evicted without having opted in")
        elif len(job.bound) == job.pods and at < max(job.bound.values()) + job.min_runtime:
            self.violations.append(f"{job.name} was evicted while protected")

    def _remove(self, job, names):
        for name in names:
            with contextlib.suppress(GoneError):
                self.kube.call("DELETE", "Pod", name, job.team, gracePeriodSeconds=0)

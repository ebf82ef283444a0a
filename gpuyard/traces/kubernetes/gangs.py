"""Which pods are one job: those of a gang, and those made to try again after a failure."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gpuyard.scenarios.durations import MINUTE

TOGETHER = 2 * MINUTE  # pods that start or end this close did so together


@dataclass(frozen=True)
class Pod:
    """One that had GPUs. `end` is the list's latest time for one that is still running."""

    name: str
    namespace: str
    gang: str | None
    owner: tuple[str, str, str] | None  # its controller's kind, name and uid
    index: str | None  # in an indexed Job
    has_peers: bool  # it has a DNS name by which other pods of its Job can reach it
    created: int
    start: int
    end: int
    failed: bool
    running: bool
    host: str
    gpus: float
    cpus: float
    memory_gb: float
    claims: dict[str, int] = field(default_factory=dict)  # GPUs that it may share, by the claim
    rows: int = 1  # how many of the list's pods it stands for
    columns: dict[str, Any] = field(default_factory=dict)  # the rest of the job table's


Run = list[Pod]


def jobs_of(pods: Iterable[Pod]) -> Iterator[tuple[str, list[Run]]]:
    """Each job's name, and its runs in order. A run is the pods that held its GPUs together."""
    families: dict[tuple[str, ...], list[Pod]] = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: pod.created):
        if pod.gang:
            families[pod.namespace, "gang", pod.gang].append(pod)
        elif pod.owner and pod.owner[0] == "Job":
            families[(pod.namespace, *pod.owner)].append(pod)
        else:
            yield pod.name, [[pod]]
    for (_, kind, name, *_), family in families.items():
        runs = list(overlapping(family, lambda pod: pod.created))
        if kind == "gang" or _is_a_gang(runs[0]):
            yield from ((f"gang:{name}", job) for job in _with_retries(runs))
        else:
            yield from ((job[0][0].name, job) for job in _tasks(family))


def measure(run: Run) -> dict[str, Any]:
    """The run's `start` and `duration`, and what it held at its largest."""
    changes = sorted(
        [(pod.end, 0, at) for at, pod in enumerate(run) if pod.end > pod.start]
        + [(pod.start, 1, at) for at, pod in enumerate(run) if pod.end > pod.start]
    )
    levels = list(itertools.accumulate(run[at].gpus * (2 * up - 1) for _, up, at in changes))
    whole_at = changes[levels.index(max(levels))][0] if levels else run[0].start
    members = [pod for pod in run if pod.start <= whole_at < pod.end] or run[:1]
    held = {key: sum(getattr(pod, key) for pod in members) for key in ("gpus", "cpus", "memory_gb")}
    first = min(pod.start for pod in run)
    if len(members) == len(run) and run[-1].created <= first + TOGETHER:
        start, duration = whole_at, float(max(pod.end for pod in run) - whole_at)
    else:  # pods came and went, so the job is as long as uses the same GPU time
        start, duration = first, sum(pod.gpus * (pod.end - pod.start) for pod in run) / held["gpus"]
    return held | {"start": start, "duration": duration, "hosts": len({p.host for p in members})}


def overlapping(pods: list[Pod], since: Callable[[Pod], int]) -> Iterator[Run]:
    """A pod that is there only `since` all before it have ended begins another run."""
    family = sorted(pods, key=since)
    run, end = [family[0]], family[0].end
    for pod in family[1:]:
        if since(pod) >= end:
            yield run
            run = []
        run.append(pod)
        end = max(end, pod.end)
    yield run


def _is_a_gang(run: Run) -> bool:
    """A Job does not say whether its pods work together, but then they start and end together."""
    if len(run) == 1 or run[0].has_peers:
        return len(run) > 1
    times = ([pod.start for pod in run], [pod.end for pod in run])
    return all(max(each) - min(each) <= TOGETHER for each in times)


def _with_retries(runs: list[Run]) -> list[list[Run]]:
    """A run tries again if the one before failed under the same owner. Else the name was reused."""
    jobs = [runs[:1]]
    for before, run in itertools.pairwise(runs):
        owners = {pod.owner for pod in before if pod.failed and pod.owner}
        if owners & {pod.owner for pod in run}:
            jobs[-1].append(run)
        else:
            jobs.append([run])
    return jobs


def _tasks(family: list[Pod]) -> list[list[Run]]:
    """Each pod of a Job is a job, but for one that takes the place of a failed pod."""
    jobs: list[list[Run]] = []
    failed: dict[str | None, list[tuple[int, int]]] = defaultdict(list)  # heaps of ends and jobs
    for pod in family:
        waiting = failed[pod.index]
        # A pod is replaced as soon as it is told to stop, so the two may overlap a little.
        if waiting and waiting[0][0] <= pod.created + TOGETHER * (pod.index is not None):
            number = heapq.heappop(waiting)[1]
        else:
            number = len(jobs)
            jobs.append([])
        jobs[number].append([pod])
        if pod.failed:
            heapq.heappush(waiting, (pod.end, number))
    return jobs

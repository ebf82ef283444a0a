"""`kubectl get pods -o json` as a log. The list may also have the pods' Jobs and claims."""

from collections import Counter
from dataclasses import replace
from typing import Any

import polars as pl

from gpuyard.scenarios.jobs import read_column
from gpuyard.scenarios.reading.dates import EARLIEST_DATE
from gpuyard.scenarios.reading.table_files import LISTED_TWICE
from gpuyard.scenarios.reading.tables import table_of
from gpuyard.traces.declarations import declared
from gpuyard.traces.documents import each_of
from gpuyard.traces.kubernetes import gpus, objects
from gpuyard.traces.kubernetes.claims import (
    CLAIM,
    SHARED_CLAIM,
    TEMPLATE,
    Listed,
    claimed_by,
    with_claims,
)
from gpuyard.traces.kubernetes.gangs import Pod, Run, jobs_of, measure
from gpuyard.traces.kubernetes.objects import Object, epoch
from gpuyard.traces.log import (
    NEVER_STARTED,
    NO_END,
    NO_GPUS,
    ROWS,
    SLICE,
    STILL_RUNNING,
    UNFINISHED,
    UNREAD,
    Log,
    counted,
)
from gpuyard.traces.sharing import Sharing

CREDIT = "a list of Kubernetes pods"
COMMAND = "kubectl get pods,jobs,resourceclaims,resourceclaimtemplates -A -o json"
GANG_KEYS = (
    objects.GANG,
    "scheduling.x-k8s.io/pod-group",  # the coscheduling plugin, and its older names
    "pod-group.scheduling.sigs.k8s.io",
    "pod-group.scheduling.sigs.k8s.io/name",
    "kueue.x-k8s.io/pod-group-name",
    "scheduling.k8s.io/group-name",  # Volcano
    "scheduling.volcano.sh/group-name",
    "volcano.sh/job-name",
    "training.kubeflow.org/job-name",
    "jobset.sigs.k8s.io/jobset-name",
    "leaderworkerset.sigs.k8s.io/group-key",
    "ray.io/cluster",
    "pod-group-name",  # KAI and Run:ai
)
KUEUE_KEYS = ("kueue.x-k8s.io/podset", "kueue.x-k8s.io/workload")

COLUMNS = (
    *("id", "team", "user", "qos", "gpu_types", "kind", "resumable", "priority", "hosts"),
    *("gpus", "cpus", "memory_gb", "submit", "duration", "estimate", "min_runtime"),
)


def read_pods(source: str, document: dict[str, Any], running: bool, sharing: Sharing) -> Log:
    """With `running`, a running pod counts until the latest time in the list."""
    places = each_of(source, document, "items", _place)
    listed = dict(zip(places, document["items"], strict=True))
    claims = {at[:3]: item for at, item in listed.items() if at[0] in (CLAIM, TEMPLATE)}

    def read(item: Object) -> Pod | str | int:
        if (kind := item.get("kind", "Pod")) == "Job":
            return epoch(item["metadata"]["creationTimestamp"])
        if kind == "Pod":
            return _pod(item, claims, sharing)
        return "" if kind in (CLAIM, TEMPLATE) else "not a pod"

    # Of a pod that two lists have, the record that got further is the later one.
    records: dict[tuple[str, ...], Pod | str] = {}
    submitted, dropped = {}, Counter[str]()
    for place, record in zip(places, each_of(source, document, "items", read), strict=True):
        if isinstance(record, int):
            submitted[place[3]] = record
        elif record:
            dropped[LISTED_TWICE] += place in records
            records[place] = max(record, records.get(place, record), key=_progress)
    dropped.update(record for record in records.values() if isinstance(record, str))
    pods = [record for record in records.values() if isinstance(record, Pod)]
    latest = max((pod.end for pod in pods), default=0)
    latest = max([latest, *each_of(source, document, "items", _created)])
    pods = list(with_claims([replace(pod, end=latest) if pod.running else pod for pod in pods]))
    log = Log(_frame(source, [_row(*job, submitted) for job in jobs_of(pods)]), CREDIT)
    if not running:
        log.drop(STILL_RUNNING, pl.col(UNFINISHED))
    for reason, count in dropped.items():
        log.count_dropped(reason, count)
    if shared := [pod.name for pod in pods if pod.name.startswith(SHARED_CLAIM)]:
        log.assumptions.append(
            "A claim that pods share is one job, which holds its GPUs from its first pod's start "
            f"to its last pod's end; that makes {counted(len(shared), 'job')}."
        )
    log.warnings += _warnings(pods, submitted)
    return log


def _place(item: Object) -> tuple[str, str, str, str]:
    """A name may be used again, but not with the same uid or at the same time."""
    metadata = item["metadata"]
    unique = metadata.get("uid") or metadata.get("creationTimestamp")
    names = (item.get("kind", "Pod"), metadata.get("namespace", "default"), metadata.get("name"))
    return str(names[0]), str(names[1]), str(names[2]), str(unique)


def _created(item: Object) -> int:
    return epoch(item["metadata"].get("creationTimestamp") or "1970-01-01T00:00:00Z")


def _progress(record: Pod | str) -> int:
    return 0 if isinstance(record, str) else 1 if record.running else 2


def _pod(pod: Object, claims: Listed, sharing: Sharing) -> Pod | str:
    """Or the reason why it is no job."""
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status") or {}
    request, claimed = gpus.request_of(pod, sharing), claimed_by(pod, claims)
    if not (request.gpus or claimed.own or claimed.named):
        unread = claimed.unread or request.unread
        return f"{UNREAD}{unread:.80}" if unread else NO_GPUS
    if (start := objects.scheduled_at(pod)) is None:
        return NEVER_STARTED
    created = epoch(metadata["creationTimestamp"])
    if start < EARLIEST_DATE:  # the zero of some program's clock
        start = max(created, epoch(status.get("startTime") or metadata["creationTimestamp"]))
    # A pod holds its GPUs from when it is bound, while it pulls its image or restarts too.
    running = status.get("phase", "Running") in ("Pending", "Running")
    end = _ended_at(pod, running)
    if end is None and not running:
        return NO_END
    tags = (metadata.get("annotations") or {}) | objects.labels_of(pod)
    owner = next((o for o in metadata.get("ownerReferences") or () if o.get("controller")), None)
    asked = objects.requests_of(pod)
    return Pod(
        name=str(metadata["name"]),
        namespace=str(metadata.get("namespace", "default")),
        gang=next((str(tags[key]) for key in GANG_KEYS if key in tags), None),
        owner=owner and (str(owner["kind"]), str(owner["name"]), str(owner.get("uid"))),
        index=tags.get("batch.kubernetes.io/job-completion-index"),
        has_peers=bool(spec.get("subdomain")),
        created=created,
        start=start,
        end=max(start, end or start),
        failed=status.get("phase") == "Failed",
        running=end is None,
        host=str(spec.get("nodeName") or metadata["name"]),
        gpus=request.gpus + claimed.own,
        claims=claimed.named,
        cpus=asked["cpu"],
        memory_gb=asked["memory"] / 2**30,
        columns={
            "team": objects.team_of(pod),
            "user": tags.get("user"),
            "qos": spec.get("priorityClassName"),
            "priority": spec.get("priority") or None,
            "estimate": spec.get("activeDeadlineSeconds"),
            "gpu_types": gpus.models_wanted(pod),
            "under_kueue": any(key in tags for key in KUEUE_KEYS),
            SLICE: request.slice,
            **declared(objects.annotations_of(pod)),
        },
    )


def _ended_at(pod: Object, running: bool) -> int | None:
    """When its last container ended. The kubelet may lose that time when it evicts a pod or its
    node goes down, and then the pod's conditions say when it stopped."""
    status = pod.get("status") or {}
    ends = _finishes(status.get("containerStatuses"))
    restarts = running and pod["spec"].get("restartPolicy") in ("Always", "OnFailure")
    if ends and all(ends) and not restarts and (end := max(map(epoch, ends))) > EARLIEST_DATE:
        return end
    if running:
        return None
    stops = (("DisruptionTarget", "True"), ("Ready", "False"), ("ContainersReady", "False"))
    ends += [
        condition.get("lastTransitionTime")
        for condition in status.get("conditions") or ()
        if (condition["type"], condition["status"]) in stops
    ]
    ends += _finishes(status.get("initContainerStatuses"))
    return max((at for at in map(epoch, filter(None, ends)) if at > EARLIEST_DATE), default=None)


def _finishes(containers: list[Object] | None) -> list[Any]:
    states = (each.get("state") or {} for each in containers or ())
    return [(state.get("terminated") or {}).get("finishedAt") for state in states]


def _row(name: str, runs: list[Run], submitted: dict[str, int]) -> dict[str, Any]:
    """A Job that waits to be admitted has no pods yet, so its first ones were submitted with it."""
    first, measured = runs[0][0], [measure(run) for run in runs]
    submit = first.created
    if first.owner and first.columns["under_kueue"]:
        submit = min(submit, submitted.get(first.owner[2], submit))
    rows = sum(pod.rows for run in runs for pod in run)
    used = sum(run["gpus"] * run["duration"] for run in measured)
    return (
        first.columns
        | measured[0]
        | {"id": f"{first.namespace}/{name}", "submit": submit, ROWS: rows}
        | {"duration": used / measured[0]["gpus"], UNFINISHED: any(p.running for p in runs[-1])}
    )


def _frame(source: str, rows: list[dict[str, Any]]) -> pl.DataFrame:
    if not rows:
        return pl.DataFrame({"id": []}, {"id": pl.String})
    table = table_of(source, rows, unit="job")
    jobs = pl.DataFrame({name: read_column(table, name) for name in COLUMNS})
    return jobs.with_columns(
        table.text("team").alias("queue"),
        table.whole(ROWS),
        table.text(SLICE).alias(SLICE),
        table.text(UNFINISHED) == "true",
        recorded_wait=table.seconds("start") - jobs["submit"],
    )


def _warnings(pods: list[Pod], submitted: dict[str, int]) -> list[str]:
    hidden = sum(
        pod.columns["under_kueue"] and pod.owner is not None and pod.owner[2] not in submitted
        for pod in pods
    )
    return [
        f"{counted(hidden, 'pod')} came only once Kueue had admitted the owner, which is no "
        f"Job in the list, so the wait in its queue is missing; list Jobs too: {COMMAND}"
    ] * bool(hidden)

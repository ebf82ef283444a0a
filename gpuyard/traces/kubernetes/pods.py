"""`kubectl get pods -o json` as a log."""

from typing import Any

import polars as pl

from gpuyard.scenarios.jobs import read_column
from gpuyard.scenarios.tables import table_of
from gpuyard.traces.declarations import declared
from gpuyard.traces.documents import each_of
from gpuyard.traces.kubernetes import objects
from gpuyard.traces.kubernetes.objects import Object, epoch
from gpuyard.traces.log import DROPPED, NEVER_STARTED, NO_GPUS, STILL_RUNNING, Log, merged
from gpuyard.traces.nodes import Load

CREDIT = "a list of Kubernetes pods"
# Ours, then those of the coscheduling plugin, Kueue, Volcano and Kubeflow.
GANG_KEYS = (
    objects.GANG,
    "scheduling.x-k8s.io/pod-group",
    "kueue.x-k8s.io/pod-group-name",
    "scheduling.k8s.io/group-name",
    "training.kubeflow.org/job-name",
)
LABELS = ("id", "team", "qos", "gpu_types", "kind", "resumable", "priority", *Load._fields)
TIMES = ("submit", "estimate", "min_runtime")


def read_pods(source: str, document: dict[str, Any], running: bool) -> Log:
    """With `running`, a running pod counts until the latest time in the list."""
    table = table_of(source, each_of(source, document, "items", _row), unit="pod")
    start, end = table.seconds("start"), table.seconds("end")
    jobs = pl.DataFrame({name: read_column(table, name) for name in (*LABELS, *TIMES)})
    latest = pl.select(pl.max_horizontal(start, end, jobs["submit"]).max()).item()
    jobs = jobs.with_columns(
        queue="team", hosts=table.text("host"), start=start, end=end.fill_null(latest)
    )
    log = Log(jobs, CREDIT)
    log.drop(NO_GPUS, pl.col("gpus") == 0)
    log.drop(NEVER_STARTED, pl.col("start").is_null())
    if not running:
        log.drop(STILL_RUNNING, pl.lit(end.is_null() & (table.text("phase") == "Running")))
    log.drop("no end time", pl.lit(end.is_null() & (table.text("phase") != "Running")))
    # A gang's pods are one job, on as many hosts as they were.
    jobs = merged(
        log.jobs,
        pl.when(pl.col(DROPPED).is_null()).then("id"),
        **{name: pl.col(name).sum() for name in ("gpus", "cpus", "memory_gb")},
        submit=pl.col("submit").min(),
        start=pl.col("start").max(),
        end=pl.col("end").max(),
        hosts=pl.col("hosts").unique().str.join(" "),
    )
    log.jobs = jobs.with_columns(
        hosts=pl.col("hosts").str.count_matches(" ") + 1,
        duration=pl.col("end") - pl.col("start"),
        recorded_wait=pl.col("start") - pl.col("submit"),
    ).drop("start", "end")
    return log


def _row(pod: Object) -> dict[str, Any]:
    metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status") or {}
    tags = (metadata.get("annotations") or {}) | objects.labels_of(pod)
    gang = next((f"gang:{tags[key]}" for key in GANG_KEYS if key in tags), metadata["name"])
    ends = [each["state"].get("terminated") for each in status.get("containerStatuses") or ()]
    ended = ends and all(end and end.get("finishedAt") for end in ends)
    return {
        "id": f"{metadata.get('namespace', 'default')}/{gang}",
        "team": objects.team_of(pod),
        "submit": epoch(metadata["creationTimestamp"]),
        "start": objects.scheduled_at(pod),
        "end": max(epoch(end["finishedAt"]) for end in ends) if ended else None,
        "phase": status.get("phase", "Running"),
        "host": spec.get("nodeName") or metadata["name"],
        "qos": spec.get("priorityClassName"),
        "priority": spec.get("priority") or None,
        "estimate": spec.get("activeDeadlineSeconds"),
        "gpu_types": (spec.get("nodeSelector") or {}).get(objects.PRODUCT),
        **objects.load_of(objects.requests_of(pod))._asdict(),
        **declared(objects.annotations_of(pod)),
    }

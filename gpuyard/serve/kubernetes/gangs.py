"""Which pods start together, as their manifests say it, and how many of them there should be."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from gpuyard.serve.kubernetes.pods import Pod
from gpuyard.serve.kubernetes.watches import Key
from gpuyard.traces.kubernetes.objects import GANG, GANG_SIZE, Object, labels_of

KUEUE, KUEUE_SIZE = "kueue.x-k8s.io/pod-group-name", "kueue.x-k8s.io/pod-group-total-count"
# For each key that names a group, the one that gives its size. The last is the coscheduling
# plugin's from before it had PodGroup objects.
SIZE_KEYS = {
    GANG: GANG_SIZE,
    KUEUE: KUEUE_SIZE,
    "pod-group.scheduling.sigs.k8s.io/name": "pod-group.scheduling.sigs.k8s.io/min-available",
}
# The APIs that have a PodGroup: Kubernetes' own, the coscheduling plugin's and Volcano's.
NATIVE, COSCHEDULING, VOLCANO = GROUP_APIS = (
    "scheduling.k8s.io/v1beta1",
    "scheduling.x-k8s.io/v1alpha1",
    "scheduling.volcano.sh/v1beta1",
)
GROUP_KEYS = {
    COSCHEDULING: "scheduling.x-k8s.io/pod-group",
    VOLCANO: "scheduling.k8s.io/group-name",
}
JOBSET, REPLICATED_JOB = "jobset.sigs.k8s.io/jobset-name", "jobset.sigs.k8s.io/replicatedjob-name"


class Gang(NamedTuple):
    """A pod that starts alone is a gang of one. No pod's own name can have a colon."""

    name: str
    size: int
    blocked: str = ""  # why its size is not known


class Gangs:
    def __init__(
        self,
        jobs: Mapping[Key, Object],
        jobsets: Mapping[Key, Object],
        groups: Mapping[str, Mapping[Key, Object]],
    ) -> None:
        self.jobs, self.jobsets, self.groups = jobs, jobsets, groups
        self._children: dict[tuple[str, str, str | None], list[Object]] = defaultdict(list)
        for (namespace, _), job in jobs.items():
            if JOBSET in (labels := labels_of(job)) and "deletionTimestamp" not in job["metadata"]:
                self._children[namespace, labels[JOBSET], labels.get(REPLICATED_JOB)].append(job)

    def of(self, pod: Pod) -> Gang:
        tags = pod.annotations | pod.labels
        for key, size_key in SIZE_KEYS.items():
            if name := tags.get(key):
                size = tags.get(size_key, "")
                if size.isdecimal() and len(size) < 10 and int(size):
                    return Gang(f"gang:{name}", int(size))
                return Gang(f"gang:{name}", 0, f"its {size_key} is not a number of pods")
        named = {NATIVE: pod.scheduling_group} | {a: tags.get(k, "") for a, k in GROUP_KEYS.items()}
        for api, name in named.items():
            if name:
                return self._of_group(pod, api, name)
        if tags.get(GANG_SIZE) == "1":
            return Gang(pod.name, 1)
        if name := tags.get(JOBSET):
            return self._of_jobset(pod, name)
        if (name := job_name(pod)) and (job := self.job_of(pod)) is None:
            return Gang(pod.name, 0, f"its Job {name} is not found")
        if name and job and _runs_all_indexes_at_once(job["spec"]):
            return Gang(f"job:{name}", max(1, _pods_due(job)))
        return Gang(pod.name, 1)

    def job_of(self, pod: Pod) -> Object | None:
        job = self.jobs.get((pod.namespace, job_name(pod)))
        return (
            job
            if job and pod.controller and job["metadata"]["uid"] == pod.controller["uid"]
            else None
        )

    def _of_group(self, pod: Pod, api: str, name: str) -> Gang:
        if (group := self.groups[api].get((pod.namespace, name))) is None:
            return Gang(f"gang:{name}", 0, f"its PodGroup {name} is not found in {api}")
        spec = group.get("spec", {})
        if api != NATIVE:
            return Gang(f"gang:{name}", max(1, spec.get("minMember", 1)))
        for key in ("parentCompositePodGroupName", "schedulingConstraints"):
            if spec.get(key):
                return Gang(f"gang:{name}", 0, f"its PodGroup has {key}, which gpuyard cannot keep")
        gang = spec["schedulingPolicy"].get("gang")
        return Gang(f"gang:{name}", gang["minCount"]) if gang else Gang(pod.name, 1)

    def _of_jobset(self, pod: Pod, name: str) -> Gang:
        if (jobset := self.jobsets.get((pod.namespace, name))) is None:
            return Gang(f"jobset:{name}", 0, f"its JobSet {name} is not found")
        parts, gang = jobset["spec"].get("replicatedJobs", ()), f"jobset:{name}"
        order = jobset["spec"].get("startupPolicy", {}).get("startupPolicyOrder")
        if order == "InOrder" or any(part.get("dependsOn") for part in parts):
            # A later part has no pods until an earlier one runs, so each is a gang of its own.
            own = pod.labels.get(REPLICATED_JOB)
            parts, gang = [part for part in parts if part["name"] == own], f"{gang}:{own}"
        size = 0
        for part in parts:
            made = self._children[pod.namespace, name, part["name"]]
            to_come = max(0, part.get("replicas", 1) - len(made))
            size += sum(map(_pods_due, made)) + to_come * _pods_due(part["template"])
        return Gang(gang, max(1, size))


def job_name(pod: Pod) -> str:
    """That of the batch Job that owns it, if one does."""
    owner = pod.controller
    is_job = owner and (owner["apiVersion"], owner["kind"]) == ("batch/v1", "Job")
    return owner["name"] if owner and is_job else ""


def read_job(job: Object) -> Object:
    """A cluster may keep many finished Jobs, and most of each is its pods' template."""
    job["spec"].pop("template")
    job["metadata"].pop("annotations", None)
    return job


def _runs_all_indexes_at_once(spec: Object) -> bool:
    """An Indexed Job with more completions than it runs at once is a queue of separate tasks."""
    is_indexed = spec.get("completionMode") == "Indexed"
    return is_indexed and spec["parallelism"] >= spec["completions"] > 1


def _pods_due(job: Object) -> int:
    """How many pods a Job's controller keeps going at this point."""
    spec, status = job.get("spec", {}), job.get("status", {})
    parallelism = spec.get("parallelism", 1)
    given_up = sum(
        int(span.split("-")[-1]) - int(span.split("-")[0]) + 1
        for span in filter(None, status.get("failedIndexes", "").split(","))
    )
    left = spec.get("completions", parallelism) - status.get("succeeded", 0) - given_up
    return max(0, min(parallelism, left))

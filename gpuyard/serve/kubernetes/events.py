"""What pods are told: Events for their owners, and a condition for autoscalers."""

import time
from collections.abc import Collection
from datetime import UTC, datetime

from gpuyard.scenarios.durations import MINUTE
from gpuyard.serve.kubernetes.api import Api
from gpuyard.serve.kubernetes.pods import Pod

FRESH_S = 45 * MINUTE  # by default the server drops an Event after an hour
LONGEST_MESSAGE = 1024


class Events:
    def __init__(self, api: Api, source: str) -> None:
        self.api, self.source = api, source
        self._told: dict[str, tuple[str, float]] = {}  # why each pod waits, and since when

    def why_waiting(self, pods: list[Pod]) -> str:
        """The reason that all of these pods show, if there is one."""
        old = time.monotonic() - FRESH_S
        told = (self._told.get(pod.uid, ("", old)) for pod in pods)
        reasons = {reason if since > old else "" for reason, since in told}
        return reasons.pop() if len(reasons) == 1 else ""

    def waiting(self, pod: Pod, reason: str) -> None:
        """The type and the reason are kube-scheduler's, which dashboards and users look for."""
        self.post(pod, "Warning", "FailedScheduling", f"The pod waits: {reason}.")
        self._told[pod.uid] = reason, time.monotonic()

    def unschedulable(self, pod: Pod) -> None:
        """Autoscalers add nodes only for pods that have this condition. Binding replaces it."""
        condition = {
            "type": "PodScheduled",
            "status": "False",
            "reason": "Unschedulable",
            "message": f"{self.source} has no room for it yet; its Events say why.",
            "lastTransitionTime": _now(),
        }
        self.api.patch(f"{pod.path}/status", pod.version, {"status": {"conditions": [condition]}})

    def forget_all_but(self, uids: Collection[str]) -> None:
        self._told = {uid: told for uid, told in self._told.items() if uid in uids}

    def post(self, pod: Pod, kind: str, reason: str, message: str) -> None:
        now = _now()
        about = {"name": pod.name, "namespace": pod.namespace, "uid": pod.uid}
        event = {
            "metadata": {"generateName": pod.name[:50].rstrip(".-") + "-"},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", **about},
            "type": kind,
            "reason": reason,
            "message": message[:LONGEST_MESSAGE],
            "source": {"component": self.source},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        self.api.create(f"/api/v1/namespaces/{pod.namespace}/events", event)


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

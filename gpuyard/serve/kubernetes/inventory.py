"""All the kinds of object that the scheduler watches, and its own changes that are not back yet."""

import dataclasses
from typing import Any, NamedTuple

from gpuyard.serve.kubernetes.api import Api
from gpuyard.serve.kubernetes.disruptions import DisruptionBudgets
from gpuyard.serve.kubernetes.gangs import GROUP_APIS, Gangs, read_job
from gpuyard.serve.kubernetes.node_filters import NodeFilter, read_node
from gpuyard.serve.kubernetes.pods import Pod, read_pod
from gpuyard.serve.kubernetes.volumes import Volumes
from gpuyard.serve.kubernetes.watches import Watched
from gpuyard.serve.monitoring import Monitor

UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


class Objects(NamedTuple):
    pods: dict[str, Pod]  # by UID; of every namespace and scheduler, since all of them take room
    gangs: Gangs
    volumes: Volumes
    budgets: DisruptionBudgets
    dra_drivers: set[str]  # those that offer GPUs


class Inventory:
    def __init__(self, api: Api, monitor: Monitor) -> None:
        self.monitor = monitor
        self.watches: dict[str, Watched[Any]] = {
            "nodes": Watched(api, "/api/v1/nodes", read_node),
            "pods": Watched(api, "/api/v1/pods", read_pod, fieldSelector=UNFINISHED),
            "jobs": Watched(api, "/apis/batch/v1/jobs", read_job),
            "jobsets": Watched(api, "/apis/jobset.x-k8s.io/v1alpha2/jobsets", dict),
            **{each: Watched(api, f"/apis/{each}/podgroups", dict) for each in GROUP_APIS},
            "slices": Watched(
                api, "/apis/resource.k8s.io/v1/resourceslices", lambda each: each["spec"]["driver"]
            ),
            "claims": Watched(api, "/api/v1/persistentvolumeclaims", dict),
            "volumes": Watched(api, "/api/v1/persistentvolumes", dict),
            "classes": Watched(api, "/apis/storage.k8s.io/v1/storageclasses", dict),
            "budgets": Watched(api, "/apis/policy/v1/poddisruptionbudgets", dict),
        }
        self._filter = NodeFilter({})
        self._assumed: dict[str, dict[str, Any]] = {}
        self._stale: set[str] = set()

    def close(self) -> None:
        for watched in self.watches.values():
            watched.close()

    def assume(self, pod: Pod, **fields: Any) -> Pod:
        """A change that the server has accepted counts from now, not from when a watch has it."""
        self._assumed.setdefault(pod.uid, {}).update(fields)
        return dataclasses.replace(pod, **fields)

    def read(self) -> Objects:
        items = {kind: watched.items() for kind, watched in self.watches.items()}
        self._check_watches()
        pods = {pod.uid: pod for pod in items["pods"].values()}
        for uid, fields in list(self._assumed.items()):
            if uid in pods and not all(getattr(pods[uid], name) for name in fields):
                pods[uid] = dataclasses.replace(pods[uid], **fields)
            else:
                del self._assumed[uid]
        if (nodes := {node.name: node for node in items["nodes"].values()}) != self._filter.nodes:
            self._filter = NodeFilter(nodes)
        in_use = {(pod.namespace, name) for pod in pods.values() if pod.node for name in pod.claims}
        return Objects(
            pods,
            Gangs(items["jobs"], items["jobsets"], {api: items[api] for api in GROUP_APIS}),
            Volumes(items["claims"], items["volumes"], items["classes"], self._filter, in_use),
            DisruptionBudgets(items["budgets"]),
            {driver for driver in items["slices"].values() if "gpu" in driver},
        )

    def _check_watches(self) -> None:
        """Without pods or nodes there is no pass. Of other kinds the last copy serves, since only
        some pods depend on them, and the server checks each change again."""
        troubles = {kind: why for kind, each in self.watches.items() if (why := each.trouble)}
        if why := troubles.get("nodes") or troubles.get("pods"):
            raise why.with_traceback(None)
        for kind in sorted(troubles.keys() - self._stale):
            self.monitor.log("stale", path=self.watches[kind].path, reason=str(troubles[kind]))
        self._stale = set(troubles)

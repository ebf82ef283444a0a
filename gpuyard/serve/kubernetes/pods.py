"""A pod, read once for each change to it, so that a pass need not read thousands again."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

from gpuyard.serve.kubernetes import node_filters
from gpuyard.traces.kubernetes import objects
from gpuyard.traces.kubernetes.gpus import gpu_fraction
from gpuyard.traces.kubernetes.objects import Object
from gpuyard.traces.nodes import Load

ANY_ADDRESS = "0.0.0.0"


class Port(NamedTuple):
    number: int
    protocol: str
    address: str

    def clashes(self, other: "Port") -> bool:
        addresses = {self.address, other.address}
        return self[:2] == other[:2] and (len(addresses) == 1 or ANY_ADDRESS in addresses)


class Demand(NamedTuple):
    """What one or more pods take of a node. Equal demands share their work in a pass."""

    amounts: tuple[tuple[str, float], ...] = ()
    ports: frozenset[Port] = frozenset()

    @classmethod
    def of(cls, amounts: Counter[str], ports: frozenset[Port]) -> Self:
        return cls(tuple(sorted(amounts.items())), ports)

    def load(self, device: str) -> Load:
        amounts = dict(self.amounts)
        gpus, cpus, memory = (amounts.get(name, 0) for name in (device, "cpu", "memory"))
        return Load(int(gpus), cpus, memory / 2**30)


@dataclass(frozen=True, slots=True)
class Pod:
    namespace: str
    name: str
    uid: str
    version: str
    scheduler: str
    team: str
    labels: dict[str, str]
    annotations: dict[str, str]  # those that may name a gang, or its user
    scheduling_group: str
    declarations: dict[str, str]  # our annotations, without their prefix
    controller: Object | None  # its owner reference
    priority: int
    priority_class: str | None
    deadline_s: int | None
    grace_s: int
    demand: Demand
    device: str  # the resource by which it asks for GPUs, if it does
    gpus: int
    gpu_fraction: float  # as far as the name of the resource tells
    constraints: str  # `node_filters.constraints_of` it, as JSON
    claims: tuple[str, ...]
    blocked: str  # why it cannot be bound, whatever the room
    created: int
    node: str
    bound_at: int
    has_verdict: bool  # its PodScheduled condition says that it is bound, or finds no room
    is_pending: bool  # no container of its own has started
    leaves_by: int  # 0 unless it is being deleted

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def read_pod(pod: Object) -> Pod:
    metadata, spec = pod["metadata"], pod["spec"]
    try:
        requests, blocked = objects.requests_of(pod), node_filters.obstacle(pod)
    except ValueError as error:  # Kubernetes takes numbers that no node has, such as 1e300
        requests, blocked = Counter(), f"a request cannot be read: {error}"
    device = next(filter(gpu_fraction, sorted(requests)), "")
    owners = metadata.get("ownerReferences", ())
    deleted = metadata.get("deletionTimestamp")
    return Pod(
        namespace=metadata["namespace"],
        name=metadata["name"],
        uid=metadata["uid"],
        version=metadata["resourceVersion"],
        scheduler=spec["schedulerName"],
        team=objects.team_of(pod),
        labels=objects.labels_of(pod),
        annotations={
            k: v for k, v in metadata.get("annotations", {}).items() if "group" in k or k == "user"
        },
        scheduling_group=spec.get("schedulingGroup", {}).get("podGroupName", ""),
        declarations=objects.annotations_of(pod),
        controller=next((owner for owner in owners if owner.get("controller")), None),
        priority=spec.get("priority", 0),
        priority_class=spec.get("priorityClassName"),
        deadline_s=spec.get("activeDeadlineSeconds"),
        grace_s=spec.get("terminationGracePeriodSeconds", 0),
        demand=Demand.of(requests, _ports_of(spec)),
        device=device,
        gpus=int(requests[device]),
        gpu_fraction=gpu_fraction(device),
        constraints=json.dumps(node_filters.constraints_of(pod), sort_keys=True),
        claims=_claims_of(pod),
        blocked=blocked,
        created=objects.epoch(metadata["creationTimestamp"]),
        node=spec.get("nodeName", ""),
        bound_at=objects.scheduled_at(pod) or objects.epoch(metadata["creationTimestamp"]),
        has_verdict=any(
            each["type"] == "PodScheduled" and each.get("reason") != "SchedulingGated"
            for each in pod["status"].get("conditions", ())
        ),
        is_pending=pod["status"].get("phase") == "Pending",
        leaves_by=objects.epoch(deleted) if deleted else 0,
    )


def _ports_of(spec: Object) -> frozenset[Port]:
    """With `hostNetwork`, the server has made each container port a host port."""
    sidecars = [c for c in spec.get("initContainers", ()) if c.get("restartPolicy") == "Always"]
    return frozenset(
        Port(port["hostPort"], port.get("protocol", "TCP"), port.get("hostIP", ANY_ADDRESS))
        for container in (*spec["containers"], *sidecars)
        for port in container.get("ports", ())
        if port.get("hostPort")
    )


def _claims_of(pod: Object) -> tuple[str, ...]:
    name = pod["metadata"]["name"]
    claims = (
        volume["persistentVolumeClaim"]["claimName"]
        if "persistentVolumeClaim" in volume
        else f"{name}-{volume['name']}"
        for volume in pod["spec"].get("volumes", ())
        if "persistentVolumeClaim" in volume or "ephemeral" in volume
    )
    return tuple(dict.fromkeys(claims))

"""Which nodes Kubernetes lets a pod use: selectors, affinity and taints."""

import functools
import json
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from gpuyard.traces.kubernetes import objects
from gpuyard.traces.kubernetes.gpus import gpu_fraction
from gpuyard.traces.kubernetes.objects import Object

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
REMEMBERED = 4096  # answers


class Node(NamedTuple):
    name: str
    labels: dict[str, str]
    taints: list[Object]
    allocatable: Counter[str]
    is_up: bool
    devices: dict[str, float]  # each resource that is GPUs, and the part of a GPU that one is


def read_node(node: Object) -> Node:
    conditions = node["status"].get("conditions", ())
    is_ready = any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
    allocatable = objects.allocatable(node)
    return Node(
        name=node["metadata"]["name"],
        labels=objects.labels_of(node),
        taints=[t for t in node["spec"].get("taints", ()) if t["effect"] != "PreferNoSchedule"],
        allocatable=allocatable,
        is_up=is_ready and not node["spec"].get("unschedulable"),
        devices={name: _fraction(name, node) for name in filter(gpu_fraction, +allocatable)},
    )


def _fraction(device: str, node: Object) -> float:
    try:
        return gpu_fraction(device, objects.labels_of(node))
    except ValueError:  # one node's broken label must not stop the scheduler
        return gpu_fraction(device)


class NodeFilter:
    """It remembers its answers, so it is kept for as long as the nodes stay the same."""

    def __init__(self, nodes: dict[str, Node]) -> None:
        self.nodes = nodes
        self.admitting = functools.lru_cache(REMEMBERED)(self._admitting)
        self._selected = functools.lru_cache(REMEMBERED)(self._select)

    def selected(self, selector: Object | None) -> frozenset[str]:
        """The nodes that a node selector matches. With none, that is all of them."""
        return self._selected(json.dumps(selector))

    def _select(self, text: str) -> frozenset[str]:
        selector = json.loads(text)
        return frozenset(
            name for name, node in self.nodes.items() if not selector or _selects(selector, node)
        )

    def _admitting(self, text: str) -> frozenset[str]:
        """The nodes that take new work and meet a pod's constraints."""
        constraints = json.loads(text)
        return frozenset(
            name
            for name in self.selected(constraints["affinity"])
            if (node := self.nodes[name]).is_up
            and constraints["labels"].items() <= node.labels.items()
            and all(
                any(_tolerates(t, taint) for t in constraints["tolerations"])
                for taint in node.taints
            )
        )


def obstacle(pod: Object) -> str:
    """Why a pod must not be bound: a gate, or a demand that gpuyard does not check."""
    spec = pod["spec"]
    if gates := spec.get("schedulingGates"):
        return f"it has the scheduling gate {gates[0]['name']}"
    affinity, spreads = spec.get("affinity") or {}, spec.get("topologySpreadConstraints", ())
    if any((affinity.get(kind) or {}).get(REQUIRED) for kind in ("podAffinity", "podAntiAffinity")):
        demand = "a required affinity to other pods"
    elif any(spread["whenUnsatisfiable"] == "DoNotSchedule" for spread in spreads):
        demand = "a topology spread constraint"
    elif spec.get("workloadRef"):
        demand = "a workloadRef"
    else:
        demand = (
            "a resource claim for dynamic resource allocation (DRA)"
            if spec.get("resourceClaims")
            else ""
        )
    return demand and f"it has {demand}, which gpuyard does not check"


def constraints_of(pod: Object) -> Object:
    """What in a pod's own spec decides where it may go, as plain data that equal pods share."""
    spec = pod["spec"]
    return {
        "labels": spec.get("nodeSelector") or {},
        "affinity": ((spec.get("affinity") or {}).get("nodeAffinity") or {}).get(REQUIRED),
        "tolerations": spec.get("tolerations") or [],
    }


def matches(selector: Object, labels: Mapping[str, str]) -> bool:
    """A label selector, as in a disruption budget or a volume claim. An empty one matches all."""
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        _holds(each, labels) for each in selector.get("matchExpressions", ())
    )


def _selects(selector: Object, node: Node) -> bool:
    """Any term will do, and a term needs all of its parts. An empty one selects nothing."""
    return any(
        (term.get("matchExpressions") or term.get("matchFields"))
        and matches(term, node.labels)
        and all(_holds(each, {"metadata.name": node.name}) for each in term.get("matchFields", ()))
        for term in selector["nodeSelectorTerms"]
    )


def _holds(requirement: Object, labels: Mapping[str, str]) -> bool:
    value, values = labels.get(requirement["key"]), requirement.get("values", ())
    match requirement["operator"]:
        case "In" | "NotIn" as operator:
            return (value in values) == (operator == "In")
        case "Exists" | "DoesNotExist" as operator:
            return (value is not None) == (operator == "Exists")
        case operator:
            try:
                difference = int(value or "") - int(values[0])
            except ValueError:
                return False
            return difference > 0 if operator == "Gt" else difference < 0


def _tolerates(toleration: Object, taint: Object) -> bool:
    return (
        toleration.get("effect", taint["effect"]) == taint["effect"]
        and toleration.get("key", taint["key"]) == taint["key"]
        and (
            toleration.get("operator") == "Exists"
            or toleration.get("value", "") == taint.get("value", "")
        )
    )

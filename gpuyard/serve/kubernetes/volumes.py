"""Where a pod's volume claims let it go, and the binding of those that wait for their first pod.

A claim whose class says `WaitForFirstConsumer` stays unbound until a scheduler has chosen a node.
The scheduler then reserves an existing volume on that node, or asks for one to be made there.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gpuyard.serve.cluster import RefusedError
from gpuyard.serve.kubernetes.api import Api
from gpuyard.serve.kubernetes.node_filters import NodeFilter, matches
from gpuyard.serve.kubernetes.pods import Pod
from gpuyard.serve.kubernetes.watches import Key, key_of
from gpuyard.traces.kubernetes.objects import Object, labels_of, quantities

SELECTED_NODE = "volume.kubernetes.io/selected-node"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
NO_PROVISIONER = "kubernetes.io/no-provisioner"


class BlockedError(Exception):
    """A job cannot be placed for now. The message is for its owner."""

    def __init__(self, message: str, node: str = "") -> None:
        super().__init__(message)
        self.node = node  # the one at fault, where another might do


@dataclass
class Volumes:
    """The storage that one pass sees."""

    claims: Mapping[Key, Object]
    volumes: Mapping[Key, Object]
    classes: Mapping[Key, Object]
    filter: NodeFilter
    in_use: set[Key]  # the claims of pods that are on nodes

    def __post_init__(self) -> None:
        self._nodes: dict[Key, frozenset[str]] = {}
        self._reserved: dict[str, Object] = {}  # by the UID of their claim
        self._available: dict[str, dict[str, Object]] = defaultdict(dict)  # by class and name
        for (_, name), volume in self.volumes.items():
            if claim := volume["spec"].get("claimRef"):
                self._reserved[claim.get("uid")] = volume
            elif volume["status"].get("phase") == "Available" and not _is_deleted(volume):
                self._available[volume["spec"].get("storageClassName")][name] = volume

    def nodes_for(self, pod: Pod) -> frozenset[str]:
        """The nodes that a pod's own constraints and all of its claims allow."""
        nodes = self.filter.admitting(pod.constraints)
        for name in pod.claims:
            key = pod.namespace, name
            claim = self.claims.get(key)
            if claim is None or _is_deleted(claim):
                raise BlockedError(f"its volume claim {name} is not found")
            is_exclusive = "ReadWriteOncePod" in claim["spec"]["accessModes"]
            if is_exclusive and key in self.in_use and not pod.node:
                raise BlockedError(f"its volume claim {name} is for one pod, and another has it")
            if key not in self._nodes:
                self._nodes[key] = self._nodes_of_claim(claim)
            if not self._nodes[key]:
                raise BlockedError(f"no volume suits its claim {name}")
            nodes = _both(nodes, self._nodes[key])
        return nodes

    def are_bound(self, placed: Iterable[tuple[Pod, str]]) -> bool:
        return all(
            _is_bound(self.claims[p.namespace, name]) for p, _ in placed for name in p.claims
        )

    def bind(self, api: Api, placed: Iterable[tuple[Pod, str]]) -> None:
        """Ask for the pods' claims to be bound on these nodes. Other controllers then do it."""
        nodes: dict[Key, list[str]] = defaultdict(list)
        for pod, node in placed:
            for name in pod.claims:
                nodes[pod.namespace, name].append(node)
        unbound = [claim for key in nodes if not _is_bound(claim := self.claims[key])]
        # All are chosen before any is written, since a claim cannot be unbound.
        chosen = [
            (claim, self._choose(claim, nodes[key_of(claim)]))
            for claim in unbound
            if claim["metadata"]["uid"] not in self._reserved and not _selected_node(claim)
        ]
        for claim, volume in chosen:
            namespace, name = key_of(claim)
            if volume:
                metadata = {"annotations": {BOUND_BY_CONTROLLER: "yes"}}
                reference = {"kind": "PersistentVolumeClaim", "apiVersion": "v1", "name": name}
                reference |= {"namespace": namespace, "uid": claim["metadata"]["uid"]}
                path = f"/api/v1/persistentvolumes/{volume['metadata']['name']}"
                api.patch(
                    path,
                    volume["metadata"]["resourceVersion"],
                    {"metadata": metadata, "spec": {"claimRef": reference}},
                )
                self._reserved[reference["uid"]] = volume
            else:
                metadata = {"annotations": {SELECTED_NODE: nodes[namespace, name][0]}}
                path = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}"
                api.patch(path, claim["metadata"]["resourceVersion"], {"metadata": metadata})
                claim["metadata"].setdefault("annotations", {}).update(metadata["annotations"])

    def _nodes_of_claim(self, claim: Object) -> frozenset[str]:
        name, spec = claim["metadata"]["name"], claim["spec"]
        if volume := self._reserved.get(claim["metadata"]["uid"]):
            return self._nodes_of_volume(volume)
        if _is_bound(claim):
            raise BlockedError(f"the volume of its claim {name} is not found")
        storage_class = self.classes.get(("", spec.get("storageClassName")), {})
        if storage_class.get("volumeBindingMode") != "WaitForFirstConsumer" or "volumeName" in spec:
            raise BlockedError(f"its volume claim {name} is not bound")
        provisioned = self._provisioned_on(claim)
        if node := _selected_node(claim):
            # The other pods of a gang may share a volume that is being made for many nodes.
            is_shared = {"ReadWriteMany", "ReadOnlyMany"} & {*spec["accessModes"]}
            return provisioned if is_shared else frozenset([node])
        return provisioned.union(*map(self._nodes_of_volume, self._suiting(claim)))

    def _choose(self, claim: Object, nodes: list[str]) -> Object | None:
        """The smallest volume that these nodes reach, or None if one is to be made."""
        reached = [v for v in self._suiting(claim) if self._nodes_of_volume(v).issuperset(nodes)]
        if volume := min(reached, key=lambda v: _size(v["spec"]["capacity"]), default=None):
            return self._available[claim["spec"]["storageClassName"]].pop(key_of(volume)[1])
        if not self._provisioned_on(claim).issuperset(nodes):
            name = claim["metadata"]["name"]
            raise RefusedError(f"no volume on {nodes[0]} is left for its claim {name}")
        return None

    def _suiting(self, claim: Object) -> list[Object]:
        asked = claim["spec"]
        size = _size(asked["resources"]["requests"])
        return [
            volume
            for volume in self._available[asked["storageClassName"]].values()
            if _size(volume["spec"]["capacity"]) >= size
            and {*asked["accessModes"]} <= {*volume["spec"]["accessModes"]}
            and all(
                asked.get(key) == volume["spec"].get(key)
                for key in ("volumeMode", "volumeAttributesClassName")
            )
            and matches(asked.get("selector", {}), labels_of(volume))
        ]

    def _nodes_of_volume(self, volume: Object) -> frozenset[str]:
        return self.filter.selected(volume["spec"].get("nodeAffinity", {}).get("required"))

    def _provisioned_on(self, claim: Object) -> frozenset[str]:
        storage_class = self.classes["", claim["spec"]["storageClassName"]]
        if storage_class["provisioner"] == NO_PROVISIONER:
            return frozenset()
        terms = [
            {"matchExpressions": [each | {"operator": "In"} for each in t["matchLabelExpressions"]]}
            for t in storage_class.get("allowedTopologies", ())
        ]
        return self.filter.selected({"nodeSelectorTerms": terms} if terms else None)


@functools.lru_cache(1024)
def _both(some: frozenset[str], others: frozenset[str]) -> frozenset[str]:
    """Thousands of pods mount the same shared volume, and so can share one set."""
    return some & others


def _is_bound(claim: Object) -> bool:
    return claim["status"].get("phase") == "Bound"


def _is_deleted(thing: Object) -> bool:
    return "deletionTimestamp" in thing["metadata"]


def _selected_node(claim: Object) -> str:
    return claim["metadata"].get("annotations", {}).get(SELECTED_NODE, "")


def _size(resources: Object) -> float:
    try:
        return quantities(resources)["storage"]
    except ValueError:  # Kubernetes takes numbers such as 1e300
        return float("inf")

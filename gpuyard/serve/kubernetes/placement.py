"""Pods on nodes, in the engine's terms of jobs on hosts.

A host is one kind of GPU on one node, so a node that is cut into MIG instances of two sizes is two
hosts. A gang's pods with GPUs take a host for each bundle, and its others go where there is room.
"""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpuyard.serve.kubernetes.bundles import Bundle, envelope, packings
from gpuyard.serve.kubernetes.pods import Demand, Pod
from gpuyard.serve.kubernetes.room import Room
from gpuyard.serve.kubernetes.volumes import BlockedError, Volumes
from gpuyard.traces import nodes as hosts
from gpuyard.traces.kubernetes.gpus import MODEL_LABELS
from gpuyard.traces.kubernetes.objects import GPU
from gpuyard.traces.nodes import Load

Plan = list[tuple[Pod, str]]  # pods, and the nodes that they are to be bound to


class Shape(NamedTuple):
    width: int
    load: Load
    allowed: frozenset[str]  # hosts


class Placement:
    """The nodes as one pass sees them. `movable` are the GPU pods of our own jobs."""

    def __init__(self, volumes: Volumes, placed: list[Pod], movable: set[str]) -> None:
        self.volumes, self.nodes = volumes, volumes.filter.nodes
        self._empty, self.now = Room(self.nodes), Room(self.nodes, placed)
        # Once the pods that are leaving have gone, and the starts planned in this pass are made.
        self.later = Room(self.nodes, (pod for pod in placed if not pod.leaves_by))
        self._at_best = Room(
            self.nodes, (pod for pod in placed if not pod.leaves_by and pod.uid not in movable)
        )
        self._pools: dict[str, dict[str, tuple[str, float]]] = defaultdict(dict)
        for name, node in self.nodes.items():
            model = next(filter(None, map(node.labels.get, MODEL_LABELS)), "")
            for device in node.devices:
                product = f"{model} {_suffix(device)}".strip()
                self._pools[device][name] = product, node.allocatable[device]
        self._most_gpus = {d: max(n for _, n in each.values()) for d, each in self._pools.items()}
        self._suiting = functools.cache(self._suiting_nodes)
        self._shape = functools.cache(self._shape_of)
        self._free_for = functools.cache(self._has_free_nodes)
        self._fits_somewhere = functools.cache(
            lambda room, demand, nodes: not all(room.lack(demand, node) for node in nodes)
        )

    def hosts(self) -> dict[str, hosts.Node]:
        def load(amounts: Iterable[tuple[str, float]], device: str) -> Load:
            return Demand(tuple(amounts)).load(device)

        return {
            host_name(name, device): hosts.Node(
                name=host_name(name, device),
                gpu=product,
                size=load(self.nodes[name].allocatable.items(), device),
                used=load(self.now.used[name].items(), device),
                is_up=self.nodes[name].is_up,
            )
            for device, pools in self._pools.items()
            for name, (product, _) in pools.items()
        }

    def shape(self, pods: list[Pod], sent_to: Sequence[str], avoid: Collection[str]) -> Shape:
        """How a waiting job asks for hosts. Of the ways to pack it, that is the first that could
        start now, or else the first that could ever. One `sent_to` hosts keeps its width."""
        device = device_of(pods)
        if sent_to and (bundles := self._packing(pods, len(sent_to))):
            return Shape(
                len(sent_to), envelope(b.pods for b in bundles).load(device), frozenset(sent_to)
            )
        self.check_room([pod for pod in pods if not pod.gpus], self._at_best)
        shapes = []
        for bundles in self._packings(pods):
            demand = envelope(bundle.pods for bundle in bundles)
            admitted = tuple(b.nodes.difference(avoid) if avoid else b.nodes for b in bundles)
            if shape := self._shape(demand, device, admitted):
                if len(pods) == 1 or self._free_for(demand, device, shape):
                    return shape
                shapes.append(shape)
        if not shapes and avoid:
            return self.shape(pods, (), ())
        if not shapes:
            raise BlockedError(self._why_not(pods, device))
        return shapes[0]

    def check_room(self, pods: list[Pod], room: Room) -> None:
        """For pods with no GPU. It is asked only before any start changes the room."""
        for pod in pods:
            if not (
                pod.node or self._fits_somewhere(room, pod.demand, self.volumes.nodes_for(pod))
            ):
                raise _no_room_for(pod)

    def plan(
        self,
        pods: list[Pod],
        sent_to: Sequence[str],
        victims: list[Pod],
        avoid: Collection[str] = (),
    ) -> Plan:
        """A node for each pod that has none, given that the victims go. The room is then theirs."""
        waiting, nodes = [pod for pod in pods if not pod.node], [*map(node_name, sent_to)]
        bundles = self._packing(pods, len(nodes)) if nodes else []
        if nodes and not bundles:
            raise BlockedError("its pods have changed")
        plan = []
        for pod in victims:
            self.later.remove(pod)
        try:
            for bundle, node in self._assign(bundles, nodes):
                plan += [(pod, node) for pod in bundle.pods if not pod.node]
            for pod, node in plan:
                self.later.put(pod, node)
            for pod in waiting:
                if not pod.gpus:
                    plan.append((pod, self._node_for(pod, nodes, avoid)))
                    self.later.put(*plan[-1])
        except BlockedError:
            self.abandon(plan, victims)
            raise
        return plan

    def abandon(self, plan: Plan, victims: list[Pod]) -> None:
        """Undo `plan`, so that no later start counts on victims that will stay."""
        for pod, _ in plan:
            self.later.remove(pod)
        for pod in victims:
            if not pod.leaves_by:
                self.later.put(pod, pod.node)

    def fits_now(self, plan: Plan) -> bool:
        nodes: dict[str, list[Pod]] = defaultdict(list)
        for pod, node in plan:
            nodes[node].append(pod)
        return not any(self.now.lack(envelope([pods]), node) for node, pods in nodes.items())

    def _packings(self, pods: list[Pod]) -> list[list[Bundle]]:
        workers = sorted((p for p in pods if p.gpus), key=lambda pod: (-pod.gpus, pod.name))
        admitted = [self.volumes.nodes_for(pod) for pod in workers]
        return packings(workers, admitted, self._most_gpus.get(workers[0].device, 0))

    def _packing(self, pods: list[Pod], width: int) -> list[Bundle]:
        return next((bundles for bundles in self._packings(pods) if len(bundles) == width), [])

    def _suiting_nodes(self, demand: Demand, device: str) -> frozenset[str]:
        return frozenset(
            node for node in self._pools[device] if not self._lack(demand, device, node)
        )

    def _lack(self, demand: Demand, device: str, node: str) -> str:
        """The engine makes room for GPUs, CPUs and memory. It does not know of ports and other
        resources, so those must be free, or else be our own jobs' on a node that one must leave."""
        gpus, others = _split(demand, device)
        room = self._at_best if self.now.free(node, device) < gpus else self.now
        return self._empty.lack(demand, node) or room.lack(others, node)

    def _shape_of(
        self, demand: Demand, device: str, admitted: tuple[frozenset[str], ...]
    ) -> Shape | None:
        suiting, width = self._suiting(demand, device), len(admitted)
        nodes = suiting.intersection(*set(admitted))
        if self._most_in_a_pool(nodes, device) < width:
            if len(set(admitted)) == 1:
                return None
            nodes = self._one_for_each([suiting & each for each in admitted], device)
        allowed = frozenset(host_name(node, device) for node in nodes)
        return Shape(width, demand.load(device), allowed) if nodes else None

    def _one_for_each(self, admitted: list[frozenset[str]], device: str) -> frozenset[str]:
        """For bundles that need different nodes, as when each has a local volume. The engine
        knows one set of hosts for a job, so it is given just enough, and the emptiest."""
        for pool in self._by_pool(frozenset().union(*admitted), device):
            used = [self.now.used[node][device] for node in pool]
            costs = [
                [u if n in each else np.inf for n, u in zip(pool, used, strict=True)]
                for each in admitted
            ]
            if columns := _match(costs):
                return frozenset(pool[column] for column in columns)
        return frozenset()

    def _has_free_nodes(self, demand: Demand, device: str, shape: Shape) -> bool:
        free = [node for node in map(node_name, shape.allowed) if not self.now.lack(demand, node)]
        return self._most_in_a_pool(free, device) >= shape.width

    def _by_pool(self, nodes: Iterable[str], device: str) -> list[list[str]]:
        pools: dict[tuple[str, float], list[str]] = defaultdict(list)
        for node in sorted(nodes):
            pools[self._pools[device][node]].append(node)
        return list(pools.values())

    def _most_in_a_pool(self, nodes: Iterable[str], device: str) -> int:
        return max(map(len, self._by_pool(nodes, device)), default=0)

    def _assign(self, bundles: list[Bundle], nodes: list[str]) -> Iterator[tuple[Bundle, str]]:
        def objection(bundle: Bundle, node: str) -> str:
            if node not in bundle.nodes or any(p.node not in ("", node) for p in bundle.pods):
                return f"its pods may not use {node}"
            lack = self.later.lack(envelope([[p for p in bundle.pods if not p.node]]), node)
            return lack and f"{node} would not have enough {lack} free for it"

        if misfit := next(
            (pair for pair in zip(bundles, nodes, strict=True) if objection(*pair)), None
        ):
            columns = _match([[np.inf if objection(b, n) else 0 for n in nodes] for b in bundles])
            if not columns:
                raise BlockedError(objection(*misfit), misfit[1])
            nodes = [nodes[column] for column in columns]
        return zip(bundles, nodes, strict=True)

    def _node_for(self, pod: Pod, beside: Collection[str], avoid: Collection[str]) -> str:
        """For a pod with no GPU: a node with none either, or else one of its gang's."""
        nodes = self.volumes.nodes_for(pod).difference(avoid)
        for node in sorted(nodes, key=lambda n: (bool(self.nodes[n].devices), n not in beside, n)):
            if not self.later.lack(pod.demand, node):
                return node
        raise _no_room_for(pod)

    def _why_not(self, pods: list[Pod], device: str) -> str:
        if not self._pools[device]:
            return f"no node has {device}"
        for pod in (pod for pod in pods if pod.gpus):
            nodes = self.volumes.nodes_for(pod) & self._pools[device].keys()
            if not nodes:
                return f"no node with {device} is ready and meets its selectors, taints and volumes"
            if self._suiting(pod.demand, device).isdisjoint(nodes):
                node = min(nodes)
                lack = self._lack(pod.demand, device, node)
                return f"no node that it may use has room for it; {node} is short of {lack}"
        return "too few nodes of one kind suit it"


def host_name(node: str, device: str) -> str:
    return f"{node}/{_suffix(device)}".rstrip("/")


def node_name(host: str) -> str:
    return host.partition("/")[0]


def device_of(pods: Iterable[Pod]) -> str:
    return next((pod.device for pod in pods if pod.gpus), "")


@functools.lru_cache(4096)
def _split(demand: Demand, device: str) -> tuple[int, Demand]:
    """Its GPUs, and the part of it that the engine does not know."""
    others = tuple(each for each in demand.amounts if each[0] not in (device, "cpu", "memory"))
    return demand.load(device).gpus, Demand(others, demand.ports)


def _no_room_for(pod: Pod) -> BlockedError:
    return BlockedError(f"no node that the pod {pod.name} may use has room for it")


def _suffix(device: str) -> str:
    return "" if device == GPU else device.removeprefix("nvidia.com/")


def _match(costs: list[list[float]]) -> list[int]:
    """A different column for each row, at the least cost, or nothing if that cannot be done."""
    from scipy.optimize import linear_sum_assignment

    try:
        columns = linear_sum_assignment(costs)[1].tolist()
    except ValueError:
        return []
    return columns if len(columns) == len(costs) else []

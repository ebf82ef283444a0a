"""What is left on each node: every resource that pods ask for, and the host ports."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from gpuyard.serve.kubernetes.node_filters import Node
from gpuyard.serve.kubernetes.pods import Demand, Pod, Port

ROUNDING = 1e-6  # in sums of fractions of a CPU


class Room:
    def __init__(self, nodes: Mapping[str, Node], pods: Iterable[Pod] = ()) -> None:
        self.nodes = nodes
        self.used: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._ports: dict[str, Counter[Port]] = defaultdict(Counter)
        self._placed: dict[str, tuple[Demand, str]] = {}  # by UID
        for pod in pods:
            self.put(pod, pod.node)

    def put(self, pod: Pod, node: str) -> None:
        self.remove(pod)
        self._placed[pod.uid] = pod.demand, node
        self._count(pod.demand, node, 1)

    def remove(self, pod: Pod) -> None:
        if pod.uid in self._placed:
            self._count(*self._placed.pop(pod.uid), -1)

    def free(self, node: str, resource: str) -> float:
        return self.nodes[node].allocatable[resource] - self.used[node][resource]

    def lack(self, demand: Demand, node: str) -> str:
        """What a node has too little of for this demand, or nothing if it fits."""
        for resource, amount in demand.amounts:
            if amount > self.free(node, resource) + ROUNDING:
                return resource
        for port in demand.ports:
            if any(port.clashes(taken) for taken in +self._ports[node]):
                return f"host port {port.number}"
        return ""

    def _count(self, demand: Demand, node: str, sign: int) -> None:
        used = self.used[node]
        for resource, amount in demand.amounts:
            used[resource] += sign * amount
        for port in demand.ports:
            self._ports[node][port] += sign

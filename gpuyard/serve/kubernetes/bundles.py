"""A gang's pods, packed into a bundle for each host.

The engine gives a job the same load on each of its hosts, which for a gang is the largest bundle's.
"""

import functools
import operator
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from gpuyard.serve.kubernetes.pods import Demand, Pod

MOST_GPUS = 128  # in a bundle; a time-sliced node may offer far more, and each size is tried


class Bundle(NamedTuple):
    pods: list[Pod]
    nodes: frozenset[str]  # those that admit all of them


def packings(
    pods: list[Pod], admitted: list[frozenset[str]], host_gpus: float
) -> list[list[Bundle]]:
    """One for each width. Those that take the fewest GPUs come first, then the narrowest.

    `pods` are in order of size, the largest first, and `admitted` has the nodes for each."""
    if len(pods) == 1:
        return [[Bundle(pods, admitted[0])]]
    by_width: dict[int, tuple[int, list[Bundle]]] = {}
    for limit in range(pods[0].gpus, int(min(host_gpus, MOST_GPUS)) + 1):
        bundles = _first_fit(pods, admitted, limit)
        by_width.setdefault(len(bundles), (limit * len(bundles), bundles))
        if len(bundles) == 1:
            break
    return [by_width[w][1] for w in sorted(by_width, key=lambda w: (by_width[w][0], w))]


def envelope(bundles: Iterable[list[Pod]]) -> Demand:
    """The least demand that covers each of the bundles."""
    kinds = {tuple(pod.demand for pod in pods) for pods in bundles}
    return _envelope(frozenset(kinds))


@functools.lru_cache(4096)
def _envelope(kinds: frozenset[tuple[Demand, ...]]) -> Demand:
    sums = (sum((Counter(dict(d.amounts)) for d in demands), Counter[str]()) for demands in kinds)
    ports = frozenset(port for demands in kinds for d in demands for port in d.ports)
    return Demand.of(functools.reduce(operator.or_, sums), ports)


def _first_fit(pods: list[Pod], admitted: list[frozenset[str]], limit: int) -> list[Bundle]:
    """Pods share a bundle if the same nodes admit them and their host ports differ."""
    bundles: list[Bundle] = []
    unfilled: dict[frozenset[str], list[Bundle]] = defaultdict(list)
    for pod, nodes in zip(pods, admitted, strict=True):
        bundle = next((b for b in unfilled[nodes] if _has_room(b.pods, pod, limit)), None)
        if bundle is None:
            bundles.append(bundle := Bundle([], nodes))
            unfilled[nodes].append(bundle)
        bundle.pods.append(pod)
        if not _has_room(bundle.pods, pods[-1], limit):  # which keeps a large gang's time linear
            unfilled[nodes] = [other for other in unfilled[nodes] if other is not bundle]
    return bundles


def _has_room(pods: list[Pod], new: Pod, limit: int) -> bool:
    return sum(pod.gpus for pod in pods) + new.gpus <= limit and not any(
        port.clashes(other) for port in new.demand.ports for p in pods for other in p.demand.ports
    )

"""Nodes from `scontrol show nodes`, on one line each or on many, or from slurm.conf."""

import math
import re
from dataclasses import replace

from gpuyard.traces.nodes import Load, Node
from gpuyard.traces.slurm.notation import (
    MAX_HOSTS,
    NOTHING,
    expand_hosts,
    gigabytes,
    gpus_in,
    gpus_of_node,
)
from gpuyard.traces.slurm.settings import settings_by_line, with_defaults

USABLE = {"IDLE", "MIXED", "ALLOCATED"}
# The flags that leave a node open to any job. One that is powered down is woken for it.
HARMLESS = {
    "CLOUD",
    "COMPLETING",
    "DYNAMIC_FUTURE",
    "DYNAMIC_NORM",
    "PLANNED",
    "POWERED_DOWN",
    "POWERING_UP",
}
_CONFIGURED = ("NodeName", "Gres", "RealMemory", "MemSpecLimit")
_SHAPE = ("boards", "sockets", "socketsperboard", "corespersocket", "threadspercore")


def read_scontrol_nodes(text: str) -> list[Node]:
    """Raises ValueError, naming the node, for a value that cannot be read."""
    nodes = []
    for record in re.split(r"^(?=NodeName=)", text, flags=re.MULTILINE)[1:]:
        # Free text, such as a reason, comes late, so the first value of each key is the real one.
        values = dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", record)))
        try:
            nodes.append(_node(values))
        except ValueError as error:
            raise ValueError(f"node {values['NodeName']}: {error}") from None
    return nodes


def read_configured_nodes(text: str) -> list[Node]:
    """Those on the NodeName lines of slurm.conf, with their partitions. Raises ValueError."""
    lines = settings_by_line(text)
    sets = {line["nodeset"]: line.get("nodes", "") for line in lines if "nodeset" in line}
    nodes: dict[str, Node] = {}
    for line in with_defaults(lines, "nodename"):
        values = {name: line[name.lower()] for name in _CONFIGURED if name.lower() in line}
        shape = (line.get(key, "1") for key in _SHAPE)
        try:
            cpus = line.get("cpus") or math.prod(map(int, shape)) * (
                not line.keys().isdisjoint(_SHAPE)
            )
            node = _node(values | {"CPUTot": str(cpus)})
            nodes |= {name: replace(node, name=name) for name in expand_hosts(node.name)}
            if len(nodes) > MAX_HOSTS:
                raise ValueError(f"more than the limit of {MAX_HOSTS:,} hosts")
        except ValueError as error:
            raise ValueError(f"node {line['nodename'][:60]}: {error}") from None
    for line in with_defaults(lines, "partitionname"):
        listed = expand_hosts(line.get("nodes", ""))
        names = {host for name in listed for host in expand_hosts(sets.get(name, name))}
        for name in nodes.keys() if "ALL" in names else nodes.keys() & names:
            partitions = (*nodes[name].partitions, line["partitionname"])
            nodes[name] = replace(nodes[name], partitions=partitions)
    return list(nodes.values())


def _node(values: dict[str, str]) -> Node:
    def listed(key: str) -> tuple[str, ...]:
        return () if values.get(key, "") in NOTHING else tuple(values[key].split(","))

    def amount(*keys: str) -> str:
        return next((values[key] for key in keys if values.get(key, "") not in NOTHING), "0")

    gpus, types = gpus_in(values.get("Gres", ""))
    state, *flags = values.get("State", "IDLE").split("+")
    memory = gigabytes(amount("RealMemory")) - gigabytes(amount("MemSpecLimit"))
    return Node(
        name=values["NodeName"],
        gpu="+".join(types),
        size=Load(gpus, int(amount("CPUEfctv", "CPUTot")), memory),
        used=Load(
            gpus_in(amount("GresUsed", "AllocTRES"))[0],
            int(amount("CPUAlloc")),
            gigabytes(amount("AllocMem")),
        ),
        is_up=state in USABLE and HARMLESS.issuperset(flags),
        partitions=listed("Partitions"),
        features=listed("ActiveFeatures"),
        gpus=gpus_of_node(values.get("Gres", "")),
    )

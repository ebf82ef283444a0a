"""Nodes from `scontrol show nodes`, on one line each or on many."""

import re

from gpuyard.traces.nodes import Load, Node
from gpuyard.traces.slurm.notation import NOTHING, gigabytes, gpus_in

USABLE = {"IDLE", "MIXED", "ALLOCATED"}
# The flags that leave a node open to any job. One that is powered down is woken for it.
HARMLESS = {
    "CLOUD",
    "COMPLETING",
    "DYNAMIC",
    "DYNAMIC_NORM",
    "PLANNED",
    "POWERED_DOWN",
    "POWERING_UP",
}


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
    )

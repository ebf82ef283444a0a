"""A cluster's nodes, from whichever list of them `--nodes` names."""

import re
from collections.abc import Sequence
from pathlib import Path

from gpuyard.errors import InputError
from gpuyard.files import read_text
from gpuyard.scenarios.cluster import MAX_GPUS
from gpuyard.scenarios.reading.table_files import text_table
from gpuyard.traces.documents import MAX_JSON_MB, each_of, looks_like_json, parse_json
from gpuyard.traces.kubernetes import objects
from gpuyard.traces.kubernetes.gpus import gpus_of_node
from gpuyard.traces.kubernetes.objects import Object
from gpuyard.traces.nodes import Gpus, Load, Node
from gpuyard.traces.slurm.nodes import read_configured_nodes, read_scontrol_nodes
from gpuyard.traces.slurm.sinfo import read_sinfo

# The columns of a plain node list, and then the Alibaba log's names for them.
NODE_LIST = {
    "name": "sn",
    "gpus": "gpu",
    "gpu": "model",
    "cpus": "cpu_milli",
    "memory_gb": "memory_mib",
}


def read_nodes(path: Path, queues: Sequence[str]) -> list[Node]:
    """Those with GPUs, each once. Where they list partitions, only those of `queues`."""
    source, text = str(path), read_text(path, MAX_JSON_MB)
    try:
        if looks_like_json(text):
            nodes = each_of(source, parse_json(source, text), "items", _kubernetes_node)
        elif "NodeName=" in text and re.search(r"CPUTot=|\n +Gres=", text):
            nodes = read_scontrol_nodes(text)
        elif re.search(r"(?im)^\s*NodeName=", text):
            nodes = read_configured_nodes(text)
        elif re.search(r"(?i)\bnodelist\b|\bhostnames\b|\bgpu:", text):
            nodes = read_sinfo(text)
        else:
            nodes = _node_list(source, text)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{source}, {error}") from None
    wanted = (n for n in nodes if not (queues and n.partitions) or set(queues) & set(n.partitions))
    if not (distinct := {node.name: node for node in wanted if node.gpus}):
        raise InputError(f"{source}: it lists no node with GPUs")
    return list(distinct.values())


def _node_list(source: str, text: str) -> list[Node]:
    table = text_table(source, text, [*NODE_LIST, *NODE_LIST.values()])
    theirs = "sn" in table.columns
    name, gpus, gpu, cpus, memory = NODE_LIST.values() if theirs else NODE_LIST
    table.require([name, gpus])
    sizes = (
        table.whole(gpus, high=MAX_GPUS),
        table.number(cpus).fill_null(0) / (1000 if theirs else 1),
        table.number(memory).fill_null(0) / (1024 if theirs else 1),
    )
    rows = zip(table.text(name), table.text(gpu).fill_null(""), *sizes, strict=True)
    return [
        Node(name, model, Load(count, *rest), gpus=(Gpus(model, count),) * (count > 0))
        for name, model, count, *rest in rows
    ]


def _kubernetes_node(node: Object) -> Node:
    has = objects.allocatable(node)
    size = Load(0, has["cpu"], has["memory"] / 2**30)
    return Node(node["metadata"]["name"], "", size, gpus=gpus_of_node(node))

"""The cluster for an imported log: from a list of nodes, a number of GPUs, or the log's peak."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from gpuyard.errors import InputError
from gpuyard.files import read_text
from gpuyard.scenarios.cluster import GPU_MEMORY_GB, MAX_GPUS, known_type
from gpuyard.scenarios.spec import MAX_POOLS
from gpuyard.scenarios.table_files import text_table
from gpuyard.traces.documents import MAX_JSON_MB, each_of, looks_like_json, parse_json
from gpuyard.traces.kubernetes.objects import node_of
from gpuyard.traces.log import Log
from gpuyard.traces.nodes import Load, Node
from gpuyard.traces.slurm.nodes import read_scontrol_nodes
from gpuyard.traces.slurm.sinfo import read_sinfo

Pools = list[dict[str, Any]]
ANY_TYPE, UNKNOWN_MEMORY_GB = "GPU", 80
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
            document = parse_json(source, text)
            nodes = each_of(source, document, "items", lambda node: node_of(node, Load()))
        elif "NodeName=" in text:
            nodes = read_scontrol_nodes(text)
        elif re.search(r"(?i)\bnodelist\b|\bhostnames\b|\bgpu:", text):
            nodes = read_sinfo(text)
        else:
            nodes = _node_list(source, text)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{source}, {error}") from None
    wanted = (n for n in nodes if not (queues and n.partitions) or set(queues) & set(n.partitions))
    if not (distinct := {node.name: node for node in wanted if node.size.gpus > 0}):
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
    return [Node(name, gpu, Load(*size)) for name, gpu, *size in rows]


def type_name(gpu: str) -> str:
    return re.sub(r"[|\s]+", "_", str(gpu)).upper() or ANY_TYPE


def pools_of(source: str, nodes: Sequence[Node]) -> tuple[Pools, list[str]]:
    alike: dict[tuple[str, int], list[Load]] = defaultdict(list)
    for node in nodes:
        alike[type_name(node.gpu), node.size.gpus].append(node.size)
    if len(alike) > MAX_POOLS or sum(node.size.gpus for node in nodes) > MAX_GPUS:
        raise InputError(f"{source}: past the limit of {MAX_POOLS} pools or {MAX_GPUS:,} GPUs")
    pools = []
    for (gpu, gpus), sizes in alike.items():
        pool = _pool(f"{gpu.lower()}-x{gpus}", gpu, len(sizes), gpus)
        for key in ("cpus", "memory_gb"):
            if (most := round(max(getattr(size, key) for size in sizes), 3)) > 0:
                pool[key] = most
        pools.append(pool)
    return pools, [
        "Nodes with the same GPUs are a pool, with the CPUs and memory of the largest of them.",
        "Every node is up, and all GPU types are equally fast; a pool's `speed` says otherwise.",
    ]


def sized_pool(log: Log, gpus: int | None, per_host: int | None) -> tuple[Pools, list[str]]:
    jobs, assumptions = log.jobs, []
    if per_host is not None and per_host < 1:
        raise InputError(f"gpus-per-host: {per_host} is less than 1")
    gpus, per_host = log.gpus if gpus is None else gpus, per_host or log.gpus_per_host
    if gpus is not None and not 0 < gpus <= MAX_GPUS:
        raise InputError(f"gpus: {gpus:,} is not from 1 to {MAX_GPUS:,}")
    most = jobs.select((pl.col("gpus") / pl.col("hosts")).ceil().max()).item()
    if per_host is None and most:
        sizes = range(int(most), (gpus or int(most)) + 1)
        per_host = next((size for size in sizes if not (gpus or 0) % size), gpus or 1)
        assumptions.append(f"Hosts have {per_host} GPUs, going by the jobs; see --gpus-per-host.")
    if gpus is None:
        recorded = jobs["recorded_wait"].count() > 0
        gpus = min(math.ceil(peak(jobs, recorded) / (per_host or 1)) * (per_host or 1), MAX_GPUS)
        how = "peak use" if recorded else "peak if no job waited"
        assumptions.append(f"{gpus} GPUs, the log's {how}; --gpus or --nodes gives the real size.")
    if per_host is None:
        per_host = gpus
        assumptions.append("One host has all the GPUs; --gpus-per-host gives hosts a size.")
    if gpus % per_host:
        raise InputError(f"gpus: {gpus} is no multiple of {per_host} a host; see --gpus-per-host")
    assumptions.append("All GPUs are alike, and CPUs and memory never run out.")
    return [_pool("main", ANY_TYPE, gpus // per_host, per_host)], assumptions


def peak(jobs: pl.DataFrame, as_recorded: bool) -> int:
    """The most GPUs in use at once."""
    start = pl.col("submit") + pl.col("recorded_wait").fill_null(0) * as_recorded
    starts = jobs.select(time=start, change="gpus")
    ends = jobs.select(time=start + pl.col("duration"), change=-pl.col("gpus"))
    changes = pl.concat([starts, ends]).sort("time", "change")
    return math.ceil(round(changes.select(pl.col("change").cum_sum().max()).item(), 6))


def _pool(name: str, gpu: str, hosts: int, gpus: int) -> dict[str, Any]:
    pool = {"name": name, "gpu": gpu, "hosts": hosts, "gpus_per_host": gpus}
    memory = GPU_MEMORY_GB.get(known_type(gpu), UNKNOWN_MEMORY_GB)
    return pool if gpu in GPU_MEMORY_GB else pool | {"gpu_memory_gb": memory}

"""The cluster for an imported log: from a list of nodes, a number of GPUs, or the log's peak."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import polars as pl

from gpuyard.errors import InputError
from gpuyard.scenarios.cluster import GPU_MEMORY_GB, MAX_GPUS
from gpuyard.scenarios.sharing import MAX_TIME_SLICES, mig_slicing
from gpuyard.scenarios.spec import MAX_POOLS
from gpuyard.scenarios.windows import Split
from gpuyard.traces.log import SLICE, Log
from gpuyard.traces.nodes import Gpus, Node
from gpuyard.traces.sharing import SHARED, memory_gb, mig_fraction, mig_profile

Pools = list[dict[str, Any]]
ANY_TYPE = "GPU"


def type_name(gpu: str) -> str:
    return re.sub(r"[|\s]+", "_", str(gpu)).upper() or ANY_TYPE


def pools_of(source: str, nodes: Sequence[Node], jobs: pl.DataFrame) -> tuple[Pools, list[str]]:
    """A pool for the nodes that have the same GPUs and offer them in the same way."""
    alike: dict[Gpus, list[Node]] = defaultdict(list)
    for node in nodes:
        for gpus in node.gpus:
            alike[gpus._replace(model=type_name(gpus.model))].append(node)
    notes = [
        "Nodes with the same GPUs are a pool, with the CPUs and memory of the largest of them.",
        "Every node is up, and all GPU types are equally fast; a pool's `speed` says otherwise.",
    ]
    if mixed := sum(len(node.gpus) > 1 for node in nodes):
        notes.append(f"{mixed:,} nodes have several kinds of GPU, and are a host for each kind.")
    # KAI and HAMi let a job take part of any GPU, and nodes do not show it.
    any_gpu = not any(gpus.shares > 1 for gpus in alike)
    pools: Pools = []
    for gpus, hosts in alike.items():
        if mig_profile(gpus.model):
            made = [_mig_pool(gpus, len(hosts), notes)]
        elif gpus.shares > 1 and gpus.resource in ("gpu", SHARED):
            made = [_shared_pool(gpus, len(hosts), gpus.shares)]
        elif gpus.shares > 1 or any_gpu:
            made = _divided_pools(gpus, len(hosts), jobs, notes)
        else:
            made = [_whole_pool(gpus, len(hosts))]
        sizes = {k: round(max(getattr(n.size, k) for n in hosts), 3) for k in ("cpus", "memory_gb")}
        pools += [pool | {key: most for key, most in sizes.items() if most > 0} for pool in made]
    for at, pool in enumerate(pools[:MAX_POOLS]):
        pool["name"] += f"-{at}" * any(pool["name"] == other["name"] for other in pools[:at])
    if len(pools) > MAX_POOLS or size_of(pools) > MAX_GPUS:
        raise InputError(f"{source}: past the limit of {MAX_POOLS} pools or {MAX_GPUS:,} GPUs")
    if any("time_slices" in pool or "mig" in pool for pool in pools):
        notes.append(
            "A pool of MIG instances or time slices takes only jobs that use part of a GPU."
        )
    return pools, notes


def size_of(pools: Pools) -> int:
    return sum(pool["hosts"] * pool["gpus_per_host"] for pool in pools)


def _whole_pool(gpus: Gpus, hosts: int) -> dict[str, Any]:
    return _pool(f"{gpus.model.lower()}-x{gpus.number}", gpus.model, hosts, gpus.number)


def _shared_pool(gpus: Gpus, hosts: int, slices: int) -> dict[str, Any]:
    """Its type has a name of its own, by which jobs can be kept to it."""
    pool = _whole_pool(gpus._replace(model=gpus.model.removesuffix("-SHARED") + "-SHARED"), hosts)
    return pool | {"time_slices": min(max(slices, 2), MAX_TIME_SLICES)}


def _mig_pool(gpus: Gpus, hosts: int, notes: list[str]) -> dict[str, Any]:
    """A pool's GPUs are all cut alike, so where a node's are not, its instances are regrouped."""
    profile = mig_profile(gpus.model) or ""
    each = mig_slicing(profile, memory_gb(gpus.model)).slices
    whole, spare = divmod(gpus.number, each)
    if spare:
        instances, hosts, whole = gpus.number * hosts, max(1, round(gpus.number * hosts / each)), 1
        notes.append(
            f"{instances:,} MIG instances of {profile} share their GPUs with others, and stand as "
            f"{hosts:,} GPUs of {each} instances each."
        )
    return _whole_pool(gpus._replace(number=whole), hosts) | {"mig": profile}


def _divided_pools(gpus: Gpus, hosts: int, jobs: pl.DataFrame, notes: list[str]) -> Pools:
    """Such a GPU is whole or shared as jobs come, but a pool is always one or the other. So the
    hosts are divided as the GPU time was."""
    is_part = pl.col(SLICE).eq_missing(SHARED) & (pl.col("gpus") < 1)
    wanted = pl.col("gpu_types").str.to_uppercase().str.contains(gpus.model, literal=True)
    here = jobs.filter(wanted.fill_null(True) & (is_part | (pl.col("gpus") >= 1)))
    time = pl.col("gpus") * pl.col("duration")
    shared, usual = here.select(
        shared=time.filter(is_part).sum() / time.sum(), usual=pl.col("gpus").filter(is_part).mean()
    ).row(0)
    if usual is None or (hosts == 1 and shared < 1):
        return [_whole_pool(gpus, hosts)]
    sliced = hosts if shared == 1 else min(max(round(shared * hosts), 1), hosts - 1)
    notes.append(
        f"Jobs share {gpus.model} GPUs or take them whole. As in the log's GPU time, {sliced:,} of "
        f"the {hosts:,} hosts are shared for good."
    )
    whole = [_whole_pool(gpus, hosts - sliced)] * (sliced < hosts)
    return [*whole, _shared_pool(gpus, sliced, round(1 / usual))]


def fit_requests(jobs: pl.DataFrame, pools: Pools) -> tuple[pl.DataFrame, list[str]]:
    """Keep each job to the kind of GPU that it needs, and leave out of its request what this
    cluster says nothing about."""
    asked = jobs.select("gpu_types", SLICE, part=pl.col("gpus").clip(upper_bound=1))
    kinds = asked.unique()
    types = pl.Series("types", [_types(pools, *kind) for kind in kinds.rows()], pl.String)
    fitted = asked.join(
        kinds.with_columns(types), asked.columns, "left", nulls_equal=True, maintain_order="left"
    )["types"]
    freed = (jobs["gpu_types"].is_not_null() & fitted.is_null()).sum()
    notes = [f"{freed:,} jobs ask for a GPU type that is not here, and may use any."] * bool(freed)
    unknown = [key for key in ("cpus", "memory_gb") if not any(key in pool for pool in pools)]
    most = max(pool["hosts"] for pool in pools)
    return jobs.with_columns(
        *(pl.lit(None, pl.Float64).alias(key) for key in unknown),
        gpu_types=fitted,
        hosts=pl.when(pl.col("hosts").is_between(2, most)).then("hosts"),
    ), notes


def _types(pools: Pools, listed: str | None, slice: str | None, part: float) -> str | None:
    names = [type_name(name) for name in listed.split("|")] if listed else []
    if slice == SHARED:
        sliced = [pool["gpu"] for pool in pools if "time_slices" in pool]
    else:
        cut = (pool["gpu"] for pool in pools if slice and pool.get("mig") == slice)
        sliced = [gpu for gpu in cut if part <= mig_fraction(gpu)]
    if sliced and part < 1:
        names = [gpu for gpu in sliced if any(name in gpu for name in names)] or sliced
        return "|".join(dict.fromkeys(names))
    whole = {pool["gpu"] for pool in pools if "mig" not in pool and "time_slices" not in pool}
    return "|".join(dict.fromkeys(name for name in names if name in whole)) or None


def sized_pool(
    log: Log, gpus: int | None, per_host: int | None, split: bool
) -> tuple[Pools, list[str]]:
    """Where the log is `split`, the peak is its training part's, as the rest is for testing."""
    jobs, assumptions = log.jobs, []
    if per_host is not None and per_host < 1:
        raise InputError(f"gpus-per-host: {per_host} is less than 1")
    if log.gpus_per_host and not per_host:
        assumptions.append(f"Hosts have {log.gpus_per_host} GPUs; see --gpus-per-host.")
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
        known = Split().training_part(jobs) if split else jobs
        gpus = max(peak(known, recorded), math.ceil(jobs.select(pl.col("gpus").max()).item()))
        gpus = min(math.ceil(gpus / (per_host or 1)) * (per_host or 1), MAX_GPUS)
        how = ("peak use" if recorded else "peak if no job waited") + " in training" * split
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
    return math.ceil(round(changes.select(pl.col("change").cum_sum().max()).item() or 0, 6))


def _pool(name: str, gpu: str, hosts: int, gpus: int) -> dict[str, Any]:
    pool = {"name": name, "gpu": gpu, "hosts": hosts, "gpus_per_host": gpus}
    return pool if gpu in GPU_MEMORY_GB else pool | {"gpu_memory_gb": memory_gb(gpu)}

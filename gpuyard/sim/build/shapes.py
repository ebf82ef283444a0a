"""Rule 2: what a job would take in a pool, or why it can never run there."""

import math
from collections.abc import Mapping
from typing import Any

from gpuyard.scenarios.cluster import Pool

UNLIMITED = 2**61
REQUEST = ("gpus", "hosts", "gpu_types", "gpu_memory_gb", "cpus", "memory_gb", "tolerations")


def shape_in(pool: Pool, job: Mapping[str, Any]) -> tuple[int, int, int, int] | str:
    """The hosts that a job takes in a pool and its GPUs, CPUs and RAM on each, or why it cannot.

    Where the pool's GPUs are shared, the job takes one slice.
    """
    slicing = pool.slicing
    asked = math.ceil(job["gpus"])
    hosts = job["hosts"] or math.ceil(asked / pool.gpus_per_host)
    gpus = math.ceil(asked / hosts) if job["hosts"] or hosts == 1 else pool.gpus_per_host
    cpus, memory = (job[name] or 0 for name in ("cpus", "memory_gb"))
    if job["gpu_types"] and pool.gpu.upper() not in job["gpu_types"].split("|"):
        return f"its GPUs are {pool.gpu}, not {job['gpu_types']}"
    if untolerated := set(pool.taints) - set((job["tolerations"] or "").split("|")):
        return f"it has the taint {min(untolerated)}"
    if pool.is_shared and job["gpus"] >= 1:
        return "its GPUs are shared, and take only slices"
    if pool.mig and job["gpus"] * slicing.slices > 1 + 1e-9:
        return f"its slices are 1/{slicing.slices} of a GPU, not {job['gpus']:g}"
    if (job["gpu_memory_gb"] or 0) > slicing.memory_gb:
        what = "slices" if pool.is_shared else "GPUs"
        return f"its {what} have {slicing.memory_gb:g} GB of memory, not {job['gpu_memory_gb']:g}"
    if hosts > pool.hosts or gpus > pool.gpus_per_host:
        return f"it has {pool.hosts} x {pool.gpus_per_host} GPUs, not {hosts} x {gpus}"
    each = math.ceil(round(cpus * 1000) / hosts), math.ceil(round(memory * 1000) / hosts)
    if each[0] > thousandths(pool.cpus):
        return f"its hosts have {pool.cpus:g} CPUs, not {cpus / hosts:g}"
    if each[1] > thousandths(pool.memory_gb):
        return f"its hosts have {pool.memory_gb:g} GB of RAM, not {memory / hosts:g}"
    return hosts, gpus, *each


def thousandths(amount: float | None) -> int:
    return UNLIMITED if amount is None else round(amount * 1000)

"""The many ways in which Kubernetes offers GPUs and pods ask for them.

NVIDIA's device plugin offers whole GPUs, MIG instances or time slices under one name or several,
and says which in a node's labels; GKE has labels of its own. KAI, Run:ai, HAMi and Volcano let a
pod ask for part of any GPU. With dynamic resource allocation, a pod names a claim instead.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from gpuyard.scenarios.cluster import GPU_MEMORY_GB, known_type
from gpuyard.traces.kubernetes import objects
from gpuyard.traces.kubernetes.objects import GPU, PRODUCT, Object
from gpuyard.traces.nodes import Gpus
from gpuyard.traces.sharing import SHARED, Sharing, mig_fraction, mig_profile

GKE = "cloud.google.com/gke-"
MODEL_LABELS = (PRODUCT, f"{GKE}accelerator", "amd.com/gpu.product-name")
WHOLE = {GPU, "amd.com/gpu", "gpu.intel.com/i915", "gpu.intel.com/xe", "volcano.sh/vgpu-number"}
MIG = "nvidia.com/mig-"
# Beside a GPU, these ask for so many percent of it, or so many MiB.
PERCENTAGES = ("nvidia.com/gpucores", "nvidia.com/gpumem-percentage", "volcano.sh/vgpu-cores")
MEGABYTES = ("nvidia.com/gpumem", "volcano.sh/vgpu-memory")


class Request(NamedTuple):
    gpus: float
    slice: str | None = None
    unread: str | None = None  # what may be GPUs too, but cannot be counted


def is_gpu(resource: str) -> bool:
    name = resource.removesuffix(".shared")
    renamed = name.startswith("nvidia.com/") and known_type(name) in GPU_MEMORY_GB
    return name in WHOLE or name.startswith(MIG) or renamed


def gpu_fraction(resource: str, labels: Mapping[str, str] | None = None) -> float:
    """The part of a GPU that one unit of a resource is on a node with these labels, or else 0."""
    if not is_gpu(resource):
        return 0.0
    return mig_fraction(_model(resource, labels or {})) / _shares(resource, labels or {})


def gpus_of_node(node: Object) -> tuple[Gpus, ...]:
    labels, found = objects.labels_of(node), []
    offered = {name: int(n) for name, n in objects.allocatable(node).items() if is_gpu(name) and n}
    for name, units in offered.items():
        renamed = name.endswith(".shared")
        # Where some of the GPUs are renamed, the others are whole.
        shares = 1 if f"{name}.shared" in offered else _shares(name, labels)
        # HAMi offers each GPU ten times or so, without calling that replicas.
        most = _number(labels, f"{GPU}.count") if name in WHOLE else 0
        number = min(max(units // shares, 1), most or units)
        found.append(Gpus(_model(name, labels), number, shares, SHARED if renamed else "gpu"))
    if not found and (number := _number(labels, f"{GPU}.count")):
        found.append(Gpus(_model(GPU, labels), number))  # they are claimed, not allocatable
    return tuple(found)


def request_of(pod: Object, sharing: Sharing) -> Request:
    """What it asks for other than through claims."""
    asked, host = objects.requests_of(pod), pod["spec"].get("nodeName") or ""
    selector, notes = (
        pod["spec"].get("nodeSelector") or {},
        pod["metadata"].get("annotations") or {},
    )
    if fraction := _fraction(asked, notes, sharing.memory_gb("", host)):
        count = sum(asked[name] for name in WHOLE) or _number(notes, "gpu-fraction-num-devices")
        return Request(min(fraction, 1) * (count or 1), SHARED if fraction < 1 else None)
    gpus, slices = 0.0, set()
    for name in filter(is_gpu, +asked):
        resource = SHARED if name.endswith(".shared") else "gpu"
        part = sharing.part(resource, mig_profile(_model(name, selector)) or "", host)
        if part.slice is None and selector.get(PRODUCT, "").endswith("-SHARED"):
            part = sharing.part(SHARED, "", host)
        elif part.slice is None and (shares := _shares(name, selector)) > 1:
            part = part._replace(fraction=1 / shares, slice=SHARED)
        gpus += asked[name] * part.fraction
        slices.add(part.slice)
    unread = next((n for n in +asked if re.search("(?i)gpu", n) and not is_gpu(n)), None)
    return Request(gpus, slices.pop() if len(slices) == 1 else None, unread)


def models_wanted(pod: Object) -> list[str]:
    """Those that its node selector or its required node affinity allows; none if it takes any."""
    selector = pod["spec"].get("nodeSelector") or {}
    if named := [selector[label] for label in MODEL_LABELS if label in selector]:
        return named[:1]
    affinity = (pod["spec"].get("affinity") or {}).get("nodeAffinity") or {}
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or {}
    choices = [
        [
            value
            for test in term.get("matchExpressions") or ()
            if test["key"] in MODEL_LABELS and test["operator"] == "In"
            for value in test["values"]
        ]
        for term in required.get("nodeSelectorTerms") or ()
    ]
    return [model for choice in choices for model in choice] if all(choices) else []


def _fraction(asked: Mapping[str, float], annotations: Mapping[str, str], memory_gb: int) -> float:
    """The largest part of a GPU that a pod asks for by compute or by memory; 0 if by neither."""
    noted = objects.quantities(
        {key: annotations[key] for key in ("gpu-fraction", "gpu-memory") if key in annotations}
    )
    megabytes = max(noted["gpu-memory"], *(asked[name] for name in MEGABYTES))
    percent = max(asked[name] for name in PERCENTAGES)
    return max(noted["gpu-fraction"], percent / 100, megabytes / 1024 / memory_gb)


def _model(resource: str, labels: Mapping[str, str]) -> str:
    """With MIG's single strategy the product ends in the profile, and with the mixed one the
    resource does."""
    name = resource.removesuffix(".shared")
    model = next((labels[label] for label in MODEL_LABELS if label in labels), "")
    if name.startswith(MIG):
        return labels.get(f"{name}.product") or f"{model}-MIG-{name.removeprefix(MIG)}".lstrip("-")
    if profile := labels.get(f"{GKE}gpu-partition-size"):
        return f"{model}-MIG-{profile}".lstrip("-")
    return model if name in WHOLE else model or known_type(name)


def _shares(resource: str, labels: Mapping[str, str]) -> int:
    replicas = _number(labels, f"{resource.removesuffix('.shared')}.replicas")
    return max(replicas, _number(labels, f"{GKE}max-shared-clients-per-gpu"), 1)


def _number(labels: Mapping[str, str], key: str) -> int:
    if not re.fullmatch("[0-9]{1,6}", text := str(labels.get(key, "0"))):
        raise ValueError(f"{key}: {text[:40]!r} is not a number")
    return int(text)

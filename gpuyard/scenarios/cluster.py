"""Pools of hosts, and the GPU types that they may have."""

import re
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from gpuyard.errors import suggest
from gpuyard.scenarios.documents import Model, PlacedError
from gpuyard.scenarios.sharing import MAX_TIME_SLICES, Slicing, mig_slicing

MAX_GPUS = 1_000_000
GPU_MEMORY_GB = {
    "H100": 80,
    "H200": 141,
    "B200": 180,
    "B300": 288,
    "A100": 80,
    "A40": 48,
    "A10": 24,
    "A6000": 48,
    "L40S": 48,
    "L40": 48,
    "L4": 24,
    "V100": 32,
    "P100": 16,
    "T4": 16,
    "K80": 12,
    "MI300X": 192,
}

Amount = Annotated[float, Field(gt=0, le=1e9)]
Speed = Annotated[float, Field(ge=0.001, le=1000)]


class Pool(Model):
    """Hosts of one shape with one type of GPU. `cpus` and `memory_gb` are per host."""

    name: str = Field(min_length=1)
    gpu: str = Field(min_length=1)
    hosts: int = Field(ge=1, le=MAX_GPUS)
    gpus_per_host: int = Field(ge=1, le=MAX_GPUS)
    speed: Speed = 1.0
    gpu_memory_gb: Amount | None = None
    cpus: Amount | None = None
    memory_gb: Amount | None = None
    taints: tuple[str, ...] = ()
    hosts_per_rack: int | None = Field(default=None, ge=1, le=MAX_GPUS)
    cross_rack_speed: float = Field(default=1.0, ge=0.001, le=1)
    mig: str | None = None
    time_slices: int | None = Field(default=None, ge=2, le=MAX_TIME_SLICES)
    price: float | None = Field(default=None, ge=0, le=1e9)

    @field_validator("name", "gpu")
    @classmethod
    def _plain(cls, name: str) -> str:
        if "|" in name:
            raise ValueError(f"{name!r} has a '|', which separates the items of a list")
        return name

    @model_validator(mode="after")
    def _known_type(self) -> Self:
        if self.gpu_memory_gb is None and self.gpu.upper() not in GPU_MEMORY_GB:
            raise ValueError(
                f"unknown GPU type {self.gpu!r} (a new type needs its gpu_memory_gb); "
                + suggest(self.gpu, GPU_MEMORY_GB)
            )
        if self.mig and self.time_slices:
            raise ValueError("give `mig` or `time_slices`, not both")
        if self.cross_rack_speed < 1 and self.hosts_per_rack is None:
            raise PlacedError(("cross_rack_speed",), "it needs `hosts_per_rack`")
        if self.mig:
            mig_slicing(self.mig, self.gb_per_gpu)
        return self

    @property
    def is_shared(self) -> bool:
        return bool(self.mig or self.time_slices)

    @property
    def slicing(self) -> Slicing:
        if self.mig:
            return mig_slicing(self.mig, self.gb_per_gpu)
        count = self.time_slices or 1
        return Slicing(count, 1.0, self.gb_per_gpu / count)

    @property
    def gpus(self) -> int:
        return self.hosts * self.gpus_per_host

    @property
    def gb_per_gpu(self) -> float:
        return self.gpu_memory_gb or GPU_MEMORY_GB[self.gpu.upper()]

    @property
    def host_names(self) -> list[str]:
        return [f"{self.name}/{number}" for number in range(self.hosts)]


class CpuHosts(Model):
    """Hosts with no GPUs, for the interactive jobs that would never use theirs."""

    hosts: int = Field(ge=1, le=MAX_GPUS)
    sessions_per_host: int = Field(ge=1, le=MAX_GPUS)


def known_type(name: str) -> str:
    """Our name for a GPU that a scheduler calls, say, `NVIDIA-H100-80GB-HBM3`; else its own."""
    words = re.findall(r"[A-Z0-9]+", name.upper())
    return next((word for word in words if word in GPU_MEMORY_GB), name.upper())

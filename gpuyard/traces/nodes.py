"""A host as a real scheduler lists it."""

from dataclasses import dataclass
from typing import NamedTuple, Self


class Load(NamedTuple):
    gpus: int = 0
    cpus: float = 0
    memory_gb: float = 0

    def plus(self, other: "Load", sign: int = 1) -> Self:
        return type(self)(*(a + sign * b for a, b in zip(self, other, strict=True)))  # type: ignore[arg-type]


class Gpus(NamedTuple):
    """The GPUs, or the MIG instances, of one model on a host."""

    model: str  # an instance's has its profile in it, as `a100_1g.10gb` does
    number: int
    shares: int = 1  # into how many parts each is offered
    # What a job asks for to get a part. Slurm's `shard` and `mps` leave a free GPU to be taken
    # whole too. Kubernetes' `shared` does not, nor does plain `gpu` with several shares.
    resource: str = "gpu"


@dataclass(frozen=True)
class Node:
    name: str
    gpu: str  # the type; empty where it is not given
    size: Load  # CPUs and memory are 0 where they are not given
    used: Load = Load()  # noqa: RUF009 (immutable)
    is_up: bool = True  # whether it takes new work
    partitions: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    gpus: tuple[Gpus, ...] = ()  # what `size` counts, model by model

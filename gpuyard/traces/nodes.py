"""A host as a real scheduler lists it."""

from dataclasses import dataclass
from typing import NamedTuple, Self


class Load(NamedTuple):
    gpus: int = 0
    cpus: float = 0
    memory_gb: float = 0

    def plus(self, other: "Load", sign: int = 1) -> Self:
        return type(self)(*(a + sign * b for a, b in zip(self, other, strict=True)))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Node:
    name: str
    gpu: str  # the type; empty where it is not given
    size: Load  # CPUs and memory are 0 where they are not given
    used: Load = Load()  # noqa: RUF009 (immutable)
    is_up: bool = True  # whether it takes new work
    partitions: tuple[str, ...] = ()
    features: tuple[str, ...] = ()

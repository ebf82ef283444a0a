"""How much of a GPU a job had, where GPUs are cut into MIG instances or shared between jobs."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpuyard.scenarios.cluster import GPU_MEMORY_GB, known_type
from gpuyard.scenarios.sharing import MIG_UNITS
from gpuyard.traces.nodes import Gpus, Node

SHARED = "shared"
UNKNOWN_MEMORY_GB = 80
MORE_MEMORY_GB = {"A30": 24}  # it has MIG, so its memory decides how many instances are a GPU
# How many of a resource make a GPU where no node list says. MPS is meant to be a percentage.
USUAL_SHARES = {"shard": 8, "mps": 100, SHARED: 4}
_PROFILE = re.compile(r"(?i)(?<![0-9])([12347])g[._]?([1-9][0-9]{0,3})gb")


class Part(NamedTuple):
    fraction: float = 1.0
    slice: str | None = None  # the MIG profile, or SHARED


def mig_profile(model: str) -> str | None:
    """`1g.10gb`, from a name such as `a100_1g.10gb`. An instance of all seven units is a GPU."""
    found = _PROFILE.search(model)
    return f"{found[1]}g.{found[2]}gb" if found and int(found[1]) < MIG_UNITS else None


def mig_fraction(model: str) -> float:
    """An instance's part of the GPU's compute; 1 for any other GPU."""
    return int(profile[0]) / MIG_UNITS if (profile := mig_profile(model)) else 1.0


def memory_gb(model: str) -> int:
    """That of the whole GPU, as its name states or implies."""
    whole, instance = _PROFILE.sub("", model).upper(), _PROFILE.search(model)
    if stated := re.search(r"(?<![A-Z0-9])([1-9][0-9]{0,3})GB", whole):
        size = int(stated[1])
    else:
        words = re.findall("[A-Z0-9]+", whole)
        known = GPU_MEMORY_GB.get(known_type(whole))
        size = known or next((MORE_MEMORY_GB[w] for w in words if w in MORE_MEMORY_GB), 0)
    if size or not instance:
        return max(size or UNKNOWN_MEMORY_GB, int(instance[2]) if instance else 0)
    return max(UNKNOWN_MEMORY_GB, int(instance[2]) * (MIG_UNITS // int(instance[1])))


class Sharing:
    """Answers from the job's own host, or else from the hosts that it could have run on."""

    def __init__(self, nodes: Sequence[Node] = ()) -> None:
        self._hosts = {node.name: node.gpus for node in nodes}
        self._anywhere = tuple(dict.fromkeys(gpus for node in nodes for gpus in node.gpus))
        self._guessed: set[str] = set()

    @property
    def depends_on_host(self) -> bool:
        return any(each.shares > 1 or mig_profile(each.model) for each in self._anywhere)

    def part(self, resource: str, model: str, host: str) -> Part:
        """What one unit of a resource is: `gpu`, or one of USUAL_SHARES. `model` may be empty."""
        offered = self._offered(model, host)
        if resource == "gpu":
            # Where the only way to a GPU is through another resource, this job was not on it.
            plain = [each for each in offered if each.resource != SHARED]
            parts = {_part(e.model, e.shares if e.resource == "gpu" else 1) for e in plain}
            return parts.pop() if len(parts) == 1 else _part(model, 1)
        if found := next((each for each in offered if each.resource == resource), None):
            return _part(found.model, found.shares)
        self._guessed.add(resource)
        return _part(model, USUAL_SHARES[resource])

    def memory_gb(self, model: str, host: str) -> int:
        return memory_gb(next((each.model for each in self._offered(model, host)), model))

    def warnings(self) -> list[str]:
        names = {"shard": "shards", "mps": "units of MPS", SHARED: "time slices"}
        return [
            f"Some jobs use {names[resource]}, and no node says how many make a GPU, so "
            f"{USUAL_SHARES[resource]} do; --nodes gives the real number."
            for resource in sorted(self._guessed)
        ]

    def _offered(self, model: str, host: str) -> list[Gpus]:
        return [
            each
            for each in self._hosts.get(host) or self._anywhere
            if model.lower() in each.model.lower()
            and (not model or mig_profile(model) == mig_profile(each.model))
        ]


def _part(model: str, shares: int) -> Part:
    return Part(
        mig_fraction(model) / shares, mig_profile(model) or (SHARED if shares > 1 else None)
    )

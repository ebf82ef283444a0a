"""A GPU cut into slices: by MIG, which isolates them, or by time, which does not."""

import re
from typing import NamedTuple

MIG_UNITS = 7  # of a GPU's compute, which a profile's first number counts
MAX_TIME_SLICES = 64


class Slicing(NamedTuple):
    slices: int  # on each GPU
    compute: float  # the most of the GPU that one can use
    memory_gb: float


def mig_slicing(profile: str, gpu_memory_gb: float) -> Slicing:
    if not (match := re.fullmatch(r"([12347])g\.([1-9][0-9]{0,3})gb", profile.lower())):
        raise ValueError(f"{profile!r} is not a MIG profile such as 1g.10gb or 3g.40gb")
    units, memory = int(match[1]), int(match[2])
    # A profile's name rounds its memory up: two of 3g.71gb fit in 141 GB.
    if not (count := min(MIG_UNITS // units, int(gpu_memory_gb / memory + 0.05))):
        raise ValueError(f"{profile!r} needs more than the GPU's {gpu_memory_gb:g} GB")
    return Slicing(count, units / MIG_UNITS, memory)

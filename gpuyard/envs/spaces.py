"""The shapes of observations."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from gpuyard.errors import InputError
from gpuyard.sim.building import MAX_OFFERS
from gpuyard.sim.features import CLUSTER_ROW, ROW

Observation = dict[str, np.ndarray]


def default_space(places: int) -> spaces.Dict:
    if not 2 <= places <= MAX_OFFERS:
        raise InputError(f"max_candidates must be from 2 to {MAX_OFFERS}, not {places}")
    return spaces.Dict(
        candidates=spaces.Box(-1, 1, (places, ROW), np.float32),
        cluster=spaces.Box(-1, 1, (CLUSTER_ROW,), np.float32),
        action_mask=spaces.MultiBinary(1 + places),
    )


def space_of(example: Any) -> spaces.Space:
    """The widest space that holds observations shaped like `example`."""
    if isinstance(example, Mapping):
        return spaces.Dict({key: space_of(value) for key, value in example.items()})
    array = np.asarray(example)
    if array.dtype == bool:
        return spaces.Box(0, 1, array.shape, array.dtype.type)
    limits = np.finfo(np.float32) if array.dtype.kind == "f" else np.iinfo(array.dtype)
    return spaces.Box(limits.min, limits.max, array.shape, array.dtype.type)

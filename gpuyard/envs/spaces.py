"""The shapes of observations."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from gpuyard.errors import InputError
from gpuyard.sim.build.initial_state import CANDIDATE_LIMIT
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS

Observation = dict[str, np.ndarray]


def default_space(max_candidates: int) -> spaces.Dict:
    if not 2 <= max_candidates <= CANDIDATE_LIMIT:
        raise InputError(
            f"max_candidates must be from 2 to {CANDIDATE_LIMIT}, not {max_candidates}"
        )
    return spaces.Dict(
        candidates=spaces.Box(-1, 1, (max_candidates, CANDIDATE_COLUMNS), np.float32),
        cluster=spaces.Box(-1, 1, (CLUSTER_COLUMNS,), np.float32),
        action_mask=spaces.MultiBinary(1 + max_candidates),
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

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


def rows_of(width: int) -> spaces.Sequence:
    """Any number of rows of features."""
    return spaces.Sequence(spaces.Box(-1, 1, (width,), np.float32), stack=True)


class EdgeIndex(spaces.Space[np.ndarray]):
    """A row of sources over a row of targets. Gymnasium's spaces vary only in their first axis."""

    is_np_flattenable = False

    def sample(self, mask: Any = None, probability: Any = None) -> np.ndarray:
        """No edges, which alone is right for any number of nodes."""
        return np.zeros((2, 0), np.int64)

    def contains(self, x: Any) -> bool:
        shaped = isinstance(x, np.ndarray) and x.ndim == 2 and len(x) == 2
        return shaped and x.dtype == np.int64 and bool((x >= 0).all())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EdgeIndex)

    def __repr__(self) -> str:
        return "EdgeIndex()"

"""The scenario's `capacity`, as the moments at which a pool's size changes."""

import math

import numpy as np

from gpuyard.scenarios.spec import Spec
from gpuyard.sim.tables.records import RESIZE


def resize_table(spec: Spec) -> np.ndarray:
    sizes: dict[tuple[int, int], int] = {}
    # In order of time, so that a period which begins as another ends has the last word.
    for period in sorted(spec.capacity, key=lambda period: period.at):
        for p, pool in enumerate(spec.cluster):
            if period.pool in (None, pool.name):
                sizes[period.at, p] = math.floor(period.fraction * pool.gpus + 0.5)
                sizes[period.until, p] = pool.gpus
    unit = spec.unit
    return np.array([(at, p, gpus * unit) for (at, p), gpus in sorted(sizes.items())], RESIZE)

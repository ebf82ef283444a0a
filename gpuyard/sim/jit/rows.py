"""Kernels that are put together from other functions, since compiled code cannot loop over them."""

from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from gpuyard.sim.jit.decorators import inline


def inline_as(name: str, function: Any) -> Callable[..., Any]:
    """Machine code is linked by name, so a lambda or a closure needs one of its own."""
    own = FunctionType(function.__code__, function.__globals__, name, None, function.__closure__)
    own.__qualname__ = name
    return inline(own)


def row_writer(values: Mapping[int, Callable[..., Any]]) -> Callable[..., None]:
    """A kernel `write(s, context, row)` that puts each `value(s, context)` in its column."""
    columns = list(values.items())
    column, value = columns[0]
    if len(columns) == 1:

        def write(s: Any, context: Any, row: np.ndarray) -> None:
            row[column] = value(s, context)
    else:
        half = len(columns) // 2
        first, second = row_writer(dict(columns[:half])), row_writer(dict(columns[half:]))

        def write(s: Any, context: Any, row: np.ndarray) -> None:
            first(s, context, row)
            second(s, context, row)

    return inline_as(f"write_{len(columns)}_from_{value.__name__}", write)

"""How a feature is declared: as a function, whose name is the feature's, under its meaning."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from gpuyard.sim.jit.decorators import inline

F = TypeVar("F", bound=Callable[..., Any])


class Section:
    """Features that apply to the same moves. Their columns are in the order of declaration."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.meanings: dict[str, str] = {}
        self._values: list[Callable[..., Any]] = []

    def feature(self, meaning: str) -> Callable[[F], F]:
        """Declare `def name(s, context) -> float`. Other features may call it."""

        def declare(function: F) -> F:
            self.meanings[function.__name__] = meaning
            self._values.append(compiled := inline(function))
            return compiled

        return declare

    def column(self, name: str) -> int:
        return list(self.meanings).index(name)

    def writer(self, first_column: int) -> Callable[..., None]:
        """A kernel `write(s, context, row)` that puts every feature's value in its column."""
        return _writer(self._values, first_column)


def _writer(values: list[Callable[..., Any]], column: int) -> Callable[..., None]:
    """Compiled code cannot loop over functions, so this builds a tree of calls, to be inlined."""
    if len(values) == 1:
        (value,) = values

        def write(s: Any, context: Any, row: np.ndarray) -> None:
            row[column] = value(s, context)
    else:
        half = len(values) // 2
        first, second = _writer(values[:half], column), _writer(values[half:], column + half)

        def write(s: Any, context: Any, row: np.ndarray) -> None:
            first(s, context, row)
            second(s, context, row)

    write.__qualname__ = f"write_{len(values)}_from_{values[0].__name__}"  # it is linked by name
    return inline(write)

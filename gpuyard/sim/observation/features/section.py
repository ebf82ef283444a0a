"""How a feature is declared: as a function, whose name is the feature's, under its meaning."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from gpuyard.sim.jit.decorators import inline
from gpuyard.sim.jit.rows import row_writer

F = TypeVar("F", bound=Callable[..., Any])


class Section:
    """Features that apply to the same moves."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.meanings: dict[str, str] = {}
        self._values: dict[str, Callable[..., Any]] = {}

    def feature(self, meaning: str) -> Callable[[F], F]:
        """Declare `def name(s, context) -> float`. Other features may call it."""

        def declare(function: F) -> F:
            self.meanings[function.__name__] = meaning
            self._values[function.__name__] = compiled = inline(function)
            return compiled

        return declare

    def writer(self, columns: Iterable[str]) -> Callable[..., None]:
        """A kernel `write(s, context, row)` that puts every feature's value in its column."""
        return row_writer({list(columns).index(name): own for name, own in self._values.items()})

"""Word of compiling, so that a command can explain the pause, or leave it out of a timing."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event


class _FirstCompile(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback, self._called = callback, False

    def on_start(self, happening: Any) -> None:
        if not self._called:
            self._called = True
            self._callback()

    def on_end(self, happening: Any) -> None:
        pass


def on_first_compile(callback: Callable[[], None]) -> AbstractContextManager[Any]:
    return event.install_listener("numba:compile", _FirstCompile(callback))


def timing_compiler(callback: Callable[[float], None]) -> AbstractContextManager[Any]:
    """If the block compiles or loads machine code, `callback` gets the seconds that this took."""
    return event.install_timer("numba:compiler_lock", callback)

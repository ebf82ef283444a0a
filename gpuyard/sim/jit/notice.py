"""A call when compiling starts, so that a command can explain the pause."""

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

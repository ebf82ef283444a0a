"""How a command stops on Ctrl-C or SIGTERM.

Python runs a signal's handler only in the main thread and between bytecodes, so it would wait for
a kernel, the compiler or the workers. Here a thread of its own hears the signal, and ends the
process without unwinding. That is safe because every file is replaced in one step. So `finally`
does not run: what must happen on a stop goes in `if_stopped`.
"""

import contextlib
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import NoReturn

LAST_ACTIONS_S = 0.5  # they may hang, on a full pipe or a dead file server

# A stop waits for whoever holds this, and nobody gets it afterwards.
uninterrupted = threading.Lock()

_statuses: dict[int, int] = {number: 128 + number for number in (signal.SIGINT, signal.SIGTERM)}
_actions: list[Callable[[], object]] = []
_unwinding_s = 0.0


class Stopped(BaseException):
    """Unwinds a daemon. It is no `SystemExit`, which would be taken for a policy's failure."""


@contextlib.contextmanager
def if_stopped(action: Callable[[], object]) -> Iterator[None]:
    """Call `action`, from another thread, if the command is stopped inside this block."""
    with uninterrupted:
        _actions.append(action)
    try:
        yield
    finally:
        with uninterrupted:
            _actions.remove(action)


def run_as_service(unwinding_s: float = 0.0) -> None:
    """From now on SIGTERM is a normal end. With `unwinding_s`, a stop raises `Stopped` in the main
    thread, which has that long to hand its work on."""
    global _unwinding_s
    _statuses[signal.SIGTERM], _unwinding_s = 0, unwinding_s


@contextlib.contextmanager
def stop_on_signals() -> Iterator[None]:
    """For the process's main function. A signal that the parent ignores stays ignored."""
    listener, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.detach())
    heeded = [number for number in _statuses if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, _in_main_thread) for number in heeded}

    def restore() -> None:
        """Otherwise a signal to a policy's forked worker would stop the command, and not it."""
        signal.set_wakeup_fd(-1)
        for number, handler in before.items():
            signal.signal(number, handler)

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=restore)
    threading.Thread(target=_watch, args=[listener], name="signals", daemon=True).start()
    try:
        yield
    except Stopped as stop:
        _exit(*stop.args)


def _in_main_thread(number: int, frame: FrameType | None) -> None:
    if _unwinding_s:
        raise Stopped(_statuses[number])


def _watch(listener: socket.socket) -> None:
    while (number := listener.recv(1)[0]) not in _statuses:
        pass
    time.sleep(_unwinding_s)
    _exit(_statuses[number])


def _exit(status: int) -> NoReturn:
    threading.Timer(LAST_ACTIONS_S, os._exit, [status]).start()
    uninterrupted.acquire()
    for action in [*reversed(_actions), sys.stdout.flush, sys.stderr.flush]:
        with contextlib.suppress(Exception):
            action()
    os._exit(status)

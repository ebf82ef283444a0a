"""Where independent pieces of work run: in threads here, or as tasks on a Ray cluster."""

import contextlib
import itertools
import logging
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from gpuyard.errors import InputError, needs_extra
from gpuyard.policies import Policy

T = TypeVar("T")


class Workers:
    """Threads, one a core. The engine releases the GIL."""

    def __init__(self, threads: int | None = None) -> None:
        self.count = threads or cores()
        self._pool = ThreadPoolExecutor(self.count)

    def map(self, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """`function(*task)` for each task, in order."""
        return self._pool.map(lambda task: function(*task), tasks)

    def map_policy(
        self, policy: Policy, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]
    ) -> Iterator[T]:
        """`map` for runs of a policy. A user's function may keep state, so its runs take turns."""
        return self.map(function, tasks) if policy.stateless else itertools.starmap(function, tasks)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


class RayWorkers(Workers):
    """Every machine needs this version of gpuyard. A task whose worker dies runs again."""

    def __init__(self, address: str) -> None:
        with needs_extra("ray"):
            import ray
        self._ray, self._ours = ray, not ray.is_initialized()
        try:
            if self._ours:
                _knock(address)
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError) as error:
            raise InputError(f"ray: no Ray cluster answers at {address}: {error}") from None
        self.count = max(1, int(ray.cluster_resources().get("CPU", 1)))
        self._call: Any = ray.remote(max_retries=10)(_call)

    def map(self, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        for result in [self._call.remote(function, task) for task in tasks]:
            try:
                yield self._ray.get(result)
            except InputError as error:
                raise error.cause from None  # type: ignore[attr-defined]

    def close(self) -> None:
        if self._ours:
            self._ray.shutdown()


def open_workers(threads: int | None, ray: str | None) -> contextlib.closing[Workers]:
    return contextlib.closing(RayWorkers(ray) if ray else Workers(threads))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _call(function: Callable[..., T], task: tuple[Any, ...]) -> T:
    return function(*task)


def _knock(address: str) -> None:
    """Ray itself would try a dead address for many minutes."""
    if address != "auto":
        host, _, port = address.removeprefix("ray://").rpartition(":")
        if not (host and port.isdecimal() and int(port) < 2**16):
            raise ValueError("write HOST:PORT, ray://HOST:PORT or auto")
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()

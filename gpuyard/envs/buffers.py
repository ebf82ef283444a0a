"""What makes a batch quick: arrays that are used again once nobody has them, and threads."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from gpuyard.errors import InputError

KEPT = 3


class Buffers:
    """A fresh array of candidates would cost more than the step that fills it. One that nothing
    refers to any longer, not even a view or a tensor, is as good as fresh."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self.shape = shape
        self._unused = 0  # the count of references to an array that only we have
        self._kept: list[tuple[np.ndarray, np.ndarray]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Buffers, (self.shape,)

    def take(self) -> tuple[np.ndarray, np.ndarray]:
        """An array, and for each environment how many of its rows are not zeros."""
        for pair in self._kept:
            if sys.getrefcount(pair[0]) == self._unused:
                return pair
        pair = np.zeros(self.shape, np.float32), np.zeros(self.shape[0], np.int64)
        self._kept, self._unused = [*self._kept[1 - KEPT :], pair], sys.getrefcount(pair[0])
        return pair


class Threads:
    def __init__(self, count: int) -> None:
        if count < 1:
            raise InputError(f"threads: give 1 or more, not {count}")
        self._count, self._pool = count, ThreadPoolExecutor(max(1, count - 1))

    def __reduce__(self) -> tuple[Any, ...]:
        return Threads, (self._count,)

    def run(self, kernel: Callable[..., None], arrays: Sequence[np.ndarray]) -> None:
        """Call a kernel on consecutive parts of the arrays, one of them in this thread."""
        if self._count == 1:
            return kernel(*arrays)
        size = -(-len(arrays[0]) // self._count)
        parts = [
            [array[at : at + size] for array in arrays] for at in range(0, len(arrays[0]), size)
        ]
        others = [self._pool.submit(kernel, *part) for part in parts[1:]]
        kernel(*parts[0])
        for other in others:
            other.result()

    def close(self) -> None:
        self._pool.shutdown()

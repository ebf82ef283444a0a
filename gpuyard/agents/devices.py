"""Where the networks run."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from gpuyard.errors import InputError


def pick_device(name: str) -> torch.device:
    """`auto` is a CUDA GPU where there is one, and otherwise the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, NotImplementedError, ImportError):
        raise InputError(f"device: PyTorch cannot use {name!r} here; try auto or cpu") from None
    return device


def upload(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Through pinned memory for a GPU, so that the copy does not hold up the CPU."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def pinned(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    """An empty buffer on the CPU, which a GPU can copy from while the CPU goes on."""
    buffer = torch.from_numpy(np.empty(shape, np.float32))
    return buffer.pin_memory() if device.type == "cuda" else buffer


def precision(device: torch.device, mixed: bool) -> Any:
    """A context in which matrix products use bfloat16, if `mixed`."""
    return torch.autocast(device.type, torch.bfloat16) if mixed else contextlib.nullcontext()


def full_precision(device: torch.device) -> Any:
    """A context that undoes `precision`."""
    mixed = torch.amp.is_autocast_available(device.type)
    return torch.autocast(device.type, enabled=False) if mixed else contextlib.nullcontext()


@contextlib.contextmanager
def use_threads(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)

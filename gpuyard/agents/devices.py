"""Where the networks run."""

import contextlib
from collections.abc import Iterator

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
    """The array may be written to again at once. On the CPU the tensor is the array itself."""
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.to(device)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """We share the work out ourselves. PyTorch's own threads wait for each other by spinning, at
    every operation, which is ruinous when another process has one of the cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)

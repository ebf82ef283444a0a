"""Networks and their optimizer as plain arrays, which a checkpoint can hold without pickle."""

import torch
from torch import nn

from gpuyard.training.learner import Arrays


def export_state(networks: nn.Module, optimizer: torch.optim.Optimizer) -> Arrays:
    tensors = {f"network/{name}": value for name, value in networks.state_dict().items()}
    for index, moments in optimizer.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in moments.items()}
    return {name: value.detach().cpu().numpy().copy() for name, value in tensors.items()}


def import_state(networks: nn.Module, optimizer: torch.optim.Optimizer, state: Arrays) -> None:
    """What a migration has left out of `state` starts afresh."""
    stored = (name for name in networks.state_dict() if f"network/{name}" in state)
    weights = {name: torch.from_numpy(state[f"network/{name}"]) for name in stored}
    networks.load_state_dict(weights, strict=False)
    moments: dict[int, dict[str, torch.Tensor]] = {}
    for key, value in state.items():
        if key.startswith("optimiser/"):
            _, index, name = key.split("/")
            moments.setdefault(int(index), {})[name] = torch.from_numpy(value)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})

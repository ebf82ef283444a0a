"""PPO's critic, which has a head for each cost."""

from torch import nn

from gpuyard.agents.networks.mlp import zeroed


def critic_network(inputs: int, heads: int, width: int = 64) -> nn.Sequential:
    layers = [nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()]
    return nn.Sequential(*layers, zeroed(width, heads))

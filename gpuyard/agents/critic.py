"""PPO's critic, which has a head for each loss."""

from torch import Tensor, nn

from gpuyard.agents.networks.mlp import zeroed


class Critic(nn.Sequential):
    def __init__(self, inputs: int, heads: int, width: int = 64) -> None:
        layers = [nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()]
        super().__init__(*layers, zeroed(width, heads))

    def forward(self, features: Tensor) -> Tensor:
        """Most features are small and positive, so they are spread about 0 first."""
        return super().forward(2 * features - 0.5)

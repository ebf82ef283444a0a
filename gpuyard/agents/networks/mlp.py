"""`mlp`: each candidate is scored from its own features and the cluster's."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

Inputs = Mapping[str, Tensor]


class MLP(nn.Module):
    """A linear term plus two ReLU layers: `policies.scorer.Weights`, parameter for parameter.

    It starts by scoring every candidate 0.
    """

    def __init__(self, sizes: Mapping[str, int], width: int) -> None:
        super().__init__()
        self.linear = nn.Parameter(torch.zeros(sizes["candidate"]))
        self.candidate = nn.Parameter(torch.zeros(sizes["candidate"], width))
        self.cluster = nn.Parameter(torch.zeros(sizes["cluster"], width))
        self.first_bias = nn.Parameter(torch.zeros(width))
        self.hidden = nn.Parameter(torch.zeros(width, width))
        self.second_bias = nn.Parameter(torch.zeros(width))
        self.output = nn.Parameter(torch.zeros(width))
        for matrix in (self.candidate, self.cluster, self.hidden) if width else ():
            nn.init.orthogonal_(matrix)

    def forward(self, obs: Inputs) -> Tensor:
        rows, shared = obs["candidate"], torch.addmm(self.first_bias, obs["cluster"], self.cluster)
        first = torch.addmm(shared.index_select(0, obs["candidate_batch"]), rows, self.candidate)
        first = self.with_context(first.relu_(), obs)
        second = torch.addmm(self.second_bias, first, self.hidden).relu_()
        return torch.addmv(rows @ self.linear, second, self.output)

    def with_context(self, candidates: Tensor, obs: Inputs) -> Tensor:
        """Between the two layers, a subclass adds what each candidate sees around it."""
        return candidates


def zeroed(inputs: int, outputs: int) -> nn.Linear:
    """A layer that adds nothing until it is trained."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def sum_by(values: Tensor, index: Tensor, count: int) -> Tensor:
    """`count` rows, each the sum of the `values` that `index` sends to it."""
    return values.new_zeros(count, values.shape[1]).index_add(0, index, values)

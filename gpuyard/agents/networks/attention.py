"""`attention`: each candidate also attends to the other candidates and to the teams."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from gpuyard.agents.networks.mlp import MLP, Inputs, sum_by, zeroed

HEADS, HEAD_WIDTH = 4, 4


class Attention(MLP):
    """The attention is linear (Katharopoulos et al., ICML 2020): a decision's keys and values are
    summed once, and each query reads that sum. So it needs no padding, and its time grows with the
    number of candidates and not with its square.
    """

    reads = ("team",)

    def __init__(self, sizes: Mapping[str, int], width: int) -> None:
        super().__init__(sizes, width)
        self.embed_team = nn.Sequential(nn.Linear(sizes["team"], width), nn.ReLU())
        self.query, self.key, self.value = (nn.Linear(width, HEADS * HEAD_WIDTH) for _ in range(3))
        self.project = zeroed(HEADS * HEAD_WIDTH, width)

    def with_context(self, candidates: Tensor, obs: Inputs) -> Tensor:
        owner, decisions = obs["candidate_batch"], obs["cluster"].shape[0]
        tokens = torch.cat([candidates, self.embed_team(obs["team"])])
        keys = _positive(self.key(tokens))
        values = self.value(tokens).reshape(-1, HEADS, 1, HEAD_WIDTH)
        values = torch.cat([values, torch.ones_like(values[..., :1])], 3)  # sums the weights too
        sums = sum_by((keys * values).flatten(1), torch.cat([owner, obs["team_batch"]]), decisions)
        sums = sums.index_select(0, owner).reshape(-1, HEADS, HEAD_WIDTH, HEAD_WIDTH + 1)
        read = (_positive(self.query(candidates)) * sums).sum(2)
        return candidates + self.project((read[..., :-1] / read[..., -1:]).flatten(1))


def _positive(projected: Tensor) -> Tensor:
    """The product of a query and a key is a weight, so both are made positive."""
    return projected.clamp(-10, 10).exp().reshape(-1, HEADS, HEAD_WIDTH, 1)

"""`attention`: each candidate also attends to the other candidates and to the teams."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from gpuyard.agents.networks.mlp import MLP, Inputs, sum_by, zeroed

HEADS, HEAD_WIDTH = 4, 4
WIDTH = HEADS * HEAD_WIDTH
PRODUCTS = (HEAD_WIDTH + 1) * WIDTH


class Attention(MLP):
    """The attention is linear (Katharopoulos et al., ICML 2020): a decision's keys and values are
    summed once, and each query reads that sum. So it needs no padding, and its time grows with the
    number of candidates and not with its square.
    """

    reads = ("team",)
    ones: Tensor
    spread: Tensor
    collect: Tensor

    def __init__(self, sizes: Mapping[str, int], width: int) -> None:
        super().__init__(sizes, width)
        self.embed_team = nn.Sequential(nn.Linear(sizes["team"], width), nn.ReLU())
        self.query, self.key, self.value = (nn.Linear(width, WIDTH) for _ in range(3))
        self.project = zeroed(WIDTH, width)
        # A key meets each number of its head's value, and then a 1, which sums the weights. PyTorch
        # is slow along an axis as short as a head, so matrices of 0 and 1 lay those products out.
        part, head, _ = torch.unravel_index(
            torch.arange(PRODUCTS), (HEAD_WIDTH + 1, HEADS, HEAD_WIDTH)
        )
        same_head = head == torch.arange(WIDTH)[:, None] // HEAD_WIDTH
        spread = same_head & (part == torch.arange(WIDTH)[:, None] % HEAD_WIDTH)
        collect = torch.cat([spread, same_head & (part == HEAD_WIDTH)]).T.contiguous()
        for name, matrix in {
            "ones": part == HEAD_WIDTH,
            "spread": spread,
            "collect": collect,
        }.items():
            self.register_buffer(name, matrix.float(), persistent=False)

    def with_context(self, candidates: Tensor, obs: Inputs) -> Tensor:
        owner, decisions = obs["candidate_batch"], obs["cluster"].shape[0]
        tokens = torch.cat([candidates, self.embed_team(obs["team"])])
        values = torch.addmm(self.ones, self.value(tokens), self.spread)
        weighted = _times(values, self.key(tokens))
        sums = sum_by(weighted, torch.cat([owner, obs["team_batch"]]), decisions)
        read = _times(sums.index_select(0, owner), self.query(candidates)) @ self.collect
        return candidates + self.project(read[:, :WIDTH] / read[:, WIDTH:])


def _times(products: Tensor, projected: Tensor) -> Tensor:
    """The product of a query and a key is a weight, so both are made positive."""
    positive = projected.clamp(-10, 10).exp().unsqueeze(1)
    return (products.reshape(-1, HEAD_WIDTH + 1, WIDTH) * positive).flatten(1)

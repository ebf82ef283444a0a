"""A network of your own, which also sees the jobs that each candidate would evict.

gpuyard train ai2-88 --network examples/own_network.py:Victims --out runs/victims
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


class Victims(nn.Module):
    reads = ("candidate__evicts__job",)

    def __init__(self, sizes: Mapping[str, int], width: int) -> None:
        super().__init__()
        self.embed_job = nn.Sequential(nn.Linear(sizes["job"], 8), nn.ReLU())
        inputs = sizes["candidate"] + sizes["cluster"] + 8
        self.score = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, obs: Mapping[str, Tensor]) -> Tensor:
        candidates, cluster = obs["candidate"], obs["cluster"][obs["candidate_batch"]]
        candidate, victim = obs["candidate__evicts__job"]
        messages = self.embed_job(obs["job"][victim])
        evicted = messages.new_zeros(candidates.shape[0], 8).index_add(0, candidate, messages)
        return self.score(torch.cat([candidates, cluster, evicted], dim=1))

"""The actor, which scores every candidate with one shared network, and its critic."""

from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gpuyard.agents.devices import full_precision
from gpuyard.policies.scorer import Weights
from gpuyard.sim.observation.features import CANDIDATE_FEATURES, CLUSTER_FEATURES


class Decisions(NamedTuple):
    """A batch of decisions with their live candidates packed end to end, without padding."""

    rows: Tensor  # candidates x features
    owner: Tensor  # for each candidate, its decision
    cluster: Tensor  # decisions x features
    can_wait: Tensor


def log_softmax(scores: Tensor, decisions: Decisions) -> tuple[Tensor, Tensor]:
    """The log probabilities of waiting in each decision, and of each candidate."""
    owner, wait = decisions.owner, torch.where(decisions.can_wait, 0.0, -1e9)
    top = wait.scatter_reduce(0, owner, scores.detach(), "amax")
    spread = (scores - top.index_select(0, owner)).exp()
    total = top + (wait - top).exp().index_add(0, owner, spread).log()
    return wait - total, scores - total.index_select(0, owner)


class Actor(nn.Module):
    """The network of `policies.scoring`, parameter for parameter. Dropped features weigh 0."""

    linear: Tensor
    candidate: Tensor
    cluster: Tensor
    first_bias: Tensor
    hidden: Tensor
    second_bias: Tensor
    output: Tensor
    kept_rows: Tensor
    kept_cluster: Tensor

    def __init__(self, width: int, dropped: Collection[str] = ()) -> None:
        super().__init__()
        for name, array in Weights.zeros(width)._asdict().items():
            self.register_parameter(name, nn.Parameter(torch.from_numpy(array)))
        for matrix in (self.candidate, self.cluster, self.hidden) if width else ():
            nn.init.orthogonal_(matrix)
        for name, features in (
            ("kept_rows", CANDIDATE_FEATURES),
            ("kept_cluster", CLUSTER_FEATURES),
        ):
            kept = torch.tensor([float(feature not in dropped) for feature in features])
            self.register_buffer(name, kept, persistent=False)

    def forward(self, decisions: Decisions) -> Tensor:
        """Each candidate's score."""
        rows, owner, cluster, _ = decisions
        shared = torch.addmm(self.first_bias, cluster, self.cluster * self.kept_cluster[:, None])
        first = torch.addmm(
            shared.index_select(0, owner), rows, self.candidate * self.kept_rows[:, None]
        ).relu_()
        second = torch.addmm(self.second_bias, first, self.hidden).relu_()
        with full_precision(rows.device):  # bfloat16 would round a score by a tenth or more
            return second.float() @ self.output + rows @ (self.linear * self.kept_rows)

    def weights(self) -> Weights:
        """A copy on the CPU, for the compiled scorer and the policy file."""
        kept = {
            "linear": self.kept_rows,
            "candidate": self.kept_rows[:, None],
            "cluster": self.kept_cluster[:, None],
        }
        parts = self.named_parameters()
        return Weights(**{n: (p.detach() * kept.get(n, 1)).cpu().numpy() for n, p in parts})

    @torch.no_grad()
    def load(self, weights: Weights) -> None:
        """Start from a policy. A linear one leaves the layers as they are, adding nothing yet."""
        for name in weights._fields if len(weights.output) else ("linear",):
            getattr(self, name).copy_(torch.from_numpy(getattr(weights, name)))


def critic_network(inputs: int, heads: int, width: int = 64) -> nn.Sequential:
    last = nn.Linear(width, heads)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(
        nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU(), last
    )

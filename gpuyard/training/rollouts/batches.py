"""Packed decisions on the device, and minibatches of them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from gpuyard.agents.devices import upload
from gpuyard.agents.networks import Decisions, log_softmax
from gpuyard.training.rollouts.trajectory import Trajectory


class Minibatch(NamedTuple):
    decisions: Decisions
    taken: Tensor  # each one's action, as a place in (the waits, then the candidates)

    def logprobs(self, scores: Tensor) -> Tensor:
        return torch.cat(log_softmax(scores, self.decisions)).index_select(0, self.taken)


class Batch:
    """Features go to the device once. Only indices follow, so the device is never waited on."""

    def __init__(
        self,
        candidates: np.ndarray,
        counts: np.ndarray,
        cluster: np.ndarray,
        can_wait: np.ndarray,
        actions: np.ndarray,
        device: torch.device,
    ) -> None:
        self.device, self.counts, self.actions = device, counts, actions
        self.firsts = counts.cumsum() - counts
        self.candidates, self.cluster, self.can_wait = (
            upload(a, device) for a in (candidates, cluster, can_wait)
        )

    @classmethod
    def of(cls, trajectories: Sequence[Trajectory], device: torch.device) -> Self:
        columns = [
            (t.candidates, t.obs.counts[:-1], t.obs.cluster[:-1], t.obs.can_wait[:-1], t.actions)
            for t in trajectories
        ]
        candidates, counts, cluster, can_wait, actions = map(
            np.concatenate, zip(*columns, strict=True)
        )
        return cls(candidates, counts, cluster, can_wait, actions, device)

    def __len__(self) -> int:
        return len(self.counts)

    def shuffled(self, size: int, rng: np.random.Generator) -> list[np.ndarray]:
        """The indices of each minibatch of an epoch."""
        return np.array_split(rng.permutation(len(self)), max(1, round(len(self) / size)))

    def select(self, picked: np.ndarray) -> Minibatch:
        counts, actions, places = self.counts[picked], self.actions[picked], np.arange(len(picked))
        firsts, owner = counts.cumsum() - counts, np.repeat(places, counts)
        rows = np.arange(len(owner)) + (self.firsts[picked] - firsts)[owner]
        taken = np.where(actions == 0, places, len(picked) + firsts + actions - 1)
        chosen, row_numbers, owners, choices = (
            upload(array, self.device) for array in (picked, rows, owner, taken)
        )
        decisions = Decisions(
            self.candidates.index_select(0, row_numbers),
            owners,
            self.cluster.index_select(0, chosen),
            self.can_wait.index_select(0, chosen),
        )
        return Minibatch(decisions, choices)

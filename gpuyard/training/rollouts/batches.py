"""Packed decisions on the device, and minibatches of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gpuyard.agents.devices import upload
from gpuyard.agents.networks import Decisions, log_softmax


class Minibatch(NamedTuple):
    picked: Tensor  # which decisions of the batch these are
    decisions: Decisions
    taken: Tensor  # each one's action, as a place in (the waits, then the candidates)

    def log_probabilities(self, scores: Tensor) -> Tensor:
        return torch.cat(log_softmax(scores, self.decisions)).index_select(0, self.taken)


class Batch:
    """Features go to the device once. Only indices follow, so the device is never waited on."""

    def __init__(
        self,
        rows: np.ndarray,
        counts: np.ndarray,
        cluster: np.ndarray,
        can_wait: np.ndarray,
        actions: np.ndarray,
        device: torch.device,
    ) -> None:
        self.device, self.counts, self.actions = device, counts, actions
        self.firsts = counts.cumsum() - counts
        self.rows, self.cluster, self.can_wait = (
            upload(a, device) for a in (rows, cluster, can_wait)
        )

    def __len__(self) -> int:
        return len(self.counts)

    def minibatches(self, size: int, rng: np.random.Generator) -> Iterator[Minibatch]:
        for picked in np.array_split(rng.permutation(len(self)), max(1, round(len(self) / size))):
            yield self.select(picked)

    def select(self, picked: np.ndarray) -> Minibatch:
        counts, actions, places = self.counts[picked], self.actions[picked], np.arange(len(picked))
        firsts, owner = counts.cumsum() - counts, np.repeat(places, counts)
        rows = np.arange(len(owner)) + (self.firsts[picked] - firsts)[owner]
        taken = np.where(actions == 0, places, len(picked) + firsts + actions - 1)
        chosen, row_numbers, owners, choices = (
            upload(array, self.device) for array in (picked, rows, owner, taken)
        )
        decisions = Decisions(
            self.rows.index_select(0, row_numbers),
            owners,
            self.cluster.index_select(0, chosen),
            self.can_wait.index_select(0, chosen),
        )
        return Minibatch(chosen, decisions, choices)

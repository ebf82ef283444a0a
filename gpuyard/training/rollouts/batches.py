"""Packed decisions on the device, and minibatches of them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gpuyard.agents.actor import log_softmax
from gpuyard.agents.devices import upload
from gpuyard.sim.observation.graph import EDGES
from gpuyard.training.rollouts.tables import Tables


class Decisions:
    """Features go to the device once. Only indices follow.

    `tables` has the candidates first and the edges last. `uploaded` has any that are there already.
    """

    def __init__(
        self, tables: Tables, cluster: Tensor, device: torch.device, **uploaded: Tensor
    ) -> None:
        self.tables, self.device, self.cluster = tables, device, cluster
        self.rows = uploaded | {
            name: upload(table.rows, device)
            for name, table in tables.items()
            if name not in uploaded
        }

    def inputs(self, picked: np.ndarray) -> dict[str, Tensor]:
        """What a network takes."""
        obs, firsts = {"cluster": self.cluster.index_select(0, upload(picked, self.device))}, {}
        for name, table in self.tables.items():
            places, owner, firsts[name] = table.locate(picked)
            rows = self.rows[name].index_select(0, upload(places, self.device))
            if name in EDGES:
                shifts = np.stack([firsts[end][owner] for end in name.split("__")[::2]])
                obs[name] = upload(shifts, self.device) + rows.T
            else:
                obs[name], obs[f"{name}_batch"] = rows, upload(owner, self.device)
        return obs


class Minibatch(NamedTuple):
    obs: dict[str, Tensor]
    can_wait: Tensor
    taken: Tensor  # each decision's action, as a place in (the waits, then the candidates)

    def logprobs(self, scores: Tensor) -> Tensor:
        return self._all_logprobs(scores).index_select(0, self.taken)

    def logprobs_and_entropy(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The entropy is the mean over the decisions."""
        every = self._all_logprobs(scores)
        return every.index_select(0, self.taken), -(every.exp() * every).sum() / len(self.taken)

    def _all_logprobs(self, scores: Tensor) -> Tensor:
        return torch.cat(log_softmax(scores, self.obs["candidate_batch"], self.can_wait))


class Choices(NamedTuple):
    """Decisions, and the action that was taken in each."""

    decisions: Decisions
    can_wait: np.ndarray
    actions: np.ndarray

    def shuffled(self, size: int, rng: np.random.Generator) -> list[np.ndarray]:
        """The indices of each minibatch of an epoch."""
        count = len(self.actions)
        return np.array_split(rng.permutation(count), max(1, round(count / size)))

    def select(self, picked: np.ndarray) -> Minibatch:
        counts, actions = self.decisions.tables["candidate"].counts[picked], self.actions[picked]
        as_candidate = len(picked) + counts.cumsum() - counts + actions - 1
        taken = np.where(actions == 0, np.arange(len(picked)), as_candidate)
        rest = (upload(array, self.decisions.device) for array in (self.can_wait[picked], taken))
        return Minibatch(self.decisions.inputs(picked), *rest)


class Buffer:
    """Rows on a device, in memory that lasts from one update to the next."""

    def __init__(self, device: torch.device) -> None:
        self._rows = torch.empty(0, 0, device=device)

    def take(self, count: int, columns: int) -> Tensor:
        if count > len(self._rows) or columns != self._rows.shape[1]:
            self._rows = self._rows.new_empty(count + count // 2, columns)
        return self._rows[:count]

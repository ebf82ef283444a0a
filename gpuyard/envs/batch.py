"""Several episodes, stepped in one compiled call."""

from typing import Any

import numpy as np

from gpuyard.envs import transitions
from gpuyard.envs.buffers import Buffers, Threads
from gpuyard.envs.episode import Episode
from gpuyard.envs.observations import ARRANGE
from gpuyard.envs.transitions import FULL_LOG, LOOK
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS


class EpisodeBatch:
    """After a call, `progress` and `mask` have a row for each of the episodes that it was given.

    `observation` is one of the compiled kinds, or None where nobody will read the features.
    """

    def __init__(self, max_candidates: int, observation: str | None, threads: int = 1) -> None:
        self._max_candidates, self._observation = max_candidates, observation
        self._threads = Threads(threads)
        self.adopt([])

    def __getstate__(self) -> dict[str, Any]:
        """A copy's episodes have other addresses, and their own accounts."""
        return vars(self) | {"_episodes": []}

    def adopt(self, episodes: list[Episode]) -> None:
        """Move the episodes' accounts into one table. They can still be stepped one by one."""
        if episodes and episodes == self._episodes:
            return
        if not episodes or self._buffers.shape[0] != len(episodes):
            places = self._max_candidates if self._observation else 0
            self._buffers: Buffers = Buffers((len(episodes), places, CANDIDATE_COLUMNS))
        self._episodes: list[Episode] = list(episodes)
        self._addresses = np.array([episode.run.state.address for episode in episodes], np.int64)
        self._proposing = any(episode.propose for episode in episodes)
        self.progress = np.zeros(len(episodes), transitions.PROGRESS)
        for at, episode in enumerate(episodes):
            self.progress[at] = episode.progress[0]
            episode.progress = self.progress[at : at + 1]

    def look(self, episodes: list[Episode]) -> Any:
        self.adopt(episodes)
        return self._observe(np.full(len(episodes), LOOK))

    def step(self, episodes: list[Episode], actions: np.ndarray) -> Any:
        """An episode whose action is LOOK stays as it is."""
        self.adopt(episodes)
        for episode in episodes:
            if episode._view or episode._observation:
                episode.move_on()
        if not self._proposing:
            return self._observe(actions)
        self._call(
            actions, np.zeros((len(episodes), 0, CANDIDATE_COLUMNS), np.float32), 0 * actions
        )
        for episode, action in zip(episodes, actions.tolist(), strict=True):
            if action != LOOK:
                episode.ask_for_candidates()
        return self.look(episodes)

    def close(self) -> None:
        self._threads.close()

    def _observe(self, actions: np.ndarray) -> Any:
        padded = self._call(actions, *self._buffers.take())
        return self._observation and ARRANGE[self._observation](self._addresses, padded)

    def _call(self, actions: np.ndarray, rows: np.ndarray, used: np.ndarray) -> Any:
        cluster = np.empty((len(actions), CLUSTER_COLUMNS), np.float32)
        self.mask = np.zeros((len(actions), 1 + self._max_candidates), np.int8)
        arrays = (self._addresses, actions, rows, used, cluster, self.mask, self.progress)
        self._threads.run(transitions.step_batch, arrays)
        for at in (self.progress["status"] & FULL_LOG).nonzero()[0].tolist():
            self._episodes[at].run.make_room()
        return {"candidates": rows, "cluster": cluster, "action_mask": self.mask}

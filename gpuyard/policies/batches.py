"""A user's policy that decides for several runs at once."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuyard.envs.batch import EpisodeBatch
from gpuyard.envs.cluster import episode_of
from gpuyard.envs.episode import observe
from gpuyard.envs.observations import as_batch_of_one, check_kind
from gpuyard.envs.spaces import Observation
from gpuyard.envs.transitions import LOOK, MAX_CANDIDATES
from gpuyard.envs.view import View
from gpuyard.errors import InputError
from gpuyard.policies.policy import Function
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import NEVER


@dataclass(eq=False)
class BatchFunction(Function):
    """A user's `policy(obs, views) -> actions`, for all the runs that have not yet ended."""

    observation: str = "padded"
    takes_batch = True

    def __call__(self, observation: Any, view: View) -> int:
        """One decision. The observation is made from the view, in the form that it asked for."""
        view._require_current("be acted on")
        padded = observe(view._run, LOOK, max(MAX_CANDIDATES, len(view.candidates)))[0]
        return int(self._actions(as_batch_of_one(self.observation, view._state, padded), [view])[0])

    def play(self, run: Run, until: int = NEVER) -> None:
        self.play_together([run], until)

    def play_together(self, runs: Sequence[Run], until: int = NEVER) -> None:
        for run in runs:
            self.take_charge(run)
        batch = EpisodeBatch(MAX_CANDIDATES, self.observation)
        episodes, count = [episode_of(run) for run in runs], 0
        while episodes := [episode for episode in episodes if episode.goes_on(until)]:
            if count != len(episodes):
                observation, count = batch.look(episodes), len(episodes)
            actions = self._actions(observation, [episode.view for episode in episodes])
            observation = batch.step(episodes, actions.clip(-1))

    def _actions(self, observation: Observation, views: Sequence[View]) -> np.ndarray:
        given = self._call(observation, views)
        actions = np.asarray(given)
        if actions.shape != (len(views),) or actions.dtype.kind not in "iu":
            raise InputError(
                f"{self.name} returned {given!r:.60}, not one action for each of {len(views)} runs"
            )
        return actions.astype(np.int64)


def batched(function: Callable[..., Any] | None = None, *, observation: str = "padded") -> Any:
    """Mark `policy(obs, views) -> actions` as a policy that decides for several runs at once.

    `obs` is a batch's observation, "padded", "packed" or "graph", and `views` has a view for each
    run in it. A run leaves the batch when it ends.
    """
    check_kind(observation)
    if function is None:
        return functools.partial(batched, observation=observation)
    name = getattr(function, "__name__", type(function).__name__)
    return BatchFunction(name, function, observation)

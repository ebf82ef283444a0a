"""The kinds of policy. Each can play a whole run, or give one action as `policy(obs, view)`."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from gpuyard.baselines import baseline_action, play_baseline
from gpuyard.envs import transitions
from gpuyard.envs.episode import Episode
from gpuyard.envs.spaces import Observation
from gpuyard.envs.view import View
from gpuyard.errors import InputError
from gpuyard.policies import scorer
from gpuyard.policies.scorer import Scratch, Weights
from gpuyard.sim.run import Run

DECISIONS_PER_CALL = 20_000  # Python sees Ctrl-C only between calls


@dataclass(eq=False)
class Policy:
    name: str
    # Whether it plays the same jobs in the same way whatever the seed.
    repeatable = True
    # Whether several runs may play it at once.
    stateless = True
    # The files that it was read from.
    inputs: tuple[Path, ...] = field(default=(), kw_only=True)

    def __call__(self, observation: Observation, view: View) -> int:
        raise NotImplementedError

    def play(self, run: Run) -> None:
        raise NotImplementedError


@dataclass(eq=False)
class Baseline(Policy):
    def __call__(self, observation: Observation, view: View) -> int:
        return baseline_action(view._state, self.name)

    def play(self, run: Run) -> None:
        play_baseline(run, self.name)


@dataclass(eq=False)
class Scorer(Policy):
    """Takes the action with the highest score. `training` says how the weights were found."""

    weights: Weights
    training: dict[str, Any] = field(default_factory=dict)

    def __call__(self, observation: Observation, view: View | None = None) -> int:
        return int(self.scores(observation).argmax())

    def scores(self, observation: Observation) -> np.ndarray:
        """The score of waiting, and of each live candidate."""
        mask = observation["action_mask"]
        rows = np.ascontiguousarray(observation["candidates"][: mask[1:].sum()], np.float32)
        scratch = Scratch.make(self.weights, len(rows))
        scorer.score(self.weights, rows, observation["cluster"], bool(mask[0]), scratch)
        return scratch.scores

    def play(self, run: Run) -> None:
        scratch = Scratch.make(self.weights, transitions.MAX_CANDIDATES)
        rng = np.random.default_rng([run.seed, 1])
        while not run.state.world["done"]:
            run.make_room()
            chances = rng.random(DECISIONS_PER_CALL)
            scorer.play(run.state, self.weights, scratch, chances, not self.repeatable)


@dataclass(eq=False)
class Random(Scorer):
    """Any legal action, all equally likely."""

    weights: Weights = field(default_factory=Weights.zeros)
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    repeatable = False

    def __call__(self, observation: Observation, view: View | None = None) -> int:
        return int(self.rng.choice(np.flatnonzero(observation["action_mask"])))


@dataclass(eq=False)
class Function(Policy):
    """A user's `policy(obs, view) -> action`. A masked action falls back as in the environment."""

    function: Callable[[Observation, View], Any]
    repeatable = False
    stateless = False

    def __call__(self, observation: Observation, view: View) -> int:
        action = self.function(observation, view)
        try:
            return operator.index(action)
        except TypeError:
            raise InputError(f"{self.name} returned {action!r:.60}, not an action") from None

    def play(self, run: Run) -> None:
        episode = Episode(run, transitions.MAX_CANDIDATES)
        while not episode.status & transitions.DONE:
            action = self(episode.observation, episode.view)
            episode.step(action if 0 <= action <= transitions.MAX_CANDIDATES else -1)


def is_learned(policy: Policy) -> TypeGuard[Scorer]:
    """Whether it is one of our networks, with weights to read."""
    return isinstance(policy, Scorer) and not isinstance(policy, Random)

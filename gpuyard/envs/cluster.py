"""`gpuyard/Cluster-v0`."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from gpuyard.envs import rendering, transitions
from gpuyard.envs.episode import Episode, Proposer
from gpuyard.envs.rewards import prices
from gpuyard.envs.spaces import default_space, space_of
from gpuyard.envs.view import View
from gpuyard.errors import InputError
from gpuyard.metrics import measure
from gpuyard.scenarios import ScenarioLike, load_scenario
from gpuyard.scenarios.seeds import TRAINING_SEEDS
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import LOSSES


class ClusterEnv(gymnasium.Env[Any, Any]):
    """A shared GPU cluster, one scheduling decision at a time.

    **Action.** `Discrete(1 + max_candidates)`. 0 waits for the next event, and is masked when only
    ticks remain. Action k takes candidate k - 1: start a job in a pool with certain victims, or
    hold hosts for it. A masked action waits, or takes the first candidate where it cannot, and
    sets `info["invalid_action"]`; with `strict=True` it raises `ValueError` and changes nothing.

    **Observation.** `candidates` has a row of `CANDIDATE_FEATURES` for each, then rows of zeros;
    `cluster` is `CLUSTER_FEATURES`; `action_mask` is also in `info` and `action_masks()`.

    **Reward.** Minus the growth of the cost; 0 during the warm-up. `weights` reweighs the losses.

    **Info.** `dt`, the seconds that the step took, and `losses`, how much each grew in it. The
    last step's has `metrics`. The horizon truncates; without one, the last job's end terminates.

    **Seeds.** `reset(seed=n)` plays the jobs of `gpuyard simulate --seed n`. Without a seed, one
    below 500000 is drawn.

    `observation`, `reward` and `candidates` each take a function of the `View`. The space of a
    custom observation is read off the first one, unless `observation_space` is given. Proposed
    candidates that break a rule are left out.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 10}

    def __init__(
        self,
        scenario: ScenarioLike = "ai2-256",
        *,
        max_candidates: int = transitions.MAX_CANDIDATES,
        weights: Mapping[str, float] | None = None,
        strict: bool = False,
        observation: Callable[[View], Any] | None = None,
        observation_space: spaces.Space | None = None,
        reward: Callable[[View], float] | None = None,
        candidates: Proposer | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode is 'ansi' or 'rgb_array', not {render_mode!r}")
        self.scenario = load_scenario(scenario)
        self.render_mode = render_mode
        self._max_candidates, self._strict = max_candidates, strict
        self._observe, self._reward, self._propose = observation, reward, candidates
        self._episode: Episode | None = None
        self.observation_space = default_space(max_candidates)
        self.action_space = spaces.Discrete(1 + max_candidates)
        if observation is not None:
            self.observation_space = observation_space or space_of(observation(self._begin(0).view))
        if reward is None:
            self._gains = (-prices(self.scenario, weights)).tolist()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(TRAINING_SEEDS))
        self._episode = self._begin(seed)
        return self._report(self._episode)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        episode, action = self._playing(), int(action)
        if self._strict and not (
            0 <= action <= self._max_candidates and self.action_masks()[action]
        ):
            raise ValueError(f"action {action} is masked")
        episode.step(action if 0 <= action <= self._max_candidates else -1)
        if self._reward is None:
            reward = sum(map(operator.mul, self._gains, episode.growth))
        else:
            reward = float(self._reward(episode.view))
        observation, info = self._report(episode)
        if not episode.status & transitions.DONE:
            return observation, reward, False, False, info
        info["metrics"] = measure(episode.run)
        truncated = self.scenario.spec.horizon is not None
        return observation, reward, not truncated, truncated, info

    def action_masks(self) -> np.ndarray:
        return self._playing().observation["action_mask"].astype(bool)

    def view(self) -> View:
        return self._playing().view

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return (rendering.text if self.render_mode == "ansi" else rendering.picture)(self.view())

    def _begin(self, seed: int) -> Episode:
        return Episode(
            Run.start(self.scenario, seed, recorded=False), self._max_candidates, self._propose
        )

    def _playing(self) -> Episode:
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("call reset() first")
        return self._episode

    def _report(self, episode: Episode) -> tuple[Any, dict[str, Any]]:
        info = {
            "action_mask": episode.observation["action_mask"].copy(),
            "dt": int(episode.growth[transitions.TIME]),
            "losses": dict(zip(LOSSES, episode.growth, strict=False)),
            "invalid_action": bool(episode.status & transitions.MASKED),
        }
        return episode.observation if self._observe is None else self._observe(episode.view), info

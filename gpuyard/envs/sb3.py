"""The environment as Stable-Baselines3 wants it: flat boxes, and its own kind of batch.

Plain PPO and DQN ignore the mask; use sb3-contrib's MaskablePPO, which finds `action_masks`.
"""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from gpuyard.envs.spaces import Observation
from gpuyard.envs.vector import ClusterVectorEnv


def _flat_space(space: Any) -> spaces.Dict:
    return spaces.Dict(dict(space) | {"candidates": spaces.flatten_space(space["candidates"])})


def _flat(observation: Observation) -> Observation:
    rows = observation["candidates"]
    return observation | {"candidates": rows.reshape(*rows.shape[:-2], -1)}


class SB3Env(gymnasium.ObservationWrapper):
    """One environment with `candidates` flattened, since a 2-D box would be taken for an image."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.observation_space = _flat_space(env.observation_space)

    def observation(self, observation: Observation) -> Observation:
        return _flat(observation)

    def action_masks(self) -> np.ndarray:
        return self.env.get_wrapper_attr("action_masks")()


class SB3VecEnv(VecEnv):
    """The native batch as a `VecEnv`, which resets in the step that ends an episode."""

    render_mode = None

    def __init__(self, num_envs: int, scenario: Any = "ai2-256", **options: Any) -> None:
        self.batch = ClusterVectorEnv(num_envs, scenario, **options)
        space = _flat_space(self.batch.single_observation_space)
        super().__init__(num_envs, space, self.batch.single_action_space)

    def reset(self) -> Observation:
        observation, _ = self.batch.reset(seed=self._seeds)
        self._reset_seeds()
        return _flat(observation)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Observation, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observation, rewards, terminated, truncated, info = self.batch.step(self._actions)
        ended = terminated | truncated
        infos: list[dict[str, Any]] = [{"dt": dt} for dt in info["dt"].tolist()]
        for index in np.flatnonzero(ended).tolist():
            infos[index] |= {
                "terminal_observation": {k: v[index] for k, v in _flat(observation).items()},
                "TimeLimit.truncated": bool(truncated[index]),
                "metrics": {k: v[index] for k, v in info["metrics"].items() if k[0] != "_"},
            }
        if ended.any():
            observation, _ = self.batch.reset(options={"reset_mask": ended})
        return _flat(observation), rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.batch.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.batch, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.batch, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list:
        """For methods of the batch that give a row for each environment, as `action_masks` does."""
        rows: Sequence[Any] = getattr(self.batch, method_name)(*args, **kwargs)
        return [rows[index] for index in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

"""The environment as Stable-Baselines3 wants it: flat boxes, and its own kind of batch.

Plain PPO and DQN ignore the mask; use sb3-contrib's MaskablePPO, which finds `action_masks`.
"""

import functools
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import DummyVecEnv

from gpuyard.envs.vector import ClusterVectorEnv
from gpuyard.errors import InputError


class SB3Env(gymnasium.ObservationWrapper):
    """One environment with `candidates` flattened, since a 2-D box would be taken for an image."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        space: Any = env.observation_space
        if not space.is_np_flattenable:
            raise InputError("observation: Stable-Baselines3 needs one of a fixed size")
        self._flattens = isinstance(space, spaces.Dict) and "candidates" in space.spaces
        if self._flattens:
            flat = spaces.flatten_space(space["candidates"])
            self.observation_space = spaces.Dict(dict(space) | {"candidates": flat})

    def observation(self, observation: Any, *batch_size: int) -> Any:
        if not self._flattens:
            return observation
        return observation | {"candidates": observation["candidates"].reshape(*batch_size, -1)}

    def action_masks(self) -> np.ndarray:
        return self.env.get_wrapper_attr("action_masks")()


class SB3VecEnv(DummyVecEnv):
    """What `DummyVecEnv` gives for `num_envs` of `SB3Env`, at the speed of the native batch.

    It takes the options of `gym.make_vec`.
    """

    def __init__(self, num_envs: int, scenario: Any = "ai2-256", **options: Any) -> None:
        mode = AutoresetMode.DISABLED  # SB3 has its own way to report an episode's end
        self.batch = ClusterVectorEnv(num_envs, scenario, autoreset_mode=mode, **options)
        super().__init__([functools.partial(SB3Env, env) for env in self.batch.envs])

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observation, rewards, terminated, truncated, _ = self.batch.step(self.actions)
        ended, envs = terminated | truncated, self.batch.envs
        flatten = self.envs[0].observation  # type: ignore[attr-defined]
        infos = [
            env._info() | {"TimeLimit.truncated": is_cut_short}
            for env, is_cut_short in zip(envs, (truncated & ~terminated).tolist(), strict=True)
        ]
        if indices := np.flatnonzero(ended).tolist():
            for index in indices:
                infos[index]["terminal_observation"] = flatten(envs[index]._observe())
            observation, _ = self.batch.reset(options={"reset_mask": ended})
            for index in indices:
                self.reset_infos[index] = envs[index]._info()
        return flatten(observation, self.num_envs), rewards.astype(np.float32), ended, infos

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        """Unlike `DummyVecEnv`'s, this reaches the environment inside the wrapper."""
        for env in self._get_target_envs(indices):
            env.set_wrapper_attr(attr_name, value)

    def close(self) -> None:
        self.batch.close()

"""A batch of environments, stepped in one compiled call."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from gpuyard.envs.batch import EpisodeBatch
from gpuyard.envs.cluster import ClusterEnv
from gpuyard.envs.episode import Episode
from gpuyard.envs.observations import space_for
from gpuyard.envs.runs import with_lazy_jobs
from gpuyard.envs.transitions import DONE, HAS_HORIZON, LOOK, MASKED, TIME
from gpuyard.errors import InputError
from gpuyard.scenarios import ScenarioLike, load_scenario
from gpuyard.sim.accounting.losses import LOSSES
from gpuyard.sim.tables.records import NEVER

HAS_LOSS = [f"_{name}" for name in LOSSES]


class ClusterVectorEnv(SyncVectorEnv):
    """What `SyncVectorEnv` gives for `num_envs` of `ClusterEnv`, whose options it takes too.

    Given a list of scenarios, the environments take them in turn. With `threads`, each steps a part
    of the batch. A packed or graph observation holds the rows of all environments in one array.
    """

    envs: list[ClusterEnv]  # type: ignore[assignment]

    def __init__(
        self,
        num_envs: int = 1,
        scenario: ScenarioLike | list[ScenarioLike] = "ai2-256",
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        given = scenario if isinstance(scenario, list) else [scenario]
        if num_envs < 1 or not given:
            raise InputError("a batch needs at least one environment and one scenario")
        # As for `gym.make`, -1 is no limit.
        self._step_limit = NEVER if max_episode_steps in (None, -1) else max_episode_steps or 0
        if self._step_limit < 1:
            raise InputError(f"max_episode_steps: give 1 or more, not {max_episode_steps}")
        loaded = [load_scenario(each) for each in given]
        scenarios = [loaded[index % len(loaded)] for index in range(num_envs)]
        # None is the default of any option but this one, for which it means the agent.
        options = {k: x for k, x in options.items() if x is not None or k == "warm_up_with"}
        makers = [functools.partial(ClusterEnv, each, **options) for each in scenarios]
        super().__init__(makers, autoreset_mode=autoreset_mode)
        self.metadata = dict(self.metadata)  # before 1.4, Gymnasium shares it between batches
        del self._observations  # each step makes its own
        first = self.envs[0]
        kind = None if callable(first._observation) else first._observation
        self._batch = EpisodeBatch(first._max_candidates, kind, 1 if threads is None else threads)
        if kind is not None:
            self.observation_space = space_for(kind, first._max_candidates, num_envs)
        self._reads_views = bool(kind is None or first._reward or first._propose)

    @property
    def scenarios(self) -> list[Any]:
        return [env.scenario for env in self.envs]

    def action_masks(self) -> np.ndarray:
        return np.array([env.action_masks() for env in self.envs])

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        """The option `reset_mask` chooses the environments to reset."""
        if seed is None or isinstance(seed, int | np.integer):
            seed = [None if seed is None else int(seed) + at for at in range(self.num_envs)]
        if len(seed) != self.num_envs:
            raise InputError(f"reset: expected {self.num_envs} seeds, not {len(seed)}")
        others = dict(options or {})
        chosen = np.array(others.pop("reset_mask", [True] * self.num_envs), bool)
        if chosen.shape != (self.num_envs,):
            raise InputError(f"reset_mask: expected {self.num_envs} flags, not {chosen.shape}")
        for index in np.flatnonzero(chosen).tolist():
            self._begin(index, seed[index], others)
        observation = self._batch.look(self._episodes())
        return self._observe(observation), self._info(chosen)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        actions = np.maximum(actions, -1, dtype=np.int64)
        if actions.shape != (self.num_envs,):
            raise ValueError(f"expected {self.num_envs} actions, not the shape {actions.shape}")
        self._batch.adopt(episodes := self._episodes())
        fresh = self._ended()
        if fresh and self.autoreset_mode == AutoresetMode.DISABLED:
            raise InputError(f"environment {fresh[0]} has ended; reset it with `reset_mask`")
        self._refuse_masked(actions, fresh)
        for index in fresh:
            episodes[index], actions[index] = self._begin(index), LOOK
        observation = self._batch.step(episodes, actions)
        rewards, ended = self._last_rewards(fresh), self._ended()
        terminated, truncated = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, bool)
        last: dict[int, dict[str, Any]] = {}
        for index in ended:
            steps, status, *_ = episodes[index].account()
            terminated[index] = status & DONE and not status & HAS_HORIZON
            truncated[index] = (status & DONE and status & HAS_HORIZON) or steps >= self._step_limit
            last[index] = self._end(index)
        if ended and self.autoreset_mode == AutoresetMode.SAME_STEP:
            observation = self._batch.look(self._episodes())
        info = self._info(np.ones(self.num_envs, bool))
        if not self.envs[0]._has_warned and info["invalid_action"].any():
            self.envs[0]._warn_once(f"action {actions[info['invalid_action']][0]} is masked")
        for index, more in last.items():
            info = self._add_info(info, more, index)
        return self._observe(observation), rewards, terminated, truncated, info

    def close_extras(self, **options: Any) -> None:
        super().close_extras(**options)
        if hasattr(self, "_batch"):
            self._batch.close()

    def _episodes(self) -> list[Episode]:
        return [env._episode or env._playing() for env in self.envs]

    def _begin(self, index: int, seed: int | None = None, options: Any = None) -> Episode:
        episode = self.envs[index]._begin(seed, options)
        if not self._reads_views:  # the job table takes as much memory as the state
            draw = functools.partial(episode.run.scenario.jobs, episode.run.seed)
            episode.run = with_lazy_jobs(episode.run, draw)
        return episode

    def _ended(self) -> list[int]:
        """A run with nothing to decide is over as it begins, and still takes one step."""
        steps, status = self._batch.progress["steps"], self._batch.progress["status"]
        over = status & DONE
        if self._step_limit < NEVER:
            over |= steps >= self._step_limit
        return [index for index in over.nonzero()[0].tolist() if steps[index]]

    def _end(self, index: int) -> dict[str, Any]:
        """What the last step of an episode adds to the info. This is where SAME_STEP resets."""
        env = self.envs[index]
        info = env._info()
        metrics = {
            key: np.nan if v is None else float(v) for key, v in info.pop("metrics", {}).items()
        }
        added = {"metrics": metrics} if metrics else {}
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            return added
        final = {"final_obs": env._observe(), "final_info": info | added}
        self._begin(index)
        return final

    def _refuse_masked(self, actions: np.ndarray, fresh: list[int]) -> None:
        for index, env in enumerate(self.envs):
            if env.strict and index not in fresh:
                action = int(actions[index])
                if env._playing().legal(action) != action:
                    raise ValueError(f"action {action} is masked in environment {index}")

    def _last_rewards(self, fresh: list[int]) -> np.ndarray:
        if (reward := self.envs[0]._reward) is None:
            return self._batch.progress["reward"].copy()
        envs = enumerate(self.envs)
        return np.array([0.0 if at in fresh else float(reward(env.view())) for at, env in envs])

    def _observe(self, compiled: Any) -> Any:
        if compiled is not None:
            return compiled
        space, own = self.single_observation_space, [env._observe() for env in self.envs]
        out: Any = create_empty_array(space, self.num_envs, np.empty)
        return concatenate(space, own, out)

    def _info(self, present: np.ndarray) -> dict[str, Any]:
        growth = self._batch.progress["growth"].T.copy()
        losses = dict(zip(LOSSES, growth, strict=False)) | dict.fromkeys(HAS_LOSS, present)
        return {
            "action_mask": self._batch.mask.copy(),
            "dt": growth[TIME].astype(np.int64),
            "losses": losses,
            "invalid_action": (self._batch.progress["status"] & MASKED).astype(bool),
        } | dict.fromkeys(("_action_mask", "_dt", "_losses", "_invalid_action"), present)

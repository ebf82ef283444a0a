"""A batch of environments, stepped in one compiled call."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space

from gpuyard.envs import transitions
from gpuyard.envs.buffers import Buffers, Threads
from gpuyard.envs.cluster import TRAINING_SEEDS, ClusterEnv
from gpuyard.envs.rewards import prices
from gpuyard.envs.spaces import Observation, default_space
from gpuyard.metrics import measure
from gpuyard.scenarios import Scenario, ScenarioLike, load_scenario
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import LOSSES

PER_ENV_OPTIONS = ("observation", "reward", "candidates", "render_mode")


def make_vector(num_envs: int = 1, scenario: ScenarioLike = "ai2-256", **options: Any) -> VectorEnv:
    """The native batch, unless an option needs Python to run for each environment."""
    options = {name: value for name, value in options.items() if value is not None}
    if any(name in options for name in PER_ENV_OPTIONS):
        scenarios, _ = _in_turn(scenario, num_envs), options.pop("threads", None)
        return SyncVectorEnv([functools.partial(ClusterEnv, each, **options) for each in scenarios])
    return ClusterVectorEnv(num_envs, scenario, **options)


def _in_turn(given: Any, count: int) -> list[Scenario]:
    loaded = [load_scenario(each) for each in (given if isinstance(given, list) else [given])]
    return [loaded[index % len(loaded)] for index in range(count)]


class ClusterVectorEnv(VectorEnv):
    """`num_envs` copies of `ClusterEnv`, step for step, as `SyncVectorEnv` would give them.

    An environment that has ended resets on the next step. `reset` takes the option `reset_mask`.
    Given a list of scenarios, the environments take them in turn. With `threads`, each steps a part
    of the batch.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}

    def __init__(
        self,
        num_envs: int = 1,
        scenario: ScenarioLike | list[ScenarioLike] = "ai2-256",
        *,
        max_candidates: int = transitions.MAX_CANDIDATES,
        weights: Mapping[str, float] | None = None,
        strict: bool = False,
        threads: int = 1,
    ) -> None:
        self.num_envs, self._max_candidates, self._strict = num_envs, max_candidates, strict
        self.scenarios = _in_turn(scenario, num_envs)
        self._has_horizon = np.array([each.spec.horizon is not None for each in self.scenarios])
        self.single_observation_space = default_space(max_candidates)
        self.single_action_space = spaces.Discrete(1 + max_candidates)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._gains = -np.array([[*prices(each, weights), 0] for each in self.scenarios])
        self._generators = [seeding.np_random()[0] for _ in range(num_envs)]
        self._runs: dict[int, Run] = {}
        self._addresses = np.zeros(num_envs, np.int64)
        self._totals = np.zeros((num_envs, transitions.TIME + 1))
        self._ended: list[int] = []
        self._buffers = Buffers((num_envs, max_candidates, CANDIDATE_COLUMNS))
        self._threads = Threads(threads)

    def close_extras(self, **options: Any) -> None:
        self._threads.close()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._addresses = np.array([run.state.address for _, run in sorted(self._runs.items())])

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, dict[str, Any]]:
        if not isinstance(seed, Sequence):
            super().reset(seed=seed)
            seed = [None if seed is None else seed + index for index in range(self.num_envs)]
        chosen = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        for index in np.flatnonzero(chosen).tolist():
            self._begin(index, seed[index])
        self._ended = [index for index in self._ended if not chosen[index]]
        observation, _, status = self._call(np.where(chosen, transitions.BEGIN, transitions.LOOK))
        self._totals[chosen] = 0
        return observation, self._info(np.zeros_like(self._totals), status)

    def step(self, actions: Any) -> tuple[Observation, Any, Any, Any, dict[str, Any]]:
        actions = np.maximum(actions, -1, dtype=np.int64)
        if actions.shape != (self.num_envs,):
            raise ValueError(f"expected {self.num_envs} actions, not the shape {actions.shape}")
        if self._strict:
            self._refuse_masked(actions)
        fresh, self._ended = self._ended, []
        for index in fresh:
            self._begin(index, None)
            actions[index] = transitions.BEGIN
        observation, totals, status = self._call(actions)
        for index in fresh:
            totals[index] = self._totals[index] = 0
        growth, self._totals = totals - self._totals, totals
        info = self._info(growth, status)
        ended = np.zeros(self.num_envs, bool)
        for index in np.flatnonzero(status & transitions.DONE).tolist() if status.any() else ():
            if index not in fresh:
                ended[index] = True
                self._ended.append(index)
                measures = measure(self._runs[index]).items()
                metrics = {
                    key: np.nan if value is None else float(value) for key, value in measures
                }
                info = self._add_info(info, {"metrics": metrics}, index)
        rewards, truncated = np.vecdot(growth, self._gains), ended & self._has_horizon
        return observation, rewards, ended ^ truncated, truncated, info

    def action_masks(self) -> np.ndarray:
        return self._mask.astype(bool)

    def _begin(self, index: int, seed: int | None) -> None:
        if seed is None:
            seed = int(self._generators[index].integers(TRAINING_SEEDS))
        else:
            self._generators[index] = seeding.np_random(seed)[0]
        run = Run.start(self.scenarios[index], seed, recorded=False)
        # A batch has no view, which alone would need the job table.
        self._runs[index] = dataclasses.replace(run, jobs=run.jobs.clear())
        self._addresses[index] = self._runs[index].state.address

    def _call(self, actions: np.ndarray) -> tuple[Observation, np.ndarray, np.ndarray]:
        count = self.num_envs
        if len(self._runs) < count:
            raise gymnasium.error.ResetNeeded("call reset() on every environment first")
        rows, used = self._buffers.take()
        cluster = np.empty((count, CLUSTER_COLUMNS), np.float32)
        self._mask = np.zeros((count, 1 + self._max_candidates), np.int8)
        totals, status = np.empty_like(self._totals), np.empty(count, np.int64)
        arrays = (self._addresses, actions, rows, used, cluster, self._mask, totals, status)
        self._threads.run(transitions.step_batch, arrays)
        for index in np.flatnonzero(status & transitions.FULL_LOG).tolist():
            self._runs[index].make_room()
        return {"candidates": rows, "cluster": cluster, "action_mask": self._mask}, totals, status

    def _refuse_masked(self, actions: np.ndarray) -> None:
        for index, action in enumerate(actions.tolist()):
            legal = 0 <= action <= self._max_candidates and self._mask[index, action]
            if not legal and index not in self._ended:
                raise ValueError(f"action {action} is masked in environment {index}")

    def _info(self, growth: np.ndarray, status: np.ndarray) -> dict[str, Any]:
        everywhere = np.ones(self.num_envs, bool)
        losses = dict(zip(LOSSES, growth.T, strict=False))
        losses |= {f"_{name}": everywhere for name in LOSSES}
        info = {
            "action_mask": self._mask.copy(),
            "dt": growth[:, transitions.TIME].astype(np.int64),
            "losses": losses,
            "invalid_action": status & transitions.MASKED > 0,
        }
        return info | {f"_{key}": everywhere for key in info}

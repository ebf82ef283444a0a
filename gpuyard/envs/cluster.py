"""`gpuyard/Cluster-v0`."""

import copy
import operator
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import spaces

import gpuyard
from gpuyard.envs import forks, observations, rendering, rewards
from gpuyard.envs.episode import Episode, Proposer
from gpuyard.envs.guards import check_guards, impose
from gpuyard.envs.named_moves import Candidate
from gpuyard.envs.processes import refuse_to_hang, would_hang
from gpuyard.envs.spaces import default_space, space_of
from gpuyard.envs.transitions import DONE, HAS_HORIZON, MASKED, MAX_CANDIDATES
from gpuyard.envs.view import View
from gpuyard.errors import InputError, InputWarning
from gpuyard.metrics import Objective, ObjectiveLike, measure
from gpuyard.scenarios import ScenarioLike, load_scenario
from gpuyard.scenarios.seeds import TRAINING_SEEDS
from gpuyard.sim.accounting.losses import LOSSES
from gpuyard.sim.run import Run

Step = tuple[Any, float, bool, bool, dict[str, Any]]
ILLEGAL = (
    "An illegal action waits, or takes the first candidate, and sets info['invalid_action']. "
    "Choose by action_masks(), as MaskablePPO does, or pass strict=True. This is said only once."
)


class ClusterEnv(gymnasium.Env[Any, Any]):
    """A shared GPU cluster, one scheduling decision at a time.

    **Action.** `Discrete(1 + max_candidates)`. 0 waits for the next event, and is masked when only
    ticks remain. Action k takes candidate k - 1: start a job in a pool with certain victims, or
    hold hosts for it. A `Candidate` in its place may name any legal move, with its hosts and
    victims. An illegal action waits, or takes the first candidate where it cannot, and sets
    `info["invalid_action"]`; with `strict=True` it raises `ValueError` and changes nothing.

    **Observation.** `candidates` has a row of `CANDIDATE_FEATURES` for each, then rows of zeros;
    `cluster` is `CLUSTER_FEATURES`; `action_mask` is also in `info` and `action_masks()`.
    `observation="packed"` leaves out the rows of zeros, and `"graph"` gives the cluster as a graph.

    **Reward.** Minus the growth of the `objective`, whose losses `weights` reweighs. The policy
    `warm_up_with` plays the warm-up inside `reset`. With None the agent does, for no reward.

    **Info.** `dt`, the seconds that the step took, and `losses`, how much each grew in it. The
    last step's has `metrics`. The horizon truncates; without one, the last job's end terminates.

    **Seeds.** `reset(seed=n)` plays the jobs of `gpuyard simulate --seed n`. Without a seed, one
    below 500000 is drawn.

    `observation`, `reward` and `candidates` each take a function of the `View`. The space of a
    custom observation is read off the first one, unless `observation_space` is given. Proposed
    candidates that break a rule are left out.

    **Guards.** `guards` names rules that take moves off the list, and a decision with one legal
    move is then made without asking. With `predicts`, durations are predicted from finished jobs.

    `scenario`, `objective`, `weights`, `warm_up_with`, `guards` and `predicts` may be set at any
    time, and count from the next reset.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 10}

    def __init__(
        self,
        scenario: ScenarioLike = "ai2-256",
        *,
        max_candidates: int = MAX_CANDIDATES,
        objective: ObjectiveLike = "cost",
        weights: Mapping[str, float] | None = None,
        strict: bool = False,
        warm_up_with: Any = "fair-share",
        guards: Iterable[str] = (),
        predicts: bool = False,
        observation: Callable[[View], Any] | str | None = None,
        observation_space: spaces.Space | None = None,
        reward: Callable[[View], float] | None = None,
        candidates: Proposer | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode is 'ansi' or 'rgb_array', not {render_mode!r}")
        Objective.of(objective, weights)
        default_space(max_candidates)
        # Gymnasium passes on a worker's error from `reset`, and not from here.
        self.scenario: Any = scenario if would_hang() else load_scenario(scenario)
        self.objective, self.weights = objective, weights
        self.strict, self.render_mode = strict, render_mode
        self.warm_up_with = None if warm_up_with is None else _policy(warm_up_with)
        self.guards, self.predicts = check_guards(guards), predicts
        self._max_candidates, self._reward, self._propose = max_candidates, reward, candidates
        self._observation = "padded" if observation is None else observation
        self._episode: Episode | None = None
        self._is_redrawn = self._has_warned = False
        self.action_space = spaces.Discrete(1 + max_candidates)
        if not callable(self._observation):
            observations.check_kind(self._observation)
            self.observation_space = observations.space_for(self._observation, max_candidates)
        elif observation_space is not None:
            self.observation_space = observation_space
        else:
            refuse_to_hang()
            first = self._new_episode(0)
            self.observation_space = space_of(self._observation(first.view))

    @property
    def prices(self) -> dict[str, float]:
        """What a unit of each of `info["losses"]` takes from this episode's default reward."""
        return dict(zip(LOSSES, self._playing().progress["prices"][0].tolist(), strict=True))

    @property
    def _goal(self) -> Objective:
        return Objective.of(self.objective, self.weights)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._begin(seed, options)
        return self._observe(), self._info()

    def step(self, action: Any) -> Step:
        episode, action = self._playing(), action if isinstance(action, Candidate) else int(action)
        if self.strict and (fault := episode.fault(action)):
            raise ValueError(fault)
        fault = episode.act(action)
        outcome = self._outcome(episode)
        if outcome[4]["invalid_action"]:
            outcome[4]["invalid_reason"] = fault = fault or f"action {action} is masked"
            self._warn_once(fault)
        return outcome

    def play(self, policy: Any, seconds: float | None = None) -> Step:
        """Let a policy play on for `seconds` of simulated time, or to the end, as one long step.

        It stops at the first decision from then on; `info["dt"]` says when that was. Baselines
        and safetensors policies play in compiled code, with all the moves that they have in
        `gpuyard.simulate`.
        """
        episode = self._playing()
        episode.play(_policy(policy), episode.time_in(seconds))
        return self._outcome(episode)

    def fork(self) -> Self:
        """An exact copy, with the same future. For one that a policy may use, see `View.fork`."""
        fork = copy.copy(self)
        fork._episode = self._playing().fork()
        if self._np_random is not None:
            fork._np_random = np.random.Generator(copy.copy(self._np_random.bit_generator))
        return fork

    def action_masks(self) -> np.ndarray:
        return self._playing().mask().view(bool)

    def view(self) -> View:
        return self._playing().view

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return (rendering.ansi if self.render_mode == "ansi" else rendering.rgb_array)(self.view())

    def _begin(self, seed: int | None, options: Mapping[str, Any] | None = None) -> Episode:
        if options:
            raise InputError(f"reset: there is no option {next(iter(options))!r}")
        if self._is_redrawn:
            raise InputError("a fork of a view cannot be reset; fork the view again")
        refuse_to_hang()
        super().reset(seed=seed)
        self.scenario = load_scenario(self.scenario)
        drawn = int(self.np_random.integers(TRAINING_SEEDS)) if seed is None else seed
        if self._episode is not None:
            self._episode.move_on()
        self._episode = self._new_episode(drawn)
        if self._reward is None:
            self._episode.progress["prices"] = rewards.prices(self.scenario, self._goal)
        return self._episode

    def _new_episode(self, seed: int) -> Episode:
        blank = copy.copy(self)
        blank._episode = None
        run = Run.start(self.scenario, seed, recorded=False)
        impose(run.state, check_guards(self.guards), self.predicts)
        return Episode(
            run,
            self._max_candidates,
            self._propose,
            warm_up=None if self.warm_up_with is None else _policy(self.warm_up_with),
            features=not callable(self._observation),
            blank_env=blank,
            redraw=_redrawn_env,
        )

    def _warn_once(self, fault: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"{fault}. {ILLEGAL}", InputWarning, stacklevel=3)

    def _playing(self) -> Episode:
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("call reset() first")
        return self._episode

    def _observe(self) -> Any:
        episode = self._playing()
        if callable(self._observation):
            return self._observation(episode.view)
        return observations.of_one_env(self._observation, episode.run.state, episode.observation)

    def _info(self) -> dict[str, Any]:
        episode = self._playing()
        return self._info_of(episode, episode.account(), episode.mask())

    def _info_of(self, episode: Episode, account: Any, mask: np.ndarray) -> dict[str, Any]:
        steps, status, _, *growth, dt = account
        info = {
            "action_mask": mask,
            "dt": int(dt),
            "losses": dict(zip(LOSSES, growth)),  # noqa: B905  # a keyword doubles zip's time
            "invalid_action": status & MASKED != 0,
        }
        if steps and status & DONE:
            world = episode.run.state.world
            # A log's redrawn future may have no job, and so end before the warm-up does.
            is_empty = self._is_redrawn and world["now"] <= world["warmup"]
            info["metrics"] = {} if is_empty else measure(episode.run)
        return info

    def _outcome(self, episode: Episode) -> Step:
        account, fresh = episode.account(), episode._observation
        mask = episode.mask() if fresh is None else fresh["action_mask"].copy()
        reward = account[2] if self._reward is None else float(self._reward(episode.view))
        observation = fresh if fresh and self._observation == "padded" else self._observe()
        ending = account[1] & (DONE | HAS_HORIZON)
        info = self._info_of(episode, account, mask)
        return observation, reward, ending == DONE, ending == DONE | HAS_HORIZON, info


def _policy(source: Any) -> Any:
    """Policies are built on this package, so the way to them is through the public API."""
    return gpuyard.load_policy(source)


def episode_of(run: Run) -> Episode:
    """For a policy that plays a run with no environment. Its views can be forked all the same."""
    return Episode(run, MAX_CANDIDATES, redraw=_redrawn_env)


def _redrawn_env(episode: Episode, seed: int, seconds: int | None) -> ClusterEnv:
    if (seed := operator.index(seed)) < 0:
        raise InputError(f"seed: {seed} is negative")
    until = episode.time_in(seconds)
    if episode.blank_env is None:  # a policy that is being evaluated has no env
        episode.blank_env = ClusterEnv(episode.run.scenario, max_candidates=episode.max_candidates)
    fork = episode.fork(forks.redrawn_run(episode.run, seed, until))
    blank = fork.blank_env = copy.copy(episode.blank_env)
    # Each of these would tell the run's seed, or its jobs.
    blank.scenario, blank.spec = fork.run.scenario, None
    blank._np_random = blank._np_random_seed = None
    blank._is_redrawn = True
    if blank._reward is None:
        fork.progress["prices"] = forks.fork_prices(episode, blank._goal)
    env = copy.copy(blank)
    env._episode = fork
    return env

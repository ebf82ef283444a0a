"""The kinds of policy. Each can play a whole run, or give one action as `policy(obs, view)`."""

import operator
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from gpuyard.baselines import baseline_action, parse_baseline, play_baseline
from gpuyard.envs import transitions
from gpuyard.envs.cluster import episode_of
from gpuyard.envs.episode import observe
from gpuyard.envs.guards import impose
from gpuyard.envs.named_moves import Candidate
from gpuyard.envs.spaces import Observation
from gpuyard.envs.view import View
from gpuyard.errors import InputError, InputWarning
from gpuyard.policies import scorer
from gpuyard.policies.guarding import guarded_action
from gpuyard.policies.sampling import GREEDY, choose_action
from gpuyard.policies.scorer import DECISIONS_PER_CALL, Scratch, Weights
from gpuyard.policies.user_code import use_folder
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import NEVER

Action = int | Candidate
ALWAYS_ON_OFFER = ("fifo", "fair-share")  # the baselines whose every move is a candidate
OBSERVED = {"candidates", "cluster", "action_mask"}


@dataclass(eq=False)
class Policy:
    name: str
    # Whether it plays the same jobs in the same way whatever the seed.
    repeatable = True
    # Whether several runs may play it at once.
    stateless = True
    # Whether `play_together` is quicker than playing the runs one by one.
    takes_batch = False
    # The files that it was read from.
    inputs: tuple[Path, ...] = field(default=(), kw_only=True)
    # The hash of the first of them when it was read. Training may have replaced the file since.
    sha256: str | None = field(default=None, kw_only=True)
    # The rules that take moves off its list, and whether it goes by predicted durations.
    guards: tuple[str, ...] = field(default=(), kw_only=True)
    predicts: bool = field(default=False, kw_only=True)

    def __call__(self, observation: Observation, view: View) -> Action:
        raise NotImplementedError

    def nearest_action(self, observation: Observation, view: View) -> int:
        """As a call, for a caller to whom the nearest move on offer is good enough."""
        if not isinstance(action := self(observation, view), Candidate):
            return action
        offered = view.candidates[["job", "pool", "verb"]].tolist()
        return 1 + offered.index(action[:3]) if action[:3] in offered else 0

    def play(self, run: Run, until: int = NEVER) -> None:
        """Play to the end of the run, or until its clock has reached `until`."""
        raise NotImplementedError

    def take_charge(self, run: Run) -> None:
        """Call this before it plays."""
        impose(run.state, self.guards, self.predicts)

    def play_together(self, runs: Sequence[Run]) -> None:
        """Play each of the runs to its end."""
        for run in runs:
            self.play(run)


@dataclass(eq=False)
class Baseline(Policy):
    def __post_init__(self) -> None:
        self.predicts = parse_baseline(self.name)[0].predicts

    def __call__(self, observation: Observation, view: View) -> int:
        if self.name not in ALWAYS_ON_OFFER:
            raise InputError(
                f"{self.name} cannot be called for one action, since not all of its moves are "
                "on offer. Give it to gpuyard.simulate, gpuyard.evaluate or env.unwrapped.play, or "
                "call its `nearest_action(obs, view)`, which is another policy."
            )
        return self.nearest_action(observation, view)

    def nearest_action(self, observation: Observation, view: View) -> int:
        view._require_current("be acted on")
        return baseline_action(view._state, self.name)

    def play(self, run: Run, until: int = NEVER) -> None:
        self.take_charge(run)
        play_baseline(run, self.name, until)


@dataclass(eq=False)
class Learned(Policy):
    """Takes the action with the highest score or, with a `sampling_seed`, draws one from their
    softmax. `training` says how the weights were found."""

    training: dict[str, Any] = field(default_factory=dict, kw_only=True)
    sampling_seed: int | None = field(default=None, kw_only=True)

    def __call__(self, observation: Observation, view: View | None = None) -> int:
        """Given the view, it takes any environment's observation."""
        if view is None:
            return self._choose(observation, view)
        return guarded_action(
            self.guards, self._choose, default_observation(observation, view), view
        )

    def _choose(self, observation: Observation, view: View | None) -> int:
        return choose(self.scores(observation, view), view, self.sampling_seed)

    @property
    def architecture(self) -> dict[str, Any]:
        """The network's `name` and `width`, as its file describes them."""
        raise NotImplementedError

    @property
    def seed_of_draws(self) -> int:
        return GREEDY if self.sampling_seed is None else self.sampling_seed

    def storable(self) -> "Learned":
        """The same policy in a form that a file can hold."""
        return self

    def scores(self, observation: Observation, view: View | None = None) -> np.ndarray:
        """The score of waiting, and of each live candidate."""
        raise NotImplementedError

    def scores_in_place(
        self, observation: Observation, view: View, action: int, rows: np.ndarray
    ) -> np.ndarray:
        """The score that one candidate would get with each of these rows of features."""
        raise NotImplementedError


@dataclass(eq=False)
class Scorer(Learned):
    """The network that the engine runs itself, in compiled code."""

    weights: Weights

    @property
    def architecture(self) -> dict[str, Any]:
        return {"name": "linear+relu", "width": len(self.weights.output)}

    def scores(self, observation: Observation, view: View | None = None) -> np.ndarray:
        can_wait = bool(observation["action_mask"][0])
        return self._score(live_rows(observation), observation["cluster"], can_wait)

    def scores_in_place(
        self, observation: Observation, view: View, action: int, rows: np.ndarray
    ) -> np.ndarray:
        return self._score(np.ascontiguousarray(rows, np.float32), observation["cluster"], True)[1:]

    def _score(self, rows: np.ndarray, cluster: np.ndarray, can_wait: bool) -> np.ndarray:
        scratch = Scratch.make(self.weights, len(rows))
        scorer.score(self.weights, rows, cluster, can_wait, scratch)
        return scratch.scores

    def play(self, run: Run, until: int = NEVER) -> None:
        self.take_charge(run)
        scratch = Scratch.make(self.weights, transitions.MAX_CANDIDATES)
        rng = np.random.default_rng([run.seed, 1, int(run.state.world["changes"])])
        while not run.state.world["done"] and run.state.world["now"] < until:
            run.make_room()
            uniforms = rng.random(0 if self.repeatable else DECISIONS_PER_CALL)
            scorer.play(run.state, self.weights, scratch, self.seed_of_draws, uniforms, until)


@dataclass(eq=False)
class Random(Scorer):
    """Any legal action, all equally likely."""

    weights: Weights = field(default_factory=Weights.zeros)
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    repeatable = False

    def __call__(self, observation: Observation, view: View | None = None) -> int:
        seen = observation if view is None else default_observation(observation, view)
        return int(self.rng.choice(np.flatnonzero(seen["action_mask"])))


@dataclass(eq=False)
class Function(Policy):
    """A user's `policy(obs, view) -> action`. An illegal one falls back as in the environment."""

    function: Callable[..., Any]
    # Where its code was imported from.
    folder: Path | None = field(default=None, kw_only=True)
    repeatable = False
    stateless = False

    def __call__(self, observation: Observation, view: View) -> Action:
        action = self._call(observation, view)
        try:
            return action if isinstance(action, Candidate) else operator.index(action)
        except TypeError:
            raise InputError(f"{self.name} returned {action!r:.60}, not an action") from None

    def play(self, run: Run, until: int = NEVER) -> None:
        self.take_charge(run)
        episode = episode_of(run)
        while episode.goes_on(until):
            action = self(episode.observation, episode.view)
            if (fault := episode.act(action)) and run.state.world["illegal_actions"] == 1:
                warnings.warn(f"{self.name}: {action}: {fault}", InputWarning, stacklevel=1)

    def _call(self, *arguments: Any) -> Any:
        if self.folder is not None:
            use_folder(self.folder)
        return self.function(*arguments)


def default_observation(observation: Any, view: View) -> Observation:
    """The one that was given, if it is padded or packed. For any other, the view's own."""
    rows = observation.get("candidates") if isinstance(observation, dict) else None
    if getattr(rows, "shape", ())[1:] == (CANDIDATE_COLUMNS,) and observation.keys() >= OBSERVED:
        return observation
    view._require_current("be acted on")
    return observe(view._run, transitions.LOOK, max(1, len(view.candidates)))[0]


def live_rows(observation: Observation) -> np.ndarray:
    count = np.count_nonzero(observation["action_mask"][1:])
    return np.ascontiguousarray(observation["candidates"][:count], np.float32)


def choose(scores: np.ndarray, view: View | None, sampling_seed: int | None) -> int:
    """The action for a score of waiting followed by one for each candidate."""
    if sampling_seed is None:
        return int(scores.argmax())
    if view is None:
        raise InputError("a policy that samples needs the view too: call it as policy(obs, view)")
    return choose_action(view._state, scores.astype(np.float32, copy=False), sampling_seed)


def is_learned(policy: Policy) -> TypeGuard[Learned]:
    """Whether it is a trained network, whose scores can be read."""
    return isinstance(policy, Learned) and not isinstance(policy, Random)

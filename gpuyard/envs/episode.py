"""One run, played a decision at a time from Python."""

import struct
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from gpuyard.envs import transitions
from gpuyard.envs.named_moves import Candidate, NamedMove, proposed_moves
from gpuyard.envs.runs import with_state
from gpuyard.envs.spaces import Observation
from gpuyard.envs.transitions import FULL_LOG, LOOK, TIME
from gpuyard.envs.view import View
from gpuyard.errors import InputError
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import NEVER

Proposer = Callable[[View], Iterable[Any]]
# An account's steps, status, reward and growth. NumPy is several times slower to read a record.
ACCOUNT = struct.Struct(f"qqd{transitions.PROGRESS.itemsize - 8 * (TIME + 4)}x{TIME + 1}d")
NO_ROWS = np.zeros((0, CANDIDATE_COLUMNS), np.float32)


class Episode:
    """A run at a decision. `progress` is its account, which may be a row of a batch's table.

    `warm_up` is a policy that plays the run's warm-up first. Without `features`, a step leaves
    them to be worked out if the observation is read. `blank_env` is the env of the episode,
    without the episode: forks of the view are copies of it, which `redraw` makes.
    """

    def __init__(
        self,
        run: Run,
        max_candidates: int,
        propose: Proposer | None = None,
        *,
        warm_up: Any = None,
        features: bool = True,
        blank_env: Any = None,
        redraw: Callable[["Episode", int, int | None], Any] | None = None,
    ) -> None:
        self.run, self.max_candidates, self.propose = run, max_candidates, propose
        self.features, self.blank_env, self.redraw = features, blank_env, redraw
        self._view: View | None = None
        self._observation: Observation | None = None
        self.progress = np.zeros(1, transitions.PROGRESS)
        self.progress["before"] = *run.losses(), run.state.world["now"]
        if warm_up is not None:
            self.progress["before"][0, TIME] = run.scenario.spec.warmup
            self._let_play(warm_up, run.scenario.spec.warmup)
        self.step(transitions.BEGIN)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_view": None, "_observation": None}

    def account(self) -> tuple[Any, ...]:
        """The steps so far, and the last one's status, reward and then `growth`."""
        return ACCOUNT.unpack(self.progress.tobytes())

    @property
    def status(self) -> int:
        return self.account()[1]

    @property
    def growth(self) -> tuple[float, ...]:
        """How much each loss, and then the time, grew in the last step."""
        return self.account()[3:]

    @property
    def observation(self) -> Observation:
        if self._observation is None:
            self._observation = observe(self.run, LOOK, self.max_candidates)[0]
        return self._observation

    @property
    def view(self) -> View:
        if self._view is None:
            self._view = View(self.run, self._redrawn, self.growth)
        return self._view

    def _redrawn(self, seed: int, seconds: int | None) -> Any:
        assert self.redraw is not None, "use `episode_of` where a user's code gets the view"
        return self.redraw(self, seed, seconds)

    def mask(self) -> np.ndarray:
        world, mask = self.run.state.world, np.zeros(1 + self.max_candidates, np.int8)
        mask[1 - int(world["can_wait"]) : 1 + world["candidate_count"]] = 1
        return mask

    def goes_on(self, until: int) -> bool:
        world = self.run.state.world
        return not world["done"] and world["now"] < until

    def time_in(self, seconds: float | None) -> int:
        """The time so many seconds from now, or for None, never."""
        if seconds is None:
            return NEVER
        if not seconds >= 0:
            raise InputError(f"seconds: give 0 or more, not {seconds}")
        return int(min(int(self.run.state.world["now"]) + seconds, NEVER))

    def legal(self, action: int) -> int:
        """The action that `step` would take for this one: itself, or the fallback if masked."""
        mask = self.mask()
        return action if 0 <= action < len(mask) and mask[action] else int(mask.argmax())

    def fault(self, action: int | Candidate) -> str | None:
        """Why an action is illegal, if it is."""
        if isinstance(action, Candidate):
            return NamedMove.of(action).plan(self.run.state)
        return None if self.legal(action) == action else f"action {action} is masked"

    def act(self, action: int | Candidate) -> str | None:
        """`step` for a user's action, which may be any number. Returns a `Candidate`'s fault."""
        if not isinstance(action, Candidate):
            self.step(action if 0 <= action <= self.max_candidates else -1)
            return None
        self.move_on()  # first, since reading a view makes other plans
        named, state = NamedMove.of(action), self.run.state
        fault = "the run is over" if state.world["done"] else named.plan(state)
        if not fault:
            state.candidates[["verb", "job", "pool", "victims"]][0] = named.as_made
        self.step(-1 if fault else 1)
        return fault

    def step(self, action: int) -> None:
        self.move_on()
        if self.propose is None:
            self._call(action, self.features)
        else:
            self._call(action, features=False)
            self.ask_for_candidates()

    def play(self, policy: Any, until: int) -> None:
        """Let a policy play on, as one step."""
        self.move_on()
        self._let_play(policy, until)
        self.step(transitions.RESUME)

    def fork(self, run: Run | None = None) -> Self:
        """The same episode on a copy of its run, or on a run in the same visible state."""
        fork = object.__new__(type(self))
        vars(fork).update(self.__getstate__())
        fork.run = run or with_state(self.run, self.run.state.fork())
        fork.progress = self.progress.copy()
        return fork

    def move_on(self) -> None:
        """Call this before the state changes. A view that someone still has is read in full."""
        self._observation = None
        if self._view is not None:
            view, self._view = weakref.ref(self._view), None
            if (kept := view()) is not None:
                kept._freeze()

    def ask_for_candidates(self) -> None:
        """Replace the offers, and let time pass while none of the proposed moves is legal."""
        while self.propose is not None and not self.run.state.world["done"]:
            moves = proposed_moves(self.propose(self.view))
            self.move_on()
            if transitions.replace_candidates(self.run.state, moves, self.max_candidates):
                return
            self._call(transitions.SKIP, features=False)

    def _call(self, action: int, features: bool) -> None:
        rows, cluster, mask = _blank(self.max_candidates, features)
        state = self.run.state
        if transitions.step_episode(state, action, rows, cluster, mask, self.progress) & FULL_LOG:
            self.run.make_room()
        if features:
            self._observation = {"candidates": rows, "cluster": cluster, "action_mask": mask}

    def _let_play(self, policy: Any, until: int) -> None:
        """A policy's guards, its predictions and its way of placing jobs end with its turn."""
        state = self.run.state
        placement, *imposed = (state.world[key] for key in ("placement", "guards", "predicts"))
        policy.play(self.run, until)
        state.world["guards"], state.world["predicts"] = imposed
        if state.world["placement"] != placement:
            state.world["placement"] = placement
            state.pools["changes"] += 1
        self.run.make_room()


def observe(run: Run, action: int, max_candidates: int) -> tuple[Observation, list[float], int]:
    """Take an action. Returns a fresh observation, the totals so far, and the status bits."""
    (rows, cluster, mask), totals = _blank(max_candidates, True), np.empty(TIME + 1)
    status = transitions.step(run.state, action, rows, cluster, mask, totals)
    if status & FULL_LOG:
        run.make_room()
    return {"candidates": rows, "cluster": cluster, "action_mask": mask}, totals.tolist(), status


def _blank(max_candidates: int, features: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = np.zeros((max_candidates, CANDIDATE_COLUMNS), np.float32) if features else NO_ROWS
    return rows, np.empty(CLUSTER_COLUMNS, np.float32), np.zeros(1 + max_candidates, np.int8)

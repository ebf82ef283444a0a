"""One run, played a decision at a time from Python."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gpuyard.envs import transitions
from gpuyard.envs.spaces import Observation
from gpuyard.envs.view import View
from gpuyard.errors import InputError
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import AS_LISTED, VERBS, VICTIM_RULES

Proposer = Callable[[View], Iterable[Any]]
OPEN_RULES = VICTIM_RULES[:AS_LISTED]


class Episode:
    """After each `step`: the `observation`, the `status` bits, and the `growth` of the totals."""

    def __init__(self, run: Run, max_candidates: int, propose: Proposer | None = None) -> None:
        self.run, self.max_candidates, self.propose = run, max_candidates, propose
        self.view = View(run)
        self.totals = self.growth = [0.0] * (transitions.TIME + 1)
        self.step(transitions.BEGIN)
        # What is lost before the first decision counts in the first step.
        self.totals = self.growth = self.view._since = [0.0] * (transitions.TIME + 1)

    def step(self, action: int) -> None:
        before = self.totals
        self.observation, self.totals, self.status = observe(self.run, action, self.max_candidates)
        if self.propose is not None:
            self._ask(self.propose)
        self.view._since = self.growth = list(map(operator.sub, self.totals, before))

    def legal(self, action: int) -> int:
        """The action that `step` would take for this one: itself, or the fallback if masked."""
        mask = self.observation["action_mask"]
        return action if 0 <= action < len(mask) and mask[action] else int(mask.argmax())

    def _ask(self, propose: Proposer) -> None:
        """Replace the offers, and let time pass while none of the proposed moves is legal."""
        masked, offered = self.status & transitions.MASKED, 0
        while not (offered or self.status & transitions.DONE):
            moves = np.array([_code(move) for move in propose(self.view)], np.int64)
            offered = transitions.replace_candidates(
                self.run.state, moves.reshape(-1, 4), self.max_candidates
            )
            action = transitions.LOOK if offered else 0
            self.observation, self.totals, self.status = observe(
                self.run, action, self.max_candidates
            )
        self.status |= masked


def observe(run: Run, action: int, max_candidates: int) -> tuple[Observation, list[float], int]:
    """Take an action. Returns a fresh observation, the totals so far, and the status bits."""
    rows = np.zeros((max_candidates, CANDIDATE_COLUMNS), np.float32)
    cluster = np.empty(CLUSTER_COLUMNS, np.float32)
    mask = np.zeros(1 + max_candidates, np.int8)
    totals = np.empty(transitions.TIME + 1)
    status = transitions.step(run.state, action, rows, cluster, mask, totals)
    if status & transitions.FULL_LOG:
        run.make_room()
    return {"candidates": rows, "cluster": cluster, "action_mask": mask}, totals.tolist(), status


def _code(move: Any) -> tuple[int, int, int, int]:
    if move.verb not in VERBS[1:] or move.victims not in OPEN_RULES:
        raise InputError(f"candidates: {move}: verb is one of {VERBS[1:]}, victims {OPEN_RULES}")
    return VERBS.index(move.verb), move.job, move.pool, VICTIM_RULES.index(move.victims)

"""One run, played a decision at a time from Python."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gpuyard.envs import stepping
from gpuyard.envs.spaces import Observation
from gpuyard.envs.view import View
from gpuyard.errors import InputError
from gpuyard.sim.features import CLUSTER_ROW, ROW
from gpuyard.sim.records import AS_LISTED, VERBS, VICTIM_RULES
from gpuyard.sim.run import Run

Proposer = Callable[[View], Iterable[Any]]
OPEN_RULES = VICTIM_RULES[:AS_LISTED]


class Episode:
    """After each `step`: the `observation`, the `status` bits, and the `growth` of the totals."""

    def __init__(self, run: Run, places: int, propose: Proposer | None = None) -> None:
        self.run, self.places, self.propose = run, places, propose
        self.view = View(run)
        self.totals = self.growth = [0.0] * (stepping.TIME + 1)
        self.step(stepping.BEGIN)
        # What is lost before the first decision counts in the first step.
        self.totals = self.growth = self.view._since = [0.0] * (stepping.TIME + 1)

    def step(self, action: int) -> None:
        before = self.totals
        self.observation, self.totals, self.status = observe(self.run, action, self.places)
        if self.propose is not None:
            self._ask(self.propose)
        self.view._since = self.growth = list(map(operator.sub, self.totals, before))

    def legal(self, action: int) -> int:
        """The action that `step` would take for this one: itself, or the fallback if masked."""
        mask = self.observation["action_mask"]
        return action if 0 <= action < len(mask) and mask[action] else int(mask.argmax())

    def _ask(self, propose: Proposer) -> None:
        """Replace the offers, and let time pass while none of the proposed moves is legal."""
        masked, offered = self.status & stepping.MASKED, 0
        while not (offered or self.status & stepping.DONE):
            moves = np.array([_code(move) for move in propose(self.view)], np.int64)
            offered = stepping.replace_offers(self.run.state, moves.reshape(-1, 4), self.places)
            action = stepping.LOOK if offered else 0
            self.observation, self.totals, self.status = observe(self.run, action, self.places)
        self.status |= masked


def observe(run: Run, action: int, places: int) -> tuple[Observation, list[float], int]:
    """Take an action. Returns a fresh observation, the totals so far, and the status bits."""
    rows = np.zeros((places, ROW), np.float32)
    cluster = np.empty(CLUSTER_ROW, np.float32)
    mask = np.zeros(1 + places, np.int8)
    totals = np.empty(stepping.TIME + 1)
    status = stepping.step(run.state, action, rows, cluster, mask, totals)
    if status & stepping.FULL_LOG:
        run.make_room()
    return {"candidates": rows, "cluster": cluster, "action_mask": mask}, totals.tolist(), status


def _code(move: Any) -> tuple[int, int, int, int]:
    if move.verb not in VERBS[1:] or move.victims not in OPEN_RULES:
        raise InputError(f"candidates: {move}: verb is one of {VERBS[1:]}, victims {OPEN_RULES}")
    return VERBS.index(move.verb), move.job, move.pool, VICTIM_RULES.index(move.victims)

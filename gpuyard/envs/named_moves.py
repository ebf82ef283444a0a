"""A `Candidate` in the engine's numbers, and why it is illegal, if it is."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from gpuyard.envs.transitions import guards_allow
from gpuyard.errors import InputError
from gpuyard.sim.rules.moves import Move
from gpuyard.sim.rules.named import FAULTS, plan_named
from gpuyard.sim.tables.records import AS_LISTED, AS_NAMED, BY_RANK, HOLD, VERBS, VICTIM_RULES
from gpuyard.sim.tables.state import State

VERB_CODES = {verb: code for code, verb in enumerate(VERBS) if verb != "wait"}
VICTIM_CODES = {rule: code for code, rule in enumerate(VICTIM_RULES[:AS_LISTED])}
FIELDS = ("job", "pool", "verb", "victims")


class Candidate(NamedTuple):
    """A move, in the view's numbers. A policy may return one in place of an action, and then name
    its `hosts` and its `victims`. A `candidates=` function proposes them, and names neither."""

    job: int
    pool: int
    verb: str = "start"  # or "hold", or "take_over": replace the pool's hold, and start
    victims: str | Sequence[int] = "rank"  # or "lost_work", or a list of jobs
    hosts: Sequence[int] | None = None  # rows of `view.hosts`, or their numbers


class NamedMove(NamedTuple):
    """The rule of its `move` is AS_NAMED where it lists its `victims`."""

    move: Move
    hosts: np.ndarray
    victims: np.ndarray

    @classmethod
    def of(cls, given: Candidate) -> Self:
        is_listed = not isinstance(given.victims, str)
        try:
            (job,), (pool,) = _numbers([given.job], "job"), _numbers([given.pool], "pool")
            hosts = _numbers(() if given.hosts is None else given.hosts, "host")
            victims = _numbers(given.victims if is_listed else (), "job")
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{given!r:.200}: jobs, pools and hosts go by their numbers") from None
        verb, _, _, rule = _code(0, 0, given.verb, "rank" if is_listed else given.victims)
        return cls((verb, int(job), int(pool), AS_NAMED if is_listed else rule), hosts, victims)

    @property
    def as_made(self) -> Move:
        verb, job, pool, rule = self.move
        is_named = len(self.hosts) or (rule == AS_NAMED and verb != HOLD)
        return verb, job, pool, AS_NAMED if is_named else rule if rule != AS_NAMED else BY_RANK

    def plan(self, state: State) -> str | None:
        """Plan it for `make_move`, or say why that cannot be done."""
        verb, job, pool, _ = self.move
        if verb == HOLD and len(self.victims):
            return "a hold has no victims"
        fault, number = plan_named(state, self.move, self.hosts, self.victims)
        if not fault and state.world["guards"]:
            if not guards_allow(state, (verb, job, pool, BY_RANK)):
                return "a guard takes this move off the list"
            plan_named(state, self.move, self.hosts, self.victims)  # the guards made other plans
        return FAULTS[fault].format(number) or None


def proposed_moves(proposed: Iterable[Any]) -> np.ndarray:
    """A row of the engine's numbers for each of the moves that a `candidates=` function gave."""
    moves: list[Any]
    if isinstance(proposed, np.ndarray) and proposed.dtype.names:  # its rows are slow to read
        moves = list(zip(*(np.asarray(proposed)[key].tolist() for key in FIELDS), strict=True))
    else:
        listed = list(proposed)
        moves = [(move.job, move.pool, move.verb, move.victims) for move in listed]
        if any(
            isinstance(m, Candidate) and (m.hosts is not None or not isinstance(m.victims, str))
            for m in listed
        ):
            raise InputError("candidates: to name hosts or victims, return the move from a policy")
    return np.array([_code(*move) for move in moves], np.int64).reshape(-1, 4)


def _code(job: int, pool: int, verb: str, rule: Any) -> Move:
    try:
        return VERB_CODES[verb], job, pool, VICTIM_CODES[rule]
    except KeyError as error:
        raise InputError(
            f"candidates: {error} is unknown; a verb is one of {tuple(VERB_CODES)}, "
            f"and victims are by one of {tuple(VICTIM_CODES)}"
        ) from None


def _numbers(given: Iterable[Any], column: str) -> np.ndarray:
    """A row of one of the view's tables stands for its number."""
    rows = (each[column] if isinstance(each, np.void) else each for each in given)
    return np.array([*map(operator.index, rows)], np.int64)

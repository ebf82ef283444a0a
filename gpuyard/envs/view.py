"""What a real scheduler would see (rule 10), for a researcher's own parts."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpuyard.envs import tables
from gpuyard.envs.named_moves import Candidate, NamedMove
from gpuyard.errors import InputError
from gpuyard.sim.accounting.losses import LOSSES
from gpuyard.sim.run import Run

Fork = Callable[[int, int | None], Any]
TELL_OF_DURATIONS = ("jct", "slowdown")  # they charge a lost job the work that it truly had left
NO_GROWTH = (0.0,) * (len(LOSSES) + 1)


class _ReadOnce:
    """As `functools.cached_property`, whose lock costs as much as a small table in Python 3.11."""

    def __init__(self, read: Callable[[Run], np.recarray], doc: str) -> None:
        self._read, self.__doc__ = read, doc

    def __get__(self, view: "View | None", owner: type) -> Any:
        if view is None:
            return self
        table = view.__dict__[self._read.__name__] = self._read(view._run)
        return table


class View:
    """The cluster at one decision. It never changes, so it can be kept.

    Each table is a read-only NumPy record array. Times are seconds, and -1 or NaN is "none".
    `team`, `pool` and `host` are row numbers in `teams`, `pools` and `hosts`; `job` is a job's
    number in order of arrival. `now` is the time, and `can_wait` says whether action 0 is legal.
    `episode` differs from one episode, or fork, to the next. It is 0 on a real cluster.
    """

    candidates = _ReadOnce(tables.candidates, "The moves on offer. Row k is action k + 1.")
    jobs = _ReadOnce(tables.jobs, "The jobs that wait or run, oldest first.")
    blocked = _ReadOnce(tables.blocked, "The jobs that a dependency or a begin time holds back.")
    finished = _ReadOnce(tables.finished, "The jobs that have ended, in the order that they did.")
    hosts = _ReadOnce(tables.hosts, "Each host's state and free GPUs.")
    placements = _ReadOnce(tables.placements, "A row for each job on each of its hosts.")
    pools = _ReadOnce(tables.pools, "Each pool's free GPUs and hold.")
    teams = _ReadOnce(tables.teams, "Each team's share, rank and usage, in GPU-seconds.")

    def __init__(
        self, run: Run, fork: Fork | None = None, growth: Sequence[float] = NO_GROWTH
    ) -> None:
        """Tables are read when first used, so call `_freeze` on a kept view before a move."""
        self._run, self._state, self._growth = run, run.state, growth
        self._fork = None if fork is None else weakref.WeakMethod(fork)
        self._is_current = True
        self.episode = 0 if fork is None else run.state.number
        self.now = int(run.state.world["now"])
        self.can_wait = bool(run.state.world["can_wait"])

    @property
    def dt(self) -> int:
        """The seconds that passed during the last step."""
        return int(self._growth[-1])

    @property
    def losses(self) -> dict[str, float]:
        """How much each loss grew during the last step, in hours or GPU-hours."""
        grown = zip(LOSSES, self._growth, strict=False)
        return {loss: growth for loss, growth in grown if loss not in TELL_OF_DURATIONS}

    def fault(self, move: Candidate) -> str | None:
        """Why a move is illegal now, or None if it is legal."""
        self._require_current("check a move")
        return NamedMove.of(move).plan(self._state)

    def fork(self, seed: int, seconds: int | None = None) -> Any:
        """A `ClusterEnv` in this state, in which all that a policy may not know is drawn again.

        That is the jobs and faults to come, when hosts are repaired, and how long the jobs in the
        system truly take. The same view and seed give the same fork. It raises once the
        environment has moved on. With `seconds`, jobs and faults come for only that long, which
        makes a fork for a short look-ahead quicker.
        """
        self._require_current("be forked")
        if self._fork is None:
            raise InputError("only the view of a simulation can be forked, and not a snapshot's")
        if (fork := self._fork()) is None:
            raise InputError("this view cannot be forked: its environment is gone")
        return fork(seed, seconds)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the tables, and not the run, which knows the future."""
        state = {
            name: getattr(self, name) for name in (*TABLES, "episode", "now", "can_wait", "_growth")
        }
        return state | {"_is_current": False}

    def _require_current(self, to: str) -> None:
        if not self._is_current:
            raise InputError(f"this view cannot {to}: the environment has moved on since")

    def _freeze(self) -> None:
        self.__dict__.update(self.__getstate__())


TABLES = [name for name, value in vars(View).items() if isinstance(value, _ReadOnce)]

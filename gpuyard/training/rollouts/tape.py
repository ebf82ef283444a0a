"""Where forks record their decisions: buffers that last from one update to the next.

Only the moves that had a chance are kept, and a decision with one such move teaches nothing, so it
is not kept at all. Its consequences count towards the decision before it.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from gpuyard.envs.transitions import MAX_CANDIDATES
from gpuyard.scenarios.durations import HOUR
from gpuyard.sim.accounting.losses import read_losses
from gpuyard.sim.accounting.usage import refresh_ranks
from gpuyard.sim.jit.decorators import entry, inline, kernel
from gpuyard.sim.observation.features import CLUSTER_COLUMNS, describe
from gpuyard.sim.run import Run
from gpuyard.sim.tables.records import LARGE
from gpuyard.sim.tables.state import State
from gpuyard.training.rollouts.critic_features import CRITIC_COLUMNS, write_critic_features
from gpuyard.training.rollouts.heads import BACKLOG, BY_THE_JOB, HEADS
from gpuyard.training.rollouts.tables import PackedRows, Tables

STATE_COLUMNS = CLUSTER_COLUMNS + CRITIC_COLUMNS
NO_CHANCE = 6  # a move whose score is this far below the best
STEP = np.dtype(
    [
        ("state", np.float32, STATE_COLUMNS),  # the cluster's features, and then the critic's
        ("losses", np.float64, len(HEADS)),  # so far
        ("hours", np.float64),
        ("count", np.int64),  # of the candidates that were kept
        ("action", np.int64),  # among those
        ("number", np.int64),  # among the decisions that PyTorch scored
        ("logprob", np.float32),
        ("can_wait", np.bool_),
    ],
    align=True,
)


class Trajectory(NamedTuple):
    """One fork's decisions. `steps` has one more row, for the state in which it stopped."""

    steps: np.ndarray
    tables: Tables
    decisions: int  # that it made, kept or not
    hours: float  # that it played
    terminated: bool  # nothing follows the last state, so its value is 0


class Tape(NamedTuple):
    """A row of each array for each fork. `used` has how many of its steps and rows are in use.

    Only a candidate's `columns` are kept. Without `prunes`, a decision keeps all its candidates,
    for a network whose scores depend on each other.
    """

    steps: np.ndarray
    rows: np.ndarray
    used: np.ndarray
    columns: np.ndarray
    prunes: bool

    @classmethod
    def blank(cls, forks: int, columns: np.ndarray, prunes: bool) -> Self:
        rows = np.empty((forks, 2 * MAX_CANDIDATES, len(columns)), np.float32)
        return cls(
            np.empty((forks, 64), STEP), rows, np.zeros((forks, 2), np.int64), columns, prunes
        )

    def with_room(self) -> Self:
        """Itself, or a longer copy if any fork may not have room for another decision."""
        steps, rows = self.steps, self.rows
        if self.used[:, 0].max() + 2 > steps.shape[1]:
            steps = _doubled(steps, self.used[:, 0])
        if self.used[:, 1].max() + MAX_CANDIDATES > rows.shape[1]:
            rows = _doubled(rows, self.used[:, 1])
        return self._replace(steps=steps, rows=rows)

    def trajectory(self, fork: int, run: Run, began: np.void) -> Trajectory:
        """For a run that has stopped, whose `world` was at first `began`. It is good
        until the tape is used again."""
        _write_last_state(run.state, self, fork, np.empty(CLUSTER_COLUMNS, np.float32))
        steps = self.steps[fork, : self.used[fork, 0] + 1]
        rows = PackedRows(self.rows[fork, : self.used[fork, 1]], steps["count"][:-1])
        world = run.state.world
        decisions, seconds = (int(world[key] - began[key]) for key in ("decisions", "now"))
        terminated = bool(world["done"]) and run.scenario.spec.horizon is None
        return Trajectory(steps, {"candidate": rows}, decisions, seconds / HOUR, terminated)


def _doubled(array: np.ndarray, used: np.ndarray) -> np.ndarray:
    longer = np.empty((len(array), 2 * array.shape[1], *array.shape[2:]), array.dtype)
    for fork, count in enumerate(used):
        longer[fork, :count] = array[fork, :count]
    return longer


@inline
def is_full(tape: Tape, fork: int) -> bool:
    steps, rows = tape.used[fork, 0], tape.used[fork, 1]
    return steps + 2 > tape.steps.shape[1] or rows + MAX_CANDIDATES > tape.rows.shape[1]


@kernel
def record(
    s: State,
    tape: Tape,
    fork: int,
    rows: np.ndarray,
    cluster: np.ndarray,
    scores: np.ndarray,
    action: int,
) -> bool:
    """Call this before the action is taken. Returns whether the decision was kept."""
    top = scores[action]
    for at in range(1 + len(rows)):
        top = max(top, scores[at])
    least, rivals = top - NO_CHANCE, 0
    for at in range(1 + len(rows)):
        rivals += at != action and scores[at] > least
    if rivals == 0:
        return False
    least = least if tape.prunes else -np.inf
    step, first = tape.steps[fork, tape.used[fork, 0]], tape.used[fork, 1]
    step.can_wait, step.count, step.action = scores[0] > least or action == 0, 0, 0
    total = math.exp(scores[0] - top) if step.can_wait else 0.0
    for at in range(len(rows)):
        if scores[1 + at] > least or action == 1 + at:
            source, target = rows[at], tape.rows[fork, first + step.count]
            for column in range(len(tape.columns)):
                target[column] = source[tape.columns[column]]
            step.count += 1
            step.action = step.count if action == 1 + at else step.action
            total += math.exp(scores[1 + at] - top)
    step.logprob = scores[action] - top - math.log(total)
    _write_state(s, step, cluster)
    tape.used[fork, 0] += 1
    tape.used[fork, 1] += step.count
    return True


@kernel
def _write_state(s: State, step: np.void, cluster: np.ndarray) -> None:
    for column in range(CLUSTER_COLUMNS):
        step["state"][column] = cluster[column]
    write_critic_features(s, step["state"][CLUSTER_COLUMNS:])
    read_losses(s, step["losses"])
    step["losses"][BY_THE_JOB] = s.world.large_jobs_queued_time / HOUR
    step["losses"][BACKLOG] = s.world.queued_gpus[LARGE] / s.world.unit
    step["hours"] = s.world.now / HOUR


@entry
def _write_last_state(s: State, tape: Tape, fork: int, cluster: np.ndarray) -> None:
    refresh_ranks(s)
    describe(s, tape.rows[fork], cluster)  # it has no candidates
    _write_state(s, tape.steps[fork, tape.used[fork, 0]], cluster)

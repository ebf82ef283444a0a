"""Continuing environments that a sampling policy plays in compiled code, a stretch at a time."""

import functools
import uuid
from typing import Any, NamedTuple

import numpy as np

from gpuyard.envs.transitions import MAX_CANDIDATES, TIME, act, reach_decision
from gpuyard.policies.sampling import sample_action
from gpuyard.policies.scorer import Scratch, Weights, score
from gpuyard.scenarios.durations import DAY
from gpuyard.scenarios.seeds import TRAINING_SEEDS
from gpuyard.sim.accounting.totals import read_losses
from gpuyard.sim.jit.decorators import entry, kernel
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS, CLUSTER_COLUMNS, describe
from gpuyard.sim.run import Run
from gpuyard.sim.tables.event_log import log_is_full
from gpuyard.sim.tables.state import State
from gpuyard.training.curriculum import Lesson, draw_lesson
from gpuyard.training.rollouts.critic_features import OUTLOOK, write_outlook

# After the losses and the time, totals have the seconds queued by large jobs, each counting once.
HOST_JOB_WAIT, GANG_WAIT, TOTALS = range(TIME + 1, TIME + 4)
ROWS_PER_STEP = 48  # room for candidates; a stretch with more ends early


class Stretch(NamedTuple):
    """Consecutive decisions of one environment. `cluster`, `outlook` and `totals` have one more
    row, for the state that the last action led to."""

    rows: np.ndarray
    counts: np.ndarray
    can_wait: np.ndarray
    actions: np.ndarray
    log_probabilities: np.ndarray
    cluster: np.ndarray
    outlook: np.ndarray
    totals: np.ndarray

    @classmethod
    def room_for(cls, steps: int) -> "Stretch":
        return cls(
            np.empty((steps * ROWS_PER_STEP + 2 * MAX_CANDIDATES, CANDIDATE_COLUMNS), np.float32),
            np.zeros(steps, np.int64),
            np.zeros(steps, bool),
            np.zeros(steps, np.int64),
            np.zeros(steps, np.float32),
            np.zeros((steps + 1, CLUSTER_COLUMNS), np.float32),
            np.zeros((steps + 1, OUTLOOK), np.float32),
            np.zeros((steps + 1, TOTALS)),
        )

    def cut(self, steps: int) -> "Stretch":
        rows = self.rows[: self.counts[:steps].sum()]
        each, each_and_last = self[1:5], self[5:]
        return Stretch(rows, *(a[:steps] for a in each), *(a[: steps + 1] for a in each_and_last))


class Rollout(NamedTuple):
    stretch: Stretch
    lesson: int
    terminated: bool  # nothing follows the last state, so its value is 0


class Lanes:
    """Environments that carry on from one update to the next, each in its own lane.

    Sent to another process, it becomes that process's own set of lanes. So a Ray task needs no
    state from the driver, and a worker that dies takes only its episodes with it.
    """

    def __init__(self, lessons: list[Lesson], name: str | None = None) -> None:
        self.lessons, self.name = lessons, name or uuid.uuid4().hex
        self.runs: dict[int, tuple[int, Run]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _lanes_here, (self.lessons, self.name)

    def run_in(self, lane: int, rng: np.random.Generator) -> tuple[int, Run]:
        """A lane's lesson and run. First episodes are cut short, to spread the lanes over time."""
        if lane not in self.runs or self.runs[lane][1].state.world["done"]:
            number = draw_lesson(self.lessons, rng)
            horizon = None if lane in self.runs else int(rng.uniform(2, 35) * DAY)
            scenario = self.lessons[number].shortened(0, horizon)
            self.runs[lane] = number, Run.start(scenario, int(rng.integers(TRAINING_SEEDS)))
        return self.runs[lane]

    def collect(self, lane: int, weights: Weights, steps: int, seed: int) -> Rollout:
        rng = np.random.default_rng(seed)
        number, run = self.run_in(lane, rng)
        run.state.grow_log()
        stretch, scratch = Stretch.room_for(steps), Scratch.make(weights, MAX_CANDIDATES)
        taken = _collect(run.state, weights, scratch, rng.random(steps), stretch)
        return Rollout(stretch.cut(taken), number, has_terminated(run))


def has_terminated(run: Run) -> bool:
    return bool(run.state.world["done"]) and run.scenario.spec.horizon is None


@functools.lru_cache(maxsize=2)
def _runs_here(name: str) -> dict[int, tuple[int, Run]]:
    return {}


def _lanes_here(lessons: list[Lesson], name: str) -> Lanes:
    lanes = Lanes(lessons, name)
    lanes.runs = _runs_here(name)
    return lanes


@kernel
def record_state(
    s: State, rows: np.ndarray, cluster: np.ndarray, outlook: np.ndarray, totals: np.ndarray
) -> None:
    describe(s, rows, cluster)
    write_outlook(s, outlook)
    read_losses(s, totals)
    totals[TIME] = s.world.now
    totals[HOST_JOB_WAIT] = s.world.large_queued_time[0]
    totals[GANG_WAIT] = s.world.large_queued_time[1]


@entry
def _collect(
    s: State, weights: Weights, scratch: Scratch, chances: np.ndarray, out: Stretch
) -> int:
    world, step, used = s.world, 0, 0
    reach_decision(s, MAX_CANDIDATES)
    record_state(s, out.rows[used:], out.cluster[step], out.outlook[step], out.totals[step])
    while step < len(chances) and used + 2 * MAX_CANDIDATES <= len(out.rows):
        if world.done or log_is_full(s):
            break
        count = world.candidate_count
        score(weights, out.rows[used : used + count], out.cluster[step], world.can_wait, scratch)
        action, out.log_probabilities[step] = sample_action(scratch.scores, count, chances[step])
        out.counts[step], out.can_wait[step], out.actions[step] = count, world.can_wait, action
        act(s, action, MAX_CANDIDATES)
        step, used = step + 1, used + count
        record_state(s, out.rows[used:], out.cluster[step], out.outlook[step], out.totals[step])
    return step

"""Episodes that carry on from one update to the next, each played as a group of exact forks.

Most of the variance in a return comes from the arrivals, which no action changes. The forks of a
group meet the same arrivals, and stop at the same simulated time, so what differs between them is
what their actions did.
"""

import functools
import itertools
import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gpuyard.baselines import play_baseline
from gpuyard.envs.guards import impose
from gpuyard.envs.runs import with_state
from gpuyard.policies.scorer import Weights
from gpuyard.scenarios.durations import HOUR
from gpuyard.scenarios.seeds import TRAINING_SEEDS
from gpuyard.sim.build.short_fork import fork_until_pause
from gpuyard.sim.run import Run
from gpuyard.sim.tables.state import State
from gpuyard.training.curriculum import Curriculum
from gpuyard.training.rollouts.engine import play_in_engine
from gpuyard.training.rollouts.tape import Tape, Trajectory
from gpuyard.training.validation import DECISIONS_PER_JOB

Slot = tuple[int, int]  # a scenario's number, and one of its episodes
MOST_IDLE = 64  # episodes that are kept while they wait for their turn
EPISODES_IN_TURN = 16  # at least, so that one update's weather is not the next one's
ROWS_PER_DECISION = 16  # a rollout with more is made shorter, to bound its memory


class ForkGroup(NamedTuple):
    """What the forks of one episode did in one update."""

    scenario: int  # its number in the curriculum
    trajectories: list[Trajectory]


class Turn(NamedTuple):
    """A slot's part in one update."""

    slot: Slot
    forks: int
    seed: int


@dataclass
class _Here:
    """What a pool keeps in one process. `hours` has how long each scenario's `rollout` takes."""

    episodes: dict[Slot, Run] = field(default_factory=dict)
    hours: dict[int, float] = field(default_factory=dict)
    tapes: list[Tape] = field(default_factory=list)
    copies: list[State] = field(default_factory=list)  # the forks that are being played
    spares: list[State] = field(default_factory=list)  # earlier ones, whose memory is used again

    def spare(self) -> State | None:
        try:
            return self.spares.pop()
        except IndexError:  # another thread may have taken the last
            return None


class EnvPool:
    """An episode in each slot. A group plays for the time in which a fork should make `rollout`
    decisions, or for `longest_hours` if that is less.

    Sent to another process, it becomes that process's own pool. So a Ray task needs no state from
    the driver, and a worker that dies takes only its episodes with it.
    """

    def __init__(self, curriculum: Curriculum, rollout: int = 0, longest_hours: float = 0) -> None:
        self.curriculum, self.rollout, self.longest_hours = curriculum, rollout, longest_hours
        self.name, self.here = uuid.uuid4().hex, _Here()

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "here"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, here=_kept_here(state["name"]))

    def draw(self, count: int, rng: np.random.Generator, small: bool = False) -> list[Slot]:
        """The slots to play in one update, on the `small` scenarios or the full ones.

        They are drawn again for every update, so a scenario's share of the training does not
        depend on how long its episodes are.
        """
        edges = self.curriculum.probabilities(small).cumsum()[:-1]
        numbers = edges.searchsorted((rng.random() + np.arange(count)) / count).tolist()
        first = int(rng.integers(max(1, EPISODES_IN_TURN // count))) * count
        slots = [(number, first + numbers[:at].count(number)) for at, number in enumerate(numbers)]
        idle = [slot for slot in self.here.episodes if slot not in slots]
        for slot in idle[:-MOST_IDLE]:
            del self.here.episodes[slot]
        return slots

    def episode(self, slot: Slot, rng: np.random.Generator) -> Run:
        """Fair share plays the first in each slot up to a random time, so that the slots are
        spread over the hours and the weeks of an episode."""
        last = self.here.episodes.get(slot)
        if last is not None and not last.state.world["done"]:
            return last
        scenario = self.curriculum.scenarios[slot[0]].without_warmup()
        run = Run.start(scenario, int(rng.integers(TRAINING_SEEDS)), recorded=False)
        impose(run.state, self.curriculum.guards, self.curriculum.predicts)
        if last is None:
            play_baseline(run, "fair-share", int(rng.random() * run.state.jobs["submit"][-1]))
        self.here.episodes[slot] = run
        return run

    def forks(self, slot: Slot, count: int, seed: int) -> list[Run]:
        """The slot's run, which a later update goes on from, and then its copies."""
        run, scenario = (
            self.episode(slot, np.random.default_rng(seed)),
            self.curriculum.scenarios[slot[0]],
        )
        hours = self.here.hours.get(slot[0], self.rollout / DECISIONS_PER_JOB / scenario.arrivals)
        hours = min(hours, self.longest_hours * scenario.time_scale)
        run.state.world["pause"] = run.state.world["now"] + max(1, int(hours * HOUR))
        copies = [fork_until_pause(run.state, self.here.spare()) for _ in range(count - 1)]
        self.here.copies += copies
        return [run, *(with_state(run, copy) for copy in copies)]

    def groups(self, turns: Sequence[Turn], played: Sequence[Trajectory]) -> list[ForkGroup]:
        """`played` has the turns' forks in order. Their pace sets the length of the next ones."""
        self.here.spares += self.here.copies
        self.here.copies.clear()
        rest = iter(played)
        groups = [ForkGroup(turn.slot[0], [*itertools.islice(rest, turn.forks)]) for turn in turns]
        for number in {group.scenario for group in groups}:
            own = [
                each for group in groups if group.scenario == number for each in group.trajectories
            ]
            rows = sum(len(each.tables["candidate"].rows) for each in own)
            decisions = max(1, sum(each.decisions for each in own), rows / ROWS_PER_DECISION)
            hours = max(1 / HOUR, sum(each.hours for each in own)) * self.rollout / decisions
            self.here.hours[number] = math.sqrt(hours * self.here.hours.get(number, hours))
        return groups

    def play_in_engine(
        self,
        turns: Sequence[Turn],
        weights: Weights,
        columns: np.ndarray,
        map: Callable[..., Any] = itertools.starmap,
    ) -> list[ForkGroup]:
        runs = [run for group in map(self.forks, turns) for run in group]
        seeds = [turn.seed + 1 + fork for turn in turns for fork in range(turn.forks)]
        tapes = self.here.tapes
        tapes += [Tape.blank(1, columns, True) for _ in runs[len(tapes) :]]
        tasks = zip(runs, itertools.repeat(weights), tapes, seeds, strict=False)
        played, tapes[: len(runs)] = zip(*map(play_in_engine, tasks), strict=True)
        return self.groups(turns, played)


@functools.lru_cache(maxsize=2)
def _kept_here(name: str) -> _Here:
    return _Here()

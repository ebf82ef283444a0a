"""Episodes that carry on from one update to the next, each played as a group of exact forks.

Most of the variance in a return comes from the arrivals, which no action changes. The forks of a
group meet the same arrivals, so what differs between them is what their actions did.
"""

import functools
import uuid
from typing import Any, NamedTuple

import numpy as np

from gpuyard.baselines import play_baseline
from gpuyard.envs.runs import with_state
from gpuyard.metrics import measure
from gpuyard.metrics.cost import gate_excess
from gpuyard.policies.scorer import Weights
from gpuyard.scenarios.durations import DAY
from gpuyard.scenarios.seeds import TRAINING_SEEDS
from gpuyard.sim.run import Run
from gpuyard.training.curriculum import Curriculum
from gpuyard.training.rollouts.trajectory import Trajectory, play_in_engine


class Group(NamedTuple):
    """What the forks of one episode did in one update."""

    trajectories: list[Trajectory]
    scenario: int  # its number in the curriculum
    gate_excess: dict[str, float]  # if the episode ended: how it did on each gate


Slot = tuple[int, int]  # a scenario's number, and one of its episodes
MOST_IDLE = 64  # episodes that are kept while they wait for their turn


class EnvPool:
    """An episode in each slot.

    Sent to another process, it becomes that process's own pool. So a Ray task needs no state from
    the driver, and a worker that dies takes only its episodes with it.
    """

    def __init__(self, curriculum: Curriculum, name: str | None = None) -> None:
        self.curriculum, self.name = curriculum, name or uuid.uuid4().hex
        self.episodes: dict[Slot, Run] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _pool_here, (self.curriculum, self.name)

    def draw(self, count: int, rng: np.random.Generator, small: bool = False) -> list[Slot]:
        """The slots to play in one update, on the `small` scenarios or the full ones.

        They are drawn again for every update, so a scenario's share of the practice does not
        depend on how long its episodes are.
        """
        odds = self.curriculum.odds(small)
        numbers = (
            odds.cumsum()[:-1].searchsorted((rng.random() + np.arange(count)) / count).tolist()
        )
        slots = [(number, numbers[:at].count(number)) for at, number in enumerate(numbers)]
        idle = [slot for slot in self.episodes if slot not in slots]
        for slot in idle[:-MOST_IDLE]:
            del self.episodes[slot]
        return slots

    def episode(self, slot: Slot, rng: np.random.Generator) -> Run:
        """The first in each slot is cut short at random, so that the slots are spread over the
        weeks of an episode."""
        first = slot not in self.episodes
        if first or self.episodes[slot].state.world["done"]:
            horizon = int(rng.uniform(2, 35) * DAY) if first else None
            scenario = self.curriculum.scenarios[slot[0]].without_warmup(horizon)
            seed = int(rng.integers(TRAINING_SEEDS))
            self.episodes[slot] = Run.start(scenario, seed, recorded=False)
        return self.episodes[slot]

    def forks(self, slot: Slot, count: int, rng: np.random.Generator) -> list[Run]:
        """The slot's run, which a later update goes on from, and then its copies."""
        run = self.episode(slot, rng)
        return [run, *(with_state(run, run.state.fork()) for _ in range(count - 1))]

    def group(self, slot: Slot, trajectories: list[Trajectory]) -> Group:
        number, run = slot[0], self.episodes[slot]
        if not run.state.world["done"]:
            return Group(trajectories, number, {})
        reference = Run.start(run.scenario, run.seed, recorded=False)
        play_baseline(reference, "fair-share")
        excess = gate_excess(measure(run), measure(reference), run.scenario.spec.rules.tick)
        return Group(trajectories, number, excess)

    def play_in_engine(
        self, slot: Slot, weights: Weights, forks: int, steps: int, seed: int
    ) -> Group:
        rng = np.random.default_rng(seed)
        runs = self.forks(slot, forks, rng)
        return self.group(slot, [play_in_engine(run, weights, steps, rng) for run in runs])


@functools.lru_cache(maxsize=2)
def _episodes_here(name: str) -> dict[Slot, Run]:
    return {}


def _pool_here(curriculum: Curriculum, name: str) -> EnvPool:
    pool = EnvPool(curriculum, name)
    pool.episodes = _episodes_here(name)
    return pool

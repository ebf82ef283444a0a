"""Playing many runs of one policy, in whichever way is quickest for that policy."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from gpuyard.eval.workers import Workers
from gpuyard.policies import Policy
from gpuyard.scenarios import Scenario
from gpuyard.sim.run import Run

LARGEST_BATCH = 32  # every run of a batch is in memory at once

T = TypeVar("T")


class Task(NamedTuple, Generic[T]):
    """One run to play. `read` takes from the finished run what is to be kept."""

    scenario: Scenario
    seed: int
    read: Callable[[Run], T]
    counts_causes: bool = False

    def start(self) -> Run:
        run = Run.start(self.scenario, self.seed)
        run.state.world["counts_causes"] = self.counts_causes
        return run


def play_tasks(policy: Policy, tasks: Sequence[Task[T]], workers: Workers) -> Iterator[T]:
    """What is kept of each run, in order. A batch policy steps a scenario's seeds together."""
    if not policy.takes_batch:
        yield from workers.map_policy(policy, _play, [(policy, task) for task in tasks])
        return
    for _, alike in itertools.groupby(tasks, lambda task: task.scenario.name):
        while batch := list(itertools.islice(alike, LARGEST_BATCH)):
            runs = [task.start() for task in batch]
            policy.play_together(runs)
            yield from (task.read(run) for task, run in zip(batch, runs, strict=True))


def _play(policy: Policy, task: Task[T]) -> T:
    run = task.start()
    policy.play(run)
    return task.read(run)

"""One update's rollouts, shared out among the workers."""

import math

import numpy as np

from gpuyard.agents.actor import Actor
from gpuyard.sim.observation.features import CANDIDATE_COLUMNS
from gpuyard.training.learner import LearnerContext
from gpuyard.training.options import PPOOptions
from gpuyard.training.rollouts.device import play_on_device
from gpuyard.training.rollouts.env_pool import EnvPool, ForkGroup, Turn
from gpuyard.training.rollouts.tape import Tape

# The runs that one thread steps together. With fewer, Python's own time would be most of a step.
LANE_ON_CPU, LANE_ON_GPU = 192, 384


class Collector:
    def __init__(self, context: LearnerContext[PPOOptions]) -> None:
        self.context, options = context, context.options
        self.envs = EnvPool(context.curriculum, options.rollout, options.discount_hours)
        self._tapes: list[Tape] = []

    def collect(self, actor: Actor, rng: np.random.Generator, small: bool) -> list[ForkGroup]:
        """All of `envs` play, in groups that are as near to `forks` as can be."""
        context, options = self.context, self.context.options
        slots = self.envs.draw(max(1, round(options.envs / options.forks)), rng, small)
        turns = [
            Turn(slot, len(range(at, options.envs, len(slots))), int(rng.integers(2**62)))
            for at, slot in enumerate(slots)
        ]
        columns = actor.columns.get("candidate", np.arange(CANDIDATE_COLUMNS))
        if not options.in_engine:
            return self._on_device(actor, turns, columns)
        if context.workers is context.threads:
            return self.envs.play_in_engine(turns, actor.weights(), columns, context.threads.map)
        tasks = [([turn], actor.weights(), columns) for turn in turns]
        return [group for (group,) in context.workers.map(self.envs.play_in_engine, tasks)]

    def _on_device(self, actor: Actor, turns: list[Turn], columns: np.ndarray) -> list[ForkGroup]:
        threads, on_cpu = self.context.threads, self.context.device.type == "cpu"
        runs = [run for group in threads.map(self.envs.forks, turns) for run in group]
        count = math.ceil(len(runs) / (LANE_ON_CPU if on_cpu else LANE_ON_GPU))
        lanes = [runs[len(runs) * k // count : len(runs) * (k + 1) // count] for k in range(count)]
        self._tapes = self._tapes or [
            Tape.blank(len(own), columns, actor.is_compiled) for own in lanes
        ]
        tasks = [
            (lane, actor, tape, turns[0].seed + 1 + at)
            for at, (lane, tape) in enumerate(zip(lanes, self._tapes, strict=True))
        ]
        played, self._tapes[:] = zip(*threads.map(play_on_device, tasks), strict=True)
        return self.envs.groups(turns, [each for lane in played for each in lane])

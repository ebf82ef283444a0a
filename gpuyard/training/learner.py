"""What the training loop gives a learner, and what it asks of one."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gpuyard.eval.workers import Workers
from gpuyard.policies.scorer import Weights
from gpuyard.training.curriculum import Lesson
from gpuyard.training.options import Options

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Setting:
    options: Options
    lessons: list[Lesson]
    workers: Workers
    device: str
    init: Weights | None

    def rng(self, update: int) -> np.random.Generator:
        """Randomness comes from the seed and the update's number, so no checkpoint stores any."""
        return np.random.default_rng([self.options.seed, 3, update])


class Learner(Protocol):
    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        """Learn once. Returns the decisions that were played, and figures for TensorBoard."""

    def weights(self) -> Weights:
        """The policy as it would be deployed now."""

    def state(self) -> Arrays:
        """All that `restore` needs to carry on."""

    def restore(self, state: Arrays) -> None: ...

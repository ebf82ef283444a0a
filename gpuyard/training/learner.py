"""What the training loop gives a learner, and what it asks of one."""

import dataclasses
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

import numpy as np

from gpuyard.eval.workers import Workers
from gpuyard.policies.network import FEATURES, Features
from gpuyard.policies.policy import Learned, Policy
from gpuyard.training.curriculum import Curriculum
from gpuyard.training.options import Options

if TYPE_CHECKING:
    import torch

Arrays = dict[str, np.ndarray]
OwnOptions = TypeVar("OwnOptions", bound=Options, covariant=True)
AnyPolicy = TypeVar("AnyPolicy", bound=Policy)


@dataclass(frozen=True)
class LearnerContext(Generic[OwnOptions]):
    """`workers` may be on other machines, and `threads` are here. `init` is the policy to start
    from, and `teacher` the one to imitate. The `network` is named as it can be found from here, and
    reads `features`. A run that resumes keeps its `stored_width`, even if `init` is no longer the
    policy that it was."""

    options: OwnOptions
    curriculum: Curriculum
    workers: Workers
    threads: Workers
    device: "torch.device"
    init: Learned | None = None
    teacher: Policy | None = None
    network: str = "mlp"
    features: Features = field(default_factory=FEATURES.copy)
    stored_width: int = 0

    def rng(self, update: int) -> np.random.Generator:
        """Randomness comes from the seed and the update's number, so no checkpoint stores any."""
        return np.random.default_rng([self.options.seed, 3, update])

    def guarded(self, policy: AnyPolicy) -> AnyPolicy:
        """With the run's guards and predictions."""
        options = self.options
        return dataclasses.replace(policy, guards=options.guards, predicts=options.predicts)


class Learner(Protocol):
    def update(self, number: int, progress: float) -> tuple[int, dict[str, float]]:
        """Learn once. Returns the decisions that were played, and metrics for TensorBoard."""

    def policy(self) -> Learned:
        """The policy as it would be deployed now."""

    def state(self) -> Arrays:
        """All that `restore` needs to carry on."""

    def restore(self, state: Arrays) -> None: ...

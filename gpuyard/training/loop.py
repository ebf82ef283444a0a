"""The loop around every learner: budget, validation, the best policy, checkpoints and logs."""

import dataclasses
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from gpuyard.metrics import Standing
from gpuyard.policies.policy import Learned
from gpuyard.sim.accounting.losses import LOSSES
from gpuyard.sim.jit.notice import timing_compiler
from gpuyard.training.checkpoints import Counters, RunFolder
from gpuyard.training.learner import Learner
from gpuyard.training.options import Options
from gpuyard.training.provenance import Provenance, standing_in, standing_keys
from gpuyard.training.validation import Validator, mean_parts

if TYPE_CHECKING:
    from gpuyard.training.tensorboard import TensorBoardLog

# Decisions trained for each one validated, and the most validations that a run needs.
TRAINING_PER_VALIDATION, MOST_VALIDATIONS, FEWEST_VALIDATIONS = 8, 200, 4
# A checkpoint that takes longer than this to write waits for ten times as much training.
SLOW_CHECKPOINT_S, TRAINING_PER_CHECKPOINT = 0.05, 10


class Status(NamedTuple):
    """What `progress` is told after every update. `cost` is on the validation seeds."""

    fraction: float
    steps: int
    seconds: float
    cost: float
    best_cost: float


@dataclasses.dataclass
class Loop:
    """`start` is the policy that the run was given, if it may be kept as it is."""

    options: Options
    learner: Learner
    start: Learned | None
    validator: Validator
    folder: RunFolder
    log: "TensorBoardLog"
    counters: Counters
    provenance: Provenance

    def run(self, progress: Callable[[Status], None]) -> None:
        counters, self._next_checkpoint = self.counters, 0.0
        self._cpu = time.process_time() - counters.cpu_seconds
        self.best = self._best_so_far() if counters.curve else None
        if self.best is None:
            self._validate(self.start or self.learner.policy())
        while not counters.is_finished(self.options):
            self._update()
            if self._validation_is_due():
                self._validate(self.learner.policy())
            if counters.seconds >= self._next_checkpoint or counters.is_finished(self.options):
                self._save_checkpoint()
            assert self.best is not None
            costs = counters.curve[-1]["cost"], self.best.cost
            progress(Status(min(self._fraction(), 1), counters.steps, counters.seconds, *costs))
        if counters.validated_at < counters.steps:  # it was resumed with a budget already spent
            self._validate(self.learner.policy())
            self._save_checkpoint()

    def _update(self) -> None:
        """Only this is charged to `minutes`, less any compiling."""
        counters, compiling, began = self.counters, list[float](), time.perf_counter()
        with timing_compiler(compiling.append):
            steps, metrics = self.learner.update(counters.updates, min(self._fraction(), 1))
        seconds = max(time.perf_counter() - began - sum(compiling), 1e-6)
        counters.updates, counters.steps = counters.updates + 1, counters.steps + steps
        counters.seconds += seconds
        counters.cpu_seconds = time.process_time() - self._cpu
        self.log.update(counters.steps, metrics | {"steps_per_s": steps / seconds})

    def _save_checkpoint(self) -> None:
        began = time.perf_counter()
        self.folder.save_checkpoint(self.options, self.counters, self.learner.state())
        seconds = time.perf_counter() - began
        pause = TRAINING_PER_CHECKPOINT * seconds if seconds > SLOW_CHECKPOINT_S else 0
        self._next_checkpoint = self.counters.seconds + pause
        self.log.update(self.counters.steps, {"checkpoint_s": seconds})

    def _fraction(self) -> float:
        return self.options.progress(self.counters.steps, self.counters.seconds)

    def _validation_is_due(self) -> bool:
        counters, fraction = self.counters, self._fraction()
        if fraction >= 1 or (counters.updates == 1 and self.options.starts_by_imitating):
            return True
        since = fraction - counters.curve[-1]["fraction"]
        trained = counters.steps - counters.validated_at
        earned = trained >= TRAINING_PER_VALIDATION * self.validator.steps
        # In PyTorch, a few runs take nearly as long to play as many, so each must be earned.
        overdue = self.options.network == "mlp" and since >= 1 / FEWEST_VALIDATIONS
        # A resume with a larger budget takes the fraction back.
        return overdue or (earned and not 0 <= since < 1 / MOST_VALIDATIONS)

    def _best_so_far(self) -> Standing | None:
        if (kept := self.folder.best()) is None:
            return None
        if (standing := standing_in(kept.training)) is None:
            standing = Standing.over([each.standing for each in self.validator.judge(kept)])
            training = kept.training | standing_keys(standing)
            self.folder.save_best(dataclasses.replace(kept, training=training))
        return standing

    def _validate(self, policy: Learned) -> None:
        counters, began = self.counters, time.perf_counter()
        results = self.validator.judge(policy)
        self.log.validation(counters.steps, self.validator, results)
        self.log.update(counters.steps, {"validation_s": time.perf_counter() - began})
        standing = Standing.over([result.standing for result in results])
        row = {"steps": counters.steps, "seconds": round(counters.seconds, 1)}
        row |= {"fraction": self._fraction(), "cost": standing.cost, "gate_miss": standing.miss}
        parts = dict(zip(LOSSES, mean_parts(results), strict=True))
        counters.curve.append(row | {loss: parts[loss] for loss in self.options.goal.counted})
        counters.validated_at = counters.steps
        self.folder.save_curve(counters)
        training = self.provenance.of(counters, standing)
        self.folder.save_last(stored := dataclasses.replace(policy.storable(), training=training))
        if self.best is None or standing < self.best:
            self.best = standing
            self.folder.save_best(stored)

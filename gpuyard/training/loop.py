"""The loop around every learner: budget, validation, the best policy, checkpoints and logs."""

import contextlib
import dataclasses
import importlib
import os
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpuyard.errors import InputError, needs_extra
from gpuyard.eval.comparison import as_list, inputs_of
from gpuyard.eval.workers import open_workers
from gpuyard.files import prepare
from gpuyard.policies import load_policy
from gpuyard.policies.network import Features, Network
from gpuyard.policies.policy import Learned, is_learned
from gpuyard.scenarios import Scenario, ScenarioLike, load_scenario
from gpuyard.sim.tables.records import LOSSES
from gpuyard.training.checkpoints import FILES, Counters, RunFolder
from gpuyard.training.curriculum import build_curriculum
from gpuyard.training.learner import Arrays, Learner, LearnerContext
from gpuyard.training.options import Options, gather_options
from gpuyard.training.provenance import Provenance
from gpuyard.training.validation import Validator, mean_parts

if TYPE_CHECKING:
    from gpuyard.training.tensorboard import TensorBoardLog

LEARNERS = {
    "ppo": "ppo:PPO",
    "imitate": "imitate:Imitation",
    "es": "es:Evolution",
    "ars": "ars:RandomSearch",
    "maskable-ppo": "maskable_ppo:MaskablePPOLearner",
}
# Decisions trained for each one validated, and the most validations that a run needs.
TRAINING_PER_VALIDATION, MOST_VALIDATIONS, FEWEST_VALIDATIONS = 8, 200, 4


class Status(NamedTuple):
    """What `progress` is told after every update. `cost` is on the validation seeds."""

    fraction: float
    steps: int
    seconds: float
    cost: float
    best_cost: float


def train(
    scenarios: ScenarioLike | Sequence[ScenarioLike] = (),
    *,
    out: str | os.PathLike[str],
    config: str | os.PathLike[str] | None = None,
    resume: bool = False,
    device: str = "auto",
    threads: int | None = None,
    ray: str | None = None,
    progress: Callable[[Status], None] | None = None,
    **options: Any,
) -> Path:
    """Train a policy, and return the path of the best one on the validation seeds.

    `options` are those in docs/training.md, and override the ones in the YAML file `config`.
    With `resume`, the run in `out` carries on; only its `steps` and `minutes` may change.
    """
    with needs_extra("train"):
        from gpuyard.agents.actor import Actor
        from gpuyard.agents.devices import pick_device, use_threads
        from gpuyard.training.tensorboard import TensorBoardLog
    folder = RunFolder(Path(out))
    given: list[ScenarioLike] = as_list(scenarios)
    loaded = [load_scenario(scenario) for scenario in given]
    if loaded:
        options["scenarios"] = [scenario.name for scenario in loaded]
    saved, counters, state = folder.open(resume)
    chosen = gather_options(options, Path(config) if config else None, saved)
    given = [*loaded] or [counters.find(name) for name in chosen.scenarios]
    loaded = [
        dataclasses.replace(load_scenario(each, chosen.changes), name=name)
        for name, each in zip(chosen.scenarios, given, strict=True)
    ]
    _check(chosen, loaded)
    processor, init = pick_device(device), _init(chosen, counters)
    teacher = load_policy(counters.find(chosen.teacher)) if chosen.teacher else None
    counters.features = counters.features or _features(chosen, init)
    file, colon, name = chosen.network.rpartition(":")
    network = (file and counters.find(file)) + colon + name
    Actor(network, chosen.width, counters.features).check()
    prepare(folder.path, FILES, inputs_of(*loaded, *filter(None, [teacher, init])))
    with folder.locked(), open_workers(threads, ray) as workers, use_threads(threads):
        if folder.open(resume)[1].updates != counters.updates:
            raise InputError(f"{folder.path}: another run has just trained there; try again")
        folder.save_options(chosen)
        folder.save_checkpoint(chosen, counters, state)  # so that a run can resume from here on
        curriculum = build_curriculum(loaded, chosen, workers)
        context = LearnerContext(
            chosen,
            curriculum,
            workers,
            processor,
            init,
            teacher,
            network,
            counters.features,
            0 if colon else _width_in(state),
        )
        learner = _learner(context)
        if state:
            try:
                learner.restore(state)
            except (KeyError, ValueError, RuntimeError):
                raise folder.damaged() from None
        validator, provenance = Validator(loaded, chosen, workers), Provenance(chosen, loaded, init)
        with contextlib.closing(TensorBoardLog(folder.path / "tensorboard", counters.steps)) as log:
            _Loop(chosen, learner, validator, folder, log, counters, provenance).run(progress)
    return folder.policy


def _init(options: Options, counters: Counters) -> Learned | None:
    policy = load_policy(counters.find(options.init)) if options.init else None
    if policy is None or is_learned(policy):
        return policy
    raise InputError(f"init: {options.init} is not a learned policy; imitate it with --teacher")


def _width_in(state: Arrays) -> int:
    return next((a.size for key, a in state.items() if key.endswith("network.output")), 0)


def _features(options: Options, init: Learned | None) -> Features:
    from gpuyard.agents.actor import features_without

    if not isinstance(init, Network):
        return features_without(options.drop_features)
    if read := set(options.drop_features) & {
        *init.features["candidate"],
        *init.features["cluster"],
    }:
        raise InputError(f"drop_features: {options.init} has been trained to read {min(read)}")
    return init.features


def _check(options: Options, scenarios: Sequence[Scenario]) -> None:
    if not scenarios:
        raise InputError("scenarios: give at least one to train on")
    for scenario in scenarios:
        if scenario.spec.unseen:
            raise InputError(f"{scenario.name} is marked unseen: it is for testing, never training")
    if options.measure != "cost" and options.algo != "es":
        raise InputError("measure: only `es` can lower something other than the cost")
    if options.network != "mlp" and (options.algo in ("es", "ars") or not options.width):
        raise InputError(
            f"network: `es`, `ars` and a width of 0 are linear, and take no {options.network}"
        )
    if options.variants and not any(scenario.is_generated for scenario in scenarios):
        raise InputError("variants: only a scenario with a generated workload can be varied")
    if options.anchor and options.algo == "ppo":
        warnings.warn("anchor has no effect: PPO's policy now samples when deployed", stacklevel=3)


def _learner(context: LearnerContext) -> Learner:
    module, name = LEARNERS[context.options.algo].split(":")
    with needs_extra("train"):
        learners = importlib.import_module(f"gpuyard.training.learners.{module}")
    return getattr(learners, name)(context)


@dataclasses.dataclass
class _Loop:
    options: Options
    learner: Learner
    validator: Validator
    folder: RunFolder
    log: "TensorBoardLog"
    counters: Counters
    provenance: Provenance

    def run(self, progress: Callable[[Status], None] | None) -> None:
        counters = self.counters
        self.wall = time.monotonic() - counters.seconds
        self.cpu = time.process_time() - counters.cpu_seconds
        self.best = self.folder.best_score() if counters.curve else float("inf")
        if not counters.curve:
            self._validate()
        while counters.updates == 0 or self._fraction() < 1:
            began = time.monotonic()
            steps, figures = self.learner.update(counters.updates, min(self._fraction(), 1))
            counters.updates, counters.steps = counters.updates + 1, counters.steps + steps
            rate = steps / (time.monotonic() - began)
            self.log.update(counters.steps, figures | {"steps_per_s": rate})
            self._read_clocks()
            if self._validation_is_due():
                self._validate()
            self.folder.save_checkpoint(self.options, counters, self.learner.state())
            if progress is not None:
                kept = min(counters.curve, key=lambda row: row["score"])
                costs = counters.curve[-1]["cost"], kept["cost"]
                progress(Status(min(self._fraction(), 1), counters.steps, counters.seconds, *costs))

    def _read_clocks(self) -> None:
        self.counters.seconds = time.monotonic() - self.wall
        self.counters.cpu_seconds = time.process_time() - self.cpu

    def _fraction(self) -> float:
        return self.options.progress(self.counters.steps, self.counters.seconds)

    def _validation_is_due(self) -> bool:
        counters, fraction = self.counters, self._fraction()
        if fraction >= 1 or (counters.updates == 1 and self.options.starts_by_imitating):
            return True
        since = fraction - counters.curve[-1]["fraction"]
        trained = counters.steps - counters.validated_at
        earned = trained >= TRAINING_PER_VALIDATION * self.validator.steps
        # A resume with a larger budget takes the fraction back.
        return since >= 1 / FEWEST_VALIDATIONS or (earned and not 0 <= since < 1 / MOST_VALIDATIONS)

    def _validate(self) -> None:
        counters, policy = self.counters, self.learner.policy()
        results = self.validator.judge(policy)
        self.log.validation(counters.steps, self.validator, results)
        self._read_clocks()
        cost = float(np.mean([result.cost for result in results]))
        score = cost + float(np.mean([result.penalty for result in results]))
        row = {"steps": counters.steps, "seconds": round(counters.seconds, 1)}
        row |= {"fraction": self._fraction(), "cost": cost, "score": score}
        counters.curve.append(row | dict(zip(LOSSES, mean_parts(results), strict=True)))
        counters.validated_at = counters.steps
        self.folder.save_curve(counters)
        if score < self.best:
            self.best = score
            self.folder.save_best(
                dataclasses.replace(policy, training=self.provenance.of(counters))
            )

"""The loop around every learner: budget, validation, the best policy, checkpoints and logs."""

import contextlib
import importlib
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuyard.errors import InputError, needs_extra
from gpuyard.eval.comparison import as_list, inputs_of
from gpuyard.eval.workers import open_workers
from gpuyard.files import prepare
from gpuyard.policies import load_policy
from gpuyard.policies.policy import is_learned
from gpuyard.scenarios import Scenario, ScenarioLike, load_scenario
from gpuyard.sim.tables.records import LOSSES
from gpuyard.training.checkpoints import FILES, Folder, Tally
from gpuyard.training.curriculum import build_curriculum
from gpuyard.training.learner import Arrays, Learner, Setting
from gpuyard.training.options import Options, gather_options
from gpuyard.training.validation import Validator, mean_parts

LEARNERS = {
    "ppo": "ppo:PPO",
    "imitate": "imitate:Imitation",
    "es": "es:Evolution",
    "maskable-ppo": "maskable_ppo:MaskablePPOLearner",
}
# Decisions trained for each one validated, and the most validations that a run needs.
TRAINING_PER_VALIDATION, MOST_VALIDATIONS, FEWEST_VALIDATIONS = 5, 200, 4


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
        from gpuyard.agents.devices import pick_device, use_threads
        from gpuyard.training.tensorboard import Board
    folder = Folder(Path(out))
    loaded = [load_scenario(scenario) for scenario in as_list(scenarios)]
    if loaded:
        options["scenarios"] = [scenario.name for scenario in loaded]
    saved, tally, state = _resumed(folder, resume)
    chosen = gather_options(options, Path(config) if config else None, saved)
    loaded = [load_scenario(each, chosen.changes) for each in loaded or chosen.scenarios]
    _check(chosen, loaded)
    device = str(pick_device(device))
    init = load_policy(chosen.init) if chosen.init else None
    weights = init.weights if init is not None and is_learned(init) else None
    if init is not None and weights is None:
        raise InputError(f"init: {chosen.init} is not a learned policy; imitate it with --teacher")
    policies = [load_policy(each) for each in (chosen.teacher, init) if each]
    prepare(folder.path, FILES, inputs_of(*loaded, *policies))
    with open_workers(threads, ray) as workers, use_threads(threads):
        lessons = build_curriculum(loaded, chosen.variants, chosen.weights, chosen.seed, workers)
        validator = Validator(loaded, chosen, workers)
        learner = _learner(Setting(chosen, lessons, workers, device, weights))
        if saved is not None:
            try:
                learner.restore(state)
            except (KeyError, ValueError, RuntimeError):
                raise folder.damaged() from None
        folder.save_options(chosen)
        with contextlib.closing(Board(folder.path / "tensorboard", tally.steps)) as board:
            _loop(
                chosen,
                learner,
                validator,
                folder,
                board,
                tally,
                getattr(init, "training", {}),
                progress,
            )
    return folder.policy


def _resumed(folder: Folder, resume: bool) -> tuple[Options | None, Tally, Arrays]:
    if not resume and (folder.has_checkpoint() or folder.policy.exists()):
        raise InputError(f"{folder.path} has a run already; pass --resume, or choose another --out")
    return folder.load_checkpoint() if folder.has_checkpoint() else (None, Tally(), {})


def _check(options: Options, scenarios: Sequence[Scenario]) -> None:
    if not scenarios:
        raise InputError("scenarios: give at least one to train on")
    for scenario in scenarios:
        if scenario.spec.unseen:
            raise InputError(f"{scenario.name} is marked unseen: it is for testing, never training")
    if options.measure != "cost" and options.algo != "es":
        raise InputError("measure: only `es` can lower something other than the cost")
    if options.variants and not any(scenario.is_generated for scenario in scenarios):
        raise InputError("variants: only a scenario with a generated workload can be varied")


def _learner(setting: Setting) -> Learner:
    module, name = LEARNERS[setting.options.algo].split(":")
    with needs_extra("train"):
        return getattr(importlib.import_module(f"gpuyard.training.learners.{module}"), name)(
            setting
        )


def _loop(
    options: Options,
    learner: Learner,
    validator: Validator,
    folder: Folder,
    board: Any,
    tally: Tally,
    before: dict[str, Any],
    progress: Callable[[Status], None] | None,
) -> None:
    wall, cpu = time.monotonic() - tally.seconds, time.process_time() - tally.cpu_seconds
    best = folder.best_score()
    fraction = options.progress(tally.steps, tally.seconds)
    while fraction < 1:
        began = time.monotonic()
        steps, figures = learner.update(tally.updates, fraction)
        tally.updates, tally.steps = tally.updates + 1, tally.steps + steps
        board.update(tally.steps, figures | {"steps_per_s": steps / (time.monotonic() - began)})
        fraction = options.progress(tally.steps, time.monotonic() - wall)
        if _validation_is_due(tally, fraction, validator.steps):
            weights = learner.weights()
            verdicts = validator.judge(weights)
            board.validation(tally.steps, validator, verdicts)
            cost = float(np.mean([verdict.cost for verdict in verdicts]))
            score = cost + float(np.mean([verdict.regret for verdict in verdicts]))
            parts = mean_parts(verdicts)
            row = {"steps": tally.steps, "seconds": round(time.monotonic() - wall, 1)}
            row |= {"fraction": fraction, "cost": cost, "score": score}
            tally.curve.append(row | dict(zip(LOSSES, parts, strict=True)))
            tally.validated_at = tally.steps
            folder.save_curve(tally)
            if score < best:
                best = score
                folder.save_best(
                    weights, _provenance(options, row, time.process_time() - cpu, before)
                )
        tally.seconds, tally.cpu_seconds = time.monotonic() - wall, time.process_time() - cpu
        folder.save_checkpoint(options, tally, learner.state())
        fraction = options.progress(tally.steps, tally.seconds)
        if progress is not None:
            costs = tally.curve[-1]["cost"], min(tally.curve, key=lambda row: row["score"])["cost"]
            progress(Status(min(fraction, 1), tally.steps, tally.seconds, *costs))


def _validation_is_due(tally: Tally, fraction: float, validation_steps: int) -> bool:
    if not tally.curve or fraction >= 1:
        return True
    since = fraction - tally.curve[-1]["fraction"]
    earned = tally.steps - tally.validated_at >= TRAINING_PER_VALIDATION * validation_steps
    # A resume with a larger budget takes the fraction back.
    return since >= 1 / FEWEST_VALIDATIONS or (earned and not 0 <= since < 1 / MOST_VALIDATIONS)


def _provenance(
    options: Options, row: dict[str, float], cpu_seconds: float, before: dict[str, Any]
) -> dict[str, Any]:
    """How a policy was trained. The totals include `before`, the policy that it started from."""
    return {
        "method": f"{before['method']}, then {options.algo}"
        if "method" in before
        else options.algo,
        "seed": options.seed,
        "steps": row["steps"] + before.get("steps", 0),
        "cpu_hours": round(cpu_seconds / 3600 + before.get("cpu_hours", 0), 4),
        "scenarios": list(dict.fromkeys([*before.get("scenarios", ()), *options.scenarios])),
        "validation_cost": row["cost"],
        "validation_score": row["score"],
        "options": options.model_dump(mode="json"),
    }

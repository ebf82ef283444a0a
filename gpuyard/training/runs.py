"""`train`: a run for each training seed, all checked before any of them begins."""

import contextlib
import dataclasses
import importlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuyard.errors import InputError, needs_extra
from gpuyard.eval.comparison import inputs_of
from gpuyard.eval.methods import as_list, training_seeds
from gpuyard.eval.workers import Workers, open_workers
from gpuyard.files import prepare, write_all
from gpuyard.policies import load_policy
from gpuyard.policies.network import Features, Network
from gpuyard.policies.policy import Learned, is_learned
from gpuyard.scenarios import Scenario, ScenarioLike, load_scenario
from gpuyard.scenarios.sampling import for_training
from gpuyard.scenarios.seeds import parse_seeds
from gpuyard.training.checkpoints import FILES, PICTURE, Counters, RunFolder
from gpuyard.training.config import gather_options
from gpuyard.training.curriculum import build_curriculum
from gpuyard.training.curves import curves_svg
from gpuyard.training.learner import Arrays, Learner, LearnerContext
from gpuyard.training.loop import Loop, Status
from gpuyard.training.options import Options
from gpuyard.training.provenance import Provenance
from gpuyard.training.validation import Validator

if TYPE_CHECKING:
    import torch

LEARNERS = {
    "ppo": "ppo:PPO",
    "imitate": "imitate:Imitation",
    "es": "es:Evolution",
    "ars": "ars:RandomSearch",
    "maskable-ppo": "maskable_ppo:MaskablePPOLearner",
}
MOST_SEEDS = 500  # each keeps a lock open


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
    seeds: str | Sequence[int] | None = None,
    **options: Any,
) -> Path:
    """Train a policy, and return the path of the best one on the validation seeds.

    `options` are those in docs/training.md, and override the ones in the YAML file `config`.
    With `seeds`, each has a run in `out/seed-N`, and `out` is returned: `evaluate` takes that as
    one method. With `resume`, all that is in `out` carries on, and only the budget may change.
    """
    with needs_extra("train"):
        from gpuyard.agents.devices import one_thread, pick_device
    out, loaded = Path(out), [load_scenario(scenario) for scenario in as_list(scenarios)]
    if loaded:
        options["scenarios"] = [scenario.name for scenario in loaded]
    if seeds is not None and "seed" in options:
        raise InputError("give --seed or --seeds, not both")
    runs = [
        _Run(RunFolder(path), loaded, options | own, Path(config) if config else None, resume)
        for path, own in _folders(out, seeds, resume).items()
    ]
    processor = pick_device(device)
    with contextlib.ExitStack() as stack:
        here = stack.enter_context(open_workers(threads, None))
        workers = stack.enter_context(open_workers(None, ray)) if ray else here
        stack.enter_context(one_thread())
        for run in runs:  # so that one command resumes them all, even those that never began
            run.claim(stack, workers.count, processor.type == "cuda")
        for number, run in enumerate(runs):

            def report(status: Status, done: int = number) -> None:
                if progress is not None:
                    progress(status._replace(fraction=(done + status.fraction) / len(runs)))

            run.train(workers, here, processor, report)
            _draw(run.folder.path, [run.folder.path])
    if runs[0].folder.path == out:
        return runs[0].folder.policy
    _draw(out, [run.folder.path for run in runs])
    return out


def _folders(
    out: Path, seeds: str | Sequence[int] | None, resume: bool
) -> dict[Path, dict[str, int]]:
    """Each run's folder, and the options that are its own."""
    if seeds is not None:
        if len(numbers := parse_seeds(seeds)) > MOST_SEEDS:
            raise InputError(f"seeds: more than the limit of {MOST_SEEDS} training seeds")
        if os.path.lexists(out / PICTURE) and not training_seeds(out):
            raise InputError(f"{out / PICTURE} is not of a run with --seeds; choose another --out")
        return {out / f"seed-{number}": {"seed": number} for number in numbers}
    begun = training_seeds(out) if resume and not RunFolder(out).has_checkpoint() else []
    return {path: {} for path in begun} or {out: {}}


def _draw(folder: Path, runs: list[Path]) -> None:
    write_all(folder, {PICTURE: curves_svg({folder.resolve().name: runs})})


class _Run:
    """Making one checks it, and writes nothing."""

    def __init__(
        self,
        folder: RunFolder,
        scenarios: list[Scenario],
        given: dict[str, Any],
        config: Path | None,
        resume: bool,
    ) -> None:
        from gpuyard.agents.actor import Actor

        self.folder, self.resume = folder, resume
        saved, counters, self.state = folder.open(resume)
        self.counters, self.options = counters, (options := gather_options(given, config, saved))
        sources: list[ScenarioLike] = [*scenarios] or [*map(counters.find, options.scenarios)]
        self.scenarios = [
            dataclasses.replace(for_training(load_scenario(each, options.changes)), name=name)
            for name, each in zip(options.scenarios, sources, strict=True)
        ]
        _check(options, self.scenarios)
        self.init = _init(options, counters)
        teacher = getattr(options, "teacher", None)
        self.teacher = load_policy(counters.find(teacher)) if teacher else None
        counters.features = counters.features or _features(options, self.init)
        file, colon, name = options.network.rpartition(":")
        self.network = (file and counters.find(file)) + colon + name
        Actor(self.network, getattr(options, "width", 0), counters.features).check()

    def claim(self, stack: contextlib.ExitStack, cores: int, on_gpu: bool) -> None:
        """Lock its folder until `stack` closes, and save enough to resume from."""
        folder, policies = self.folder, filter(None, [self.teacher, self.init])
        prepare(folder.path, FILES, inputs_of(*self.scenarios, *policies))
        stack.enter_context(folder.locked())
        if folder.open(self.resume)[1].updates != self.counters.updates:
            raise InputError(f"{folder.path}: another run has just trained there; try again")
        self.options = self.options.settled(cores, on_gpu)
        folder.save_checkpoint(self.options, self.counters, self.state, with_options=True)

    def train(
        self,
        workers: Workers,
        threads: Workers,
        device: "torch.device",
        progress: Callable[[Status], None],
    ) -> None:
        options, counters, scenarios, init = self.options, self.counters, self.scenarios, self.init
        if counters.is_finished(options) and counters.validated_at == counters.steps:
            return
        with needs_extra("train"):
            from gpuyard.training.tensorboard import TensorBoardLog
        context = LearnerContext(
            options,
            build_curriculum(scenarios, options, workers),
            workers,
            threads,
            device,
            init,
            self.teacher,
            self.network,
            counters.features,
            0 if ":" in self.network else _width_in(self.state),
        )
        learner = _learner(context)
        if self.state:
            try:
                learner.restore(self.state)
            except (KeyError, ValueError, RuntimeError):
                raise self.folder.damaged() from None
        learner.policy().storable()  # one that cannot be saved is refused now, and not in an hour
        Loop(
            options,
            learner,
            None if options.drop_features or counters.updates else init,
            Validator(scenarios, options, workers),
            self.folder,
            TensorBoardLog(self.folder.path / "tensorboard", counters.steps),
            counters,
            Provenance(options, scenarios, init),
        ).run(progress)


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
    if options.variants and not any(scenario.is_generated for scenario in scenarios):
        raise InputError("variants: only a scenario with a generated workload can be varied")


def _learner(context: LearnerContext[Any]) -> Learner:
    module, name = LEARNERS[context.options.algo].split(":")
    with needs_extra("train"):
        learners = importlib.import_module(f"gpuyard.training.learners.{module}")
    return getattr(learners, name)(context)

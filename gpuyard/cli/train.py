"""`gpuyard train`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuyard.cli.arguments import SCENARIO, Changes, ObjectiveFlag, Out, Ray, Threads, flag
from gpuyard.cli.display import progress_bar, say
from gpuyard.errors import InputError
from gpuyard.interrupts import if_stopped


def command(
    out: Out,
    scenarios: Annotated[
        list[str] | None, typer.Argument(metavar="SCENARIO...", help=SCENARIO)
    ] = None,
    algo: Annotated[
        str | None,
        flag(
            "ppo, imitate, es, ars or maskable-ppo; ppo by default, but ars for jct and slowdown."
        ),
    ] = None,
    network: Annotated[
        str | None, flag("mlp (the default), attention, graph or module:Class.")
    ] = None,
    steps: Annotated[int | None, flag("Stop after this many decisions.")] = None,
    minutes: Annotated[float | None, flag("Train for this long; 5 with no --steps.")] = None,
    seed: Annotated[int | None, flag("0 by default.")] = None,
    seeds: Annotated[str | None, flag("A run for each, in DIR/seed-N.", metavar="A:B")] = None,
    init: Annotated[str | None, flag("A learned policy to fine-tune.", metavar="P")] = None,
    teacher: Annotated[str | None, flag("The policy to imitate.", metavar="P")] = None,
    drop_feature: Annotated[list[str] | None, flag("Train without this feature.")] = None,
    variants: Annotated[int | None, flag("Add this many randomised scenarios.")] = None,
    objective: ObjectiveFlag = None,
    changes: Changes = None,
    config: Annotated[Path | None, flag("A YAML file of options; flags override it.")] = None,
    option: Annotated[
        list[str] | None, flag("Any option of that file.", metavar="KEY=VALUE")
    ] = None,
    resume: Annotated[bool, flag("Carry on from the checkpoint in DIR.", "--resume")] = False,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """Train a policy, and keep the best on the validation seeds as DIR/policy.safetensors."""
    from gpuyard.scenarios import parse_changes

    flags = {
        "algo": algo,
        "network": network,
        "steps": steps,
        "minutes": minutes,
        "seed": seed,
        "init": init,
        "teacher": teacher,
        "drop_features": drop_feature,
        "variants": variants,
        "objective": objective,
        "changes": parse_changes(changes) or None,
    }
    options = dict(map(_key_and_value, option or ()))
    options |= {name: value for name, value in flags.items() if value is not None}
    options |= {
        "config": config,
        "resume": resume,
        "device": device,
        "threads": threads,
        "ray": ray,
        "seeds": seeds,
    }
    run(scenarios or [], out, options)


def run(scenarios: list[str], out: Path, options: dict[str, Any]) -> None:
    from gpuyard.eval.methods import training_seeds
    from gpuyard.training.checkpoints import PICTURE, RunFolder
    from gpuyard.training.loop import Status
    from gpuyard.training.provenance import outcome_in_words
    from gpuyard.training.runs import train

    def report(status: Status) -> None:
        costs = f"validation cost {status.cost:.2f}, kept {status.best_cost:.2f}"
        update(status.fraction, f"{status.steps / 1e6:.1f}M steps; {costs}")

    def say_how_to_resume() -> None:
        if any(RunFolder(each).has_checkpoint() for each in (out, *training_seeds(out))):
            say(f"Stopped. To carry on: gpuyard train --resume --out {shlex.quote(str(out))}")

    with if_stopped(say_how_to_resume), progress_bar("Training") as update:
        path = train(scenarios, out=out, progress=report, **options)
    seeds = training_seeds(path)
    for each in seeds or [out]:
        if best := RunFolder(each).best():
            say(f"{each.name}: " * bool(seeds) + outcome_in_words(best))
    said = f"The policies are in {path}, and their" if seeds else f"The policy is {path}, and its"
    say(f"{said} learning curve {out / PICTURE}")


def _key_and_value(text: str) -> tuple[str, Any]:
    from gpuyard.errors import suggest
    from gpuyard.scenarios import parse_changes
    from gpuyard.training.options import LEARNERS_WITH

    key = text.partition("=")[0]
    if key not in LEARNERS_WITH:
        raise InputError(f"--option {text}: unknown key; {suggest(key, LEARNERS_WITH)}")
    return key, parse_changes([text])[key]

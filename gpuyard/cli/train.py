"""`gpuyard train`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuyard.cli.arguments import SCENARIO, Changes, Out, Ray, Threads, flag
from gpuyard.cli.display import progress_bar, say
from gpuyard.errors import InputError
from gpuyard.interrupts import if_stopped


def command(
    out: Out,
    scenarios: Annotated[
        list[str] | None, typer.Argument(metavar="SCENARIO...", help=SCENARIO)
    ] = None,
    algo: Annotated[
        str | None, flag("ppo (the default), imitate, es, ars or maskable-ppo.")
    ] = None,
    network: Annotated[
        str | None, flag("mlp (the default), attention, graph or module:Class.")
    ] = None,
    steps: Annotated[int | None, flag("Stop after this many decisions.")] = None,
    minutes: Annotated[float | None, flag("Stop after this long; 5 with no --steps.")] = None,
    seed: Annotated[int | None, flag("0 by default.")] = None,
    seeds: Annotated[str | None, flag("A run for each, in DIR/seed-N.", metavar="A:B")] = None,
    init: Annotated[str | None, flag("A learned policy to fine-tune.", metavar="P")] = None,
    teacher: Annotated[str | None, flag("The policy to imitate.", metavar="P")] = None,
    drop_feature: Annotated[list[str] | None, flag("Train without this feature.")] = None,
    variants: Annotated[int | None, flag("Add this many randomised scenarios.")] = None,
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
    from gpuyard.scenarios.seeds import parse_seeds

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
    }
    if seeds is None:
        run(scenarios or [], out, options)
    elif seed is not None:
        raise InputError("give --seed or --seeds, not both")
    else:
        folders = {each: out / f"seed-{each}" for each in parse_seeds(seeds)}
        for each, folder in folders.items():
            run(scenarios or [], folder, options | {"seed": each})
        say(f"The curve over all seeds is {_draw_curve(out, list(folders.values()))}")


def run(scenarios: list[str], out: Path, options: dict[str, Any]) -> Path:
    from gpuyard.policies.storage import read_policy
    from gpuyard.training.checkpoints import RunFolder
    from gpuyard.training.loop import Status, train

    def report(status: Status) -> None:
        costs = f"validation cost {status.cost:.2f}, kept {status.best_cost:.2f}"
        update(status.fraction, f"{status.steps / 1e6:.1f}M steps; {costs}")

    def say_how_to_resume() -> None:
        if RunFolder(out).has_checkpoint():
            say(f"Stopped. To carry on: gpuyard train --resume --out {shlex.quote(str(out))}")

    with if_stopped(say_how_to_resume), progress_bar("Training") as update:
        path = train(scenarios, out=out, progress=report, **options)
    header = read_policy(path, str(path)).training
    if "improved" in header:  # a resumed run may have kept a policy from an older release
        costs = f"from {header['start_cost']:.2f} to {header['validation_cost']:.2f}"
        outcome = "improved on its start" if header["improved"] else "did NOT improve on its start"
        say(f"Training {outcome}: the validation cost went {costs}. Fair share costs 1.")
    say(f"The policy is {path}, and its learning curve {_draw_curve(out, [out])}")
    return path


def _draw_curve(out: Path, runs: list[Path]) -> Path:
    from gpuyard.files import write_all
    from gpuyard.training.curves import curves_svg

    write_all(out, {"curve.svg": curves_svg({out.resolve().name: runs})})
    return out / "curve.svg"


def _key_and_value(text: str) -> tuple[str, Any]:
    import yaml

    from gpuyard.errors import suggest
    from gpuyard.training.options import Options

    key, equals, value = text.partition("=")
    if key not in Options.model_fields:
        raise InputError(f"--option {text}: unknown key; {suggest(key, Options.model_fields)}")
    try:
        if equals:
            return key, yaml.safe_load(value)
    except yaml.YAMLError:
        pass
    raise InputError(f"--option {text}: write KEY=VALUE, with the value as in YAML")

"""`gpuyard leaderboard`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpuyard.cli.arguments import POLICY, Ray, Threads, flag
from gpuyard.cli.display import runs_bar, say, show_table

if TYPE_CHECKING:
    from gpuyard.leaderboard.entries import Result

RESULTS = Path("leaderboard/results")

app = typer.Typer(
    no_args_is_help=True, help="Run the benchmark suite, verify results, and rank them."
)


@app.command()
def run(
    policy: Annotated[str, typer.Argument(metavar="P", help=POLICY)],
    out: Annotated[
        Path | None, typer.Option(help=f"A .json file, or its folder; by default {RESULTS}.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Shared by a method's training seeds.")] = None,
    method: Annotated[str | None, typer.Option(help="How it was trained.")] = None,
    training_seed: Annotated[int | None, typer.Option(help="If the policy does not say.")] = None,
    steps: Annotated[int | None, typer.Option(help="If the policy does not say.")] = None,
    cpu_hours: Annotated[float | None, typer.Option(help="If the policy does not say.")] = None,
    track: Annotated[
        list[str] | None, flag("Enter only this track: generated or real-logs.", metavar="NAME")
    ] = None,
    scenario: Annotated[
        list[str] | None, flag("Rehearse on this scenario. Repeat it for more.", metavar="NAME")
    ] = None,
    seeds: Annotated[str | None, flag("Rehearse on these seeds.", metavar="A:B")] = None,
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """Play a policy on the suite and write its result file. Run it again to resume.

    A folder from `train --seeds` gives a file for each training seed. A rehearsal writes nothing.
    """
    from gpuyard.errors import InputError
    from gpuyard.eval.methods import training_seeds
    from gpuyard.leaderboard.runner import rehearse, run_suite
    from gpuyard.scenarios.seeds import parse_seeds

    stated = {"method": method, "seed": training_seed, "steps": steps, "cpu_hours": cpu_hours}
    stated = {key: value for key, value in stated.items() if value is not None}
    shared: dict[str, Any] = {"tracks": track or (), "threads": threads, "ray": ray, "warn": say}
    trained = training_seeds(policy)
    if trained and (training_seed is not None or (out and out.suffix == ".json")):
        raise InputError(
            f"{policy} has several training seeds; give --out a folder, and no --training-seed"
        )
    for source in [str(path) for path in trained] or [policy]:
        if scenario or seeds:
            with runs_bar("Rehearsing") as count:
                chosen = parse_seeds(seeds) if seeds else None
                results = rehearse(
                    source, scenarios=scenario or (), seeds=chosen, progress=count, **shared
                )
            _show(f"{source}, in rehearsal", results)
            say("\nNo result file is written. For one, leave out --scenario and --seeds.")
            continue
        with runs_bar("Playing the suite") as count:
            path, entry = run_suite(
                source,
                out or RESULTS,
                name=name or (Path(policy).resolve().name if trained else None),
                training=stated,
                progress=count,
                **shared,
            )
        _show(f"{entry.name} on suite {entry.suite_version}", entry.results)
        say(f"\nThe result file is {path}")


@app.command()
def verify(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Result files.")],
    seeds: Annotated[str | None, typer.Option(metavar="A:B", help="Rerun only these.")] = None,
    spot_check: Annotated[
        int | None, flag("Rerun one run of each file in each track, picked by N.", metavar="N")
    ] = None,
    threads: Threads = None,
) -> None:
    """Rerun result files, and fail at the first number that differs. Code is never run."""
    from gpuyard.leaderboard import runner
    from gpuyard.scenarios.seeds import parse_seeds

    for index, file in enumerate(files):
        with runs_bar("Rerunning") as count:
            runs = runner.verify(
                file,
                seeds=parse_seeds(seeds) if seeds else None,
                spot_check=None if spot_check is None else spot_check + index,
                threads=threads,
                progress=count,
            )
        agree = "1 run agrees" if runs == 1 else f"{runs} runs agree"
        say(f"{file}: {agree if runs else 'consistent, but not rerun: it is code'}")


@app.command()
def build(
    results: Annotated[Path, typer.Argument(help="The folder of result files.")] = RESULTS,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the site.")] = Path("runs/site"),
) -> None:
    """Rank result files, as DIR/index.html and DIR/leaderboard.md."""
    from gpuyard.leaderboard.site import build_site

    say(build_site(results, out))
    say(f"The site is {out / 'index.html'}")


def _show(title: str, results: dict[str, "Result"]) -> None:
    rows = [
        [name, str(len(each.per_seed)), f"{each.cost:.2f}", ", ".join(each.failed_gates) or "none"]
        for name, each in results.items()
    ]
    show_table(title, ["", "Runs", "Cost", "Gates failed"], rows)

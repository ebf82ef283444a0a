"""`gpuyard leaderboard`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuyard.cli.arguments import POLICY, Ray, Threads
from gpuyard.cli.display import runs_bar, say, show_table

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
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """Play a policy on the whole suite and write its result file. Run it again to resume."""
    from gpuyard.leaderboard.runner import run_suite

    stated = {"method": method, "seed": training_seed, "steps": steps, "cpu_hours": cpu_hours}
    with runs_bar("Playing the suite") as count:
        path, entry = run_suite(
            policy,
            out or RESULTS,
            name=name,
            training={key: value for key, value in stated.items() if value is not None},
            threads=threads,
            ray=ray,
            progress=count,
        )
    rows = [
        [scenario, f"{result.cost:.2f}", ", ".join(result.failed_gates) or "none"]
        for scenario, result in entry.results.items()
    ]
    show_table(f"{entry.name} on suite {entry.suite_version}", ["", "Cost", "Gates failed"], rows)
    say(f"\nThe result file is {path}")


@app.command()
def verify(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Result files.")],
    seeds: Annotated[str | None, typer.Option(metavar="A:B", help="Rerun only these.")] = None,
    threads: Threads = None,
) -> None:
    """Rerun result files, and fail at the first number that differs. Code is never run."""
    from gpuyard.leaderboard import runner
    from gpuyard.scenarios.seeds import parse_seeds

    for file in files:
        with runs_bar("Rerunning") as count:
            runs = runner.verify(
                file,
                seeds=parse_seeds(seeds) if seeds else None,
                threads=threads,
                progress=count,
            )
        say(f"{file}: {f'{runs} runs agree' if runs else 'consistent, but not rerun: it is code'}")


@app.command()
def build(
    results: Annotated[Path, typer.Argument(help="The folder of result files.")] = RESULTS,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the site.")] = Path("runs/site"),
) -> None:
    """Rank result files, as DIR/index.html and DIR/leaderboard.md."""
    from gpuyard.leaderboard.site import build_site

    say(build_site(results, out))
    say(f"The site is {out / 'index.html'}")

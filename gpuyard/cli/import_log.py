"""`gpuyard import`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuyard.cli.arguments import Out
from gpuyard.cli.display import say


def command(
    file: Annotated[Path, typer.Argument(help="A Helios or Philly job log.")],
    out: Out,
    format: Annotated[str | None, typer.Option(help="By default, told from the header.")] = None,
    gpus: Annotated[int | None, typer.Option(help="By default, the log's peak use.")] = None,
    gpus_per_host: Annotated[int | None, typer.Option(help="By default, the log's.")] = None,
    preemption: Annotated[
        bool, typer.Option(help="Without it, jobs start at once and run to their end.")
    ] = True,
) -> None:
    """Turn a job log into DIR/scenario.yaml and DIR/jobs.csv."""
    from gpuyard.traces.importing import import_log

    done = import_log(
        file, out, format=format, gpus=gpus, gpus_per_host=gpus_per_host, preemption=preemption
    )
    say(f"Read {done.rows:,} rows as {done.format}.")
    say(f"Kept {done.jobs:,} jobs: {done.gpu_hours:,.2f} GPU-hours; teams: {done.teams:,}.")
    for reason, count in done.dropped.items():
        say(f"Dropped {count:,} with {reason}.")
    if done.load is not None:
        say(f"Offered load: {done.load:.2f} of {done.gpus:,} GPUs.")
    say("\n  ".join(["Assumed:", *done.assumptions]))
    say(f"The scenario is {done.scenario}")

"""`gpuyard import`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuyard.cli.arguments import Out, flag
from gpuyard.cli.display import progress_bar, say
from gpuyard.errors import InputError


def command(
    file: Annotated[Path, typer.Argument(help="A job log; `gpuyard list` has the formats.")],
    out: Out,
    format: Annotated[str | None, flag("By default, told from the content.")] = None,
    map: Annotated[
        list[str] | None,
        flag(
            "Which column is which, as in gpus=NumGPU or estimate=Limit:minutes.",
            metavar="OURS=THEIRS",
        ),
    ] = None,
    fields: Annotated[str | None, flag("The columns, if no header.", metavar="A,B,...")] = None,
    queue: Annotated[list[str] | None, flag("Keep only this partition or namespace.")] = None,
    running: Annotated[bool, flag("Keep running jobs, as far as they got.", "--running")] = False,
    nodes: Annotated[Path | None, flag("sinfo, scontrol, kubectl output or a node list.")] = None,
    gpus: Annotated[int | None, flag("The cluster's size; by default the log's peak.")] = None,
    gpus_per_host: Annotated[int | None, flag("By default, going by the log.")] = None,
    shares: Annotated[
        Path | None, flag("sshare's output; by default, past use.", "--shares", "--sshare")
    ] = None,
    config: Annotated[Path | None, flag("`scontrol show config`, for today's policy.")] = None,
    qos: Annotated[Path | None, flag("`sacctmgr -P show qos`, beside --config.")] = None,
    trim: Annotated[bool, flag("Drop the few jobs far from the rest in time.", "--trim")] = False,
    preemption: Annotated[
        bool, typer.Option(help="Without it, jobs start at once and run to their end.")
    ] = True,
    split: Annotated[bool, flag("Split by time for train and eval.", "--split")] = False,
    window: Annotated[
        str | None, flag("Split, and cut each part into windows this long.", metavar="7d")
    ] = None,
    anonymize: Annotated[bool, flag("Replace names with numbers.", "--anonymize")] = False,
) -> None:
    """Turn a job log into DIR/scenario.yaml, DIR/today.yaml and DIR/jobs.csv."""
    from gpuyard.scenarios.calibration import HELD_OUT, LEAST_JOBS
    from gpuyard.traces.importer import import_log

    pairs = [pair.partition("=") for text in map or () for pair in text.split(",")]
    for ours, equals, _ in pairs:
        if not equals:
            raise InputError(f"--map {ours}: write OURS=THEIRS, as in gpus=NumGPU")
    with progress_bar("Importing") as progress:
        done = import_log(
            file,
            out,
            format=format,
            map={ours.strip().lower(): theirs for ours, _, theirs in pairs},
            fields=fields,
            queues=queue or (),
            running=running,
            gpus=gpus,
            gpus_per_host=gpus_per_host,
            nodes=nodes,
            shares=shares,
            config=config,
            preemption=preemption,
            split=split,
            window=window,
            anonymize=anonymize,
            qos=qos,
            trim=trim,
            progress=progress,
        )
    say(f"Read {done.rows:,} rows as {done.format}.")
    rows = f"{done.kept:,} rows as " * (done.kept != done.jobs)
    say(f"Kept {rows}{done.jobs:,} jobs: {done.gpu_hours:,.2f} GPU-hours; teams: {done.teams:,}.")
    for reason, count in done.dropped.items():
        say(f"Dropped {count:,}: {reason}.")
    if done.load is not None:
        say(f"Offered load: {done.load:.2f} of {done.gpus:,} GPUs.")
    say("\n  ".join(["Assumed:", *done.assumptions]))
    for warning in done.warnings:
        say(f"Warning: {warning}")
    if done.recorded_waits * HELD_OUT >= LEAST_JOBS:
        say(f"Next: gpuyard calibrate {out} --out {out / 'calibrated'}")
    else:
        say(
            f"Next: gpuyard compare {done.today} {done.scenario}:pretrained --out {out / 'compare'}"
        )

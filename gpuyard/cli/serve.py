"""`gpuyard serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from gpuyard.cli.display import announce_compiling, say, show_tables
from gpuyard.cli.serve_daemon import (
    Apply,
    Evictable,
    Evictions,
    Grace,
    Interval,
    LogMb,
    MetricsHost,
    MetricsPort,
    Passes,
    Policy,
    Release,
    Scenario,
    State,
    Timeout,
    run_daemon,
)
from gpuyard.cli.serve_kubernetes import kubernetes
from gpuyard.errors import InputError, needs_extra
from gpuyard.interrupts import run_as_service
from gpuyard.serve.consent import Evict

app = typer.Typer(no_args_is_help=True, help="Let a policy decide for a real cluster.")


@app.command()
def http(
    policy: Policy = "pretrained",
    host: Annotated[str, typer.Option(help="Beyond loopback, set GPUYARD_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8750,
    max_mb: Annotated[int, typer.Option(min=1, max=1024, help="The largest request.")] = 16,
    timeout: Timeout = 5,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep /schedule's memory across restarts.")
    ] = None,
) -> None:
    """Answer snapshots that are POSTed to /decide, or with a memory to /schedule."""
    with needs_extra("serve"):
        from gpuyard.serve.http.server import TOKEN_VARIABLE, serve_http
    from gpuyard.serve.snapshots import Decider

    run_as_service()
    with announce_compiling():
        token = os.environ.get(TOKEN_VARIABLE)
        serve_http(Decider(policy, timeout), host, port, token, max_mb, state, say)


@app.command()
def slurm(
    context: typer.Context,
    policy: Policy = "pretrained",
    scenario: Scenario = None,
    state: State = None,
    apply: Apply = False,
    release: Release = False,
    partition: Annotated[str | None, typer.Option(help="Keep to this partition's jobs.")] = None,
    lease: Annotated[
        int,
        typer.Option(min=4, max=3600, help="Seconds until Slurm takes over from a dead daemon."),
    ] = 60,
    interval: Interval = 5,
    passes: Passes = None,
    evict: Evictable = Evict.OPTED_IN,
    grace: Grace = 60,
    evictions_per_minute: Evictions = 10,
    timeout: Timeout = 5,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = "127.0.0.1",
    log_mb: LogMb = 320,
) -> None:
    """Steer the order, placement and requeueing of a Slurm cluster's GPU jobs."""
    with needs_extra("serve"):
        from gpuyard.serve.slurm.scheduler import Slurm
    if lease < 3 * interval:
        raise InputError(f"--lease: {lease} s would run out; give three times --interval or more")
    folder = state or Path("gpuyard-slurm")
    run_daemon(
        "slurm",
        lambda ledger, monitor: Slurm(ledger, monitor, folder, partition, lease, grace, apply),
        context,
    )


app.command()(kubernetes)


@app.command()
def report(
    state: Annotated[Path, typer.Option(metavar="DIR", help="The daemon's --state.")],
) -> None:
    """Say what a policy in shadow mode would have done differently, and for which teams."""
    with needs_extra("serve"):
        from gpuyard.serve.shadow_report import ShadowReport

    shadow = ShadowReport(state)
    say(shadow.summary())
    show_tables(*shadow.tables())

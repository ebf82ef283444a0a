"""`gpuyard serve`."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuyard.cli.arguments import POLICY
from gpuyard.cli.display import announce_compiling, say
from gpuyard.errors import InputError, needs_extra

app = typer.Typer(no_args_is_help=True, help="Let a policy decide for a real cluster.")

Policy = Annotated[str, typer.Option(metavar="P", help=POLICY)]
Timeout = Annotated[float, typer.Option(help="Seconds before fair share decides instead.")]
Scenario = Annotated[
    str | None, typer.Option(help="Take the budgets, rules and GPU speeds from this scenario.")
]
State = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="For usage, journal and log; gpuyard-slurm or -kubernetes."),
]
Apply = Annotated[bool, typer.Option("--apply", help="Act. Without it, only log what it would do.")]
Release = Annotated[bool, typer.Option("--release", help="Undo the changes in force, and stop.")]
Interval = Annotated[float, typer.Option(min=0.05, max=300, help="Seconds between passes.")]
Passes = Annotated[int | None, typer.Option(min=1, help="Stop after this many.")]
Evictions = Annotated[int, typer.Option(min=1, help="The most jobs to evict in any minute.")]
MetricsPort = Annotated[
    int | None, typer.Option(min=0, max=65535, help="Publish Prometheus metrics on this port.")
]
MetricsHost = Annotated[str, typer.Option(help="The address for the metrics.")]


@app.command()
def http(
    policy: Policy = "pretrained",
    host: Annotated[str, typer.Option(help="Beyond loopback, set GPUYARD_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8750,
    max_mb: Annotated[int, typer.Option(min=1, max=1024, help="The largest request.")] = 16,
    timeout: Timeout = 5,
) -> None:
    """Answer snapshots that are POSTed to /decide."""
    with needs_extra("serve"):
        from gpuyard.serve.http.server import TOKEN_VARIABLE, serve_http
    from gpuyard.serve.snapshots import Decider

    with announce_compiling():
        serve_http(
            Decider(policy, timeout), host, port, os.environ.get(TOKEN_VARIABLE), max_mb, say
        )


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
        int, typer.Option(min=4, max=3600, help="Seconds for which a job waits without the daemon.")
    ] = 60,
    interval: Interval = 5,
    passes: Passes = None,
    evictions_per_minute: Evictions = 10,
    timeout: Timeout = 5,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = "127.0.0.1",
) -> None:
    """Steer the order, placement and requeueing of a Slurm cluster's GPU jobs."""
    with needs_extra("serve"):
        from gpuyard.serve.slurm.scheduler import Slurm
    if lease < 3 * interval:
        raise InputError(f"--lease: {lease} s would run out; give three times --interval or more")
    _serve(
        "slurm", lambda ledger, monitor: Slurm(ledger, monitor, partition, lease), context.params
    )


@app.command()
def kubernetes(
    context: typer.Context,
    policy: Policy = "pretrained",
    scenario: Scenario = None,
    state: State = None,
    apply: Apply = False,
    release: Release = False,
    namespace: Annotated[str | None, typer.Option(help="Keep to this namespace's pods.")] = None,
    scheduler_name: Annotated[str, typer.Option(help="The pods' schedulerName.")] = "gpuyard",
    kubeconfig: Annotated[
        Path | None, typer.Option(help="By default, as kubectl finds it.")
    ] = None,
    interval: Interval = 5,
    passes: Passes = None,
    evictions_per_minute: Evictions = 10,
    timeout: Timeout = 5,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = "127.0.0.1",
) -> None:
    """Be the scheduler of the GPU pods that name it."""
    with needs_extra("serve"):
        from gpuyard.serve.kubernetes.api import Api
        from gpuyard.serve.kubernetes.scheduler import Kubernetes
    if apply and scheduler_name == "default-scheduler":
        raise InputError("--scheduler-name: those pods are another scheduler's, to shadow only")
    api = Api(kubeconfig)
    _serve(
        "kubernetes",
        lambda ledger, monitor: Kubernetes(api, ledger, monitor, scheduler_name, namespace),
        context.params,
    )


def _serve(kind: str, connect: Callable[[Any, Any], Any], flags: dict[str, Any]) -> None:
    from gpuyard.scenarios import load_scenario
    from gpuyard.scenarios.budgets import is_per_pool
    from gpuyard.serve.cluster import RefusedError, UnreachableError
    from gpuyard.serve.daemon import Daemon, Site
    from gpuyard.serve.ledger import FILE, Ledger
    from gpuyard.serve.monitoring import Monitor
    from gpuyard.serve.snapshots import Decider

    if flags["apply"] and flags["release"]:
        raise InputError("give --apply or --release, not both")
    folder = Path(flags["state"] or f"gpuyard-{kind}")
    if flags["release"] and not os.path.isfile(folder / FILE):
        raise InputError(f"{folder}: no journal is here; give the daemon's --state")
    site, decider = Site(), Decider(flags["policy"], flags["timeout"])
    if flags["scenario"]:
        spec = load_scenario(flags["scenario"]).spec
        if spec.rules.half_life or spec.budget_changes or is_per_pool(spec.budgets, ()):
            cause = "a half-life, and budgets that change or are per pool, are for simulation only"
            raise InputError(f"{flags['scenario']}: {cause}")
        site = Site(rules=spec.rules, budgets=spec.budgets, cluster=spec.cluster)
    with (
        contextlib.closing(Ledger(folder, kind)) as ledger,
        contextlib.closing(Monitor(say, folder / "decisions.jsonl")) as monitor,
        announce_compiling(),
    ):
        acts, limit = flags["apply"] or flags["release"], flags["evictions_per_minute"]
        daemon = Daemon(connect(ledger, monitor), ledger, monitor, decider, site, acts, limit)
        if flags["release"]:
            try:
                left = daemon.release()
            except (UnreachableError, RefusedError) as error:
                raise InputError(f"{error}; run --release again") from None
            say("Released." + f" Still on the hosts that it chose: {', '.join(left)}." * bool(left))
            return
        if flags["metrics_port"] is not None:
            monitor.publish(flags["metrics_host"], flags["metrics_port"])
        daemon.run(flags["interval"], flags["passes"])

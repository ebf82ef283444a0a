"""The options and the set-up that `serve slurm` and `serve kubernetes` share."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuyard.cli.arguments import POLICY
from gpuyard.cli.display import announce_compiling, say
from gpuyard.errors import InputError
from gpuyard.interrupts import run_as_service
from gpuyard.serve.consent import Evict

Policy = Annotated[str, typer.Option(metavar="P", help=POLICY)]
Timeout = Annotated[float, typer.Option(help="Seconds before fair share decides instead.")]
Scenario = Annotated[
    str | None, typer.Option(help="Schedule by this scenario's budgets, rules, limits and policy.")
]
State = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="For usage, journal and log; gpuyard-slurm or -kubernetes."),
]
Apply = Annotated[bool, typer.Option("--apply", help="Act. Without it, only log what it would do.")]
Release = Annotated[bool, typer.Option("--release", help="Undo the changes in force, and stop.")]
Interval = Annotated[float, typer.Option(min=0.05, max=300, help="Seconds between passes.")]
Passes = Annotated[int | None, typer.Option(min=1, help="Stop after this many.")]
Evictable = Annotated[
    Evict,
    typer.Option(help="Evict only jobs that opted in, also those that would come back, or all."),
]
Grace = Annotated[
    int, typer.Option(min=0, max=3600, help="Seconds that a victim gets to save its work.")
]
Evictions = Annotated[int, typer.Option(min=1, help="The most jobs to evict in any minute.")]
MetricsPort = Annotated[
    int | None, typer.Option(min=0, max=65535, help="The port for /metrics, /healthz and /readyz.")
]
MetricsHost = Annotated[str, typer.Option(help="The address for that port.")]
LogMb = Annotated[int, typer.Option(min=1, help="The most that the decision log's files hold.")]

HANDOVER_S = 60  # for the last leader to let go of the state
UNWINDING_S = 10  # for a daemon that is stopped to hand on its lease


def run_daemon(
    kind: str,
    connect: Callable[[Any, Any], Any],
    context: typer.Context,
    lead: Callable[[Any], contextlib.AbstractContextManager[Any]] | None = None,
) -> None:
    """`connect(ledger, monitor)` gives the cluster. `lead(monitor)` is entered before a daemon
    that acts opens its state, and blocks for as long as another replica leads."""
    from gpuyard.serve.cluster import RefusedError, UnreachableError
    from gpuyard.serve.daemon import Daemon
    from gpuyard.serve.ledger import FILE, Ledger
    from gpuyard.serve.monitoring import LOG, Monitor
    from gpuyard.serve.site import Site
    from gpuyard.serve.snapshots import Decider

    flags = context.params
    if flags["apply"] and flags["release"]:
        raise InputError("give --apply or --release, not both")
    folder, acts = Path(flags["state"] or f"gpuyard-{kind}"), flags["apply"] or flags["release"]
    if flags["release"] and not os.path.isfile(folder / FILE):
        raise InputError(f"{folder}: no journal is here; give the daemon's --state")
    # Backing out decides nothing, so a scenario that is refused must not stand in its way.
    scenario = None if flags["release"] else flags["scenario"]
    site = Site.of_scenario(scenario) if scenario else Site()
    if flags["apply"] and flags["grace"] < (grace := site.rules.grace_period):
        raise InputError(f"--grace: the scenario gives a victim {grace} s; give at least that")
    policy, source = flags["policy"], context.get_parameter_source("policy")
    if site.policy and source and source.name == "DEFAULT":
        policy = site.policy
    decider = Decider(policy, flags["timeout"])
    run_as_service()
    with contextlib.ExitStack() as opened, announce_compiling():
        monitor = Monitor(say, folder / LOG, flags["log_mb"])
        opened.callback(monitor.close)
        if not flags["release"]:
            if flags["metrics_port"] is not None:
                monitor.publish(flags["metrics_host"], flags["metrics_port"])
            decider.rehearse()
        run_as_service(UNWINDING_S)
        if lead and acts:
            opened.enter_context(lead(monitor))
        ledger = Ledger(folder, kind, wait=HANDOVER_S if lead and acts else 0)
        opened.callback(ledger.close)
        cluster = opened.enter_context(contextlib.closing(connect(ledger, monitor)))
        limit = flags["evictions_per_minute"]
        daemon = Daemon(cluster, ledger, monitor, decider, site, acts, limit, Evict(flags["evict"]))
        if not flags["release"]:
            daemon.run(flags["interval"], flags["passes"])
            return
        try:
            left = daemon.release()
        except (UnreachableError, RefusedError) as error:
            raise InputError(f"{error}; run --release again") from None
        say("Released." + f" Still on the hosts that it chose: {', '.join(left)}." * bool(left))

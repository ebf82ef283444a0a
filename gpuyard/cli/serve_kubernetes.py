"""`gpuyard serve kubernetes`."""

from pathlib import Path
from typing import Annotated

import typer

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
from gpuyard.errors import InputError, needs_extra
from gpuyard.serve.consent import Evict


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
    lease_namespace: Annotated[
        str, typer.Option(help="Where replicas keep the Lease that says which of them acts.")
    ] = "gpuyard",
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
    """Be the scheduler of the GPU pods that name it."""
    with needs_extra("serve"):
        from gpuyard.serve.kubernetes.api import Api
        from gpuyard.serve.kubernetes.lease import Lease
        from gpuyard.serve.kubernetes.scheduler import Kubernetes
    if apply and scheduler_name == "default-scheduler":
        raise InputError("--scheduler-name: those pods are another scheduler's, to shadow only")
    api = Api(kubeconfig)
    run_daemon(
        "kubernetes",
        lambda ledger, monitor: Kubernetes(
            api, ledger, monitor, scheduler_name, namespace, evict, grace
        ),
        context,
        Lease(api, lease_namespace, ".".join(filter(None, (scheduler_name, namespace)))).held,
    )

"""`gpuyard explain`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuyard.cli.arguments import POLICY
from gpuyard.cli.display import announce_compiling, say
from gpuyard.errors import InputError


def command(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="RUN", help="A folder from `simulate`; with --policy, or a scenario."
        ),
    ] = None,
    job: Annotated[str | None, typer.Option(metavar="ID", help="A job of that run.")] = None,
    policy: Annotated[str | None, typer.Option(metavar="P", help=POLICY)] = None,
    seed: Annotated[int, typer.Option(min=0, max=10**15, help="With --policy.")] = 0,
    seeds: Annotated[str, typer.Option(metavar="A:B", help="For its costs.")] = "1000000:1000005",
) -> None:
    """Say why a job waited or was evicted, or where a policy departs from fair share."""
    from gpuyard.explain import explain_job, explain_policy
    from gpuyard.explain.recording import read_recording

    with announce_compiling():
        if policy is not None and job is None:
            if source is not None and Path(source, "run.json").exists():
                say(
                    explain_policy(
                        policy, read_recording(Path(source)).run.scenario, seed=seed, seeds=seeds
                    )
                )
            else:
                say(explain_policy(policy, source or "ai2-256", seed=seed, seeds=seeds))
        elif source is not None and job is not None and policy is None:
            say(explain_job(source, job))
        else:
            raise InputError("give RUN --job ID, or else --policy P")

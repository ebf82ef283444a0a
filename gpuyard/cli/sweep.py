"""`gpuyard sweep`."""

from typing import Annotated

import typer

from gpuyard.cli.arguments import POLICY, SCENARIO, TEST_SEEDS, Changes, Out, Seeds, Threads, flag
from gpuyard.cli.display import runs_bar, say, show_table
from gpuyard.errors import InputError


def command(
    scenario: Annotated[str, typer.Argument(help=SCENARIO)],
    over: Annotated[
        str, typer.Argument(metavar="KEY=V1,V2,...", help="As in rules.max_min_runtime=1h,4h,8h.")
    ],
    out: Out,
    policy: Annotated[list[str] | None, flag(f"{POLICY} Repeat it for more.", metavar="P")] = None,
    measure: Annotated[list[str] | None, flag("A key of metrics.json to plot.")] = None,
    changes: Changes = None,
    seeds: Seeds = TEST_SEEDS,
    threads: Threads = None,
) -> None:
    """Plot raw measures as one value of a scenario varies, with the jobs kept the same."""
    from gpuyard.reports.wording import EXACT
    from gpuyard.scenarios import load_scenario, parse_changes
    from gpuyard.what_if import sweep, tables

    key, _, listed = over.partition("=")
    if not (key and listed):
        raise InputError(f"{over!r}: write KEY=V1,V2,..., as in rules.max_min_runtime=1h,4h,8h")
    values = [parse_changes([f"{key}={text}"])[key.strip()] for text in listed.split(",")]
    with runs_bar("Sweeping") as count:
        result = sweep(
            load_scenario(scenario, parse_changes(changes)),
            key.strip(),
            values,
            list(dict.fromkeys(policy or ())),
            measures=measure or (),
            seeds=seeds,
            out=out,
            threads=threads,
            progress=count,
        )
    show_table(scenario, *tables.sweep_rows(result))
    say(f"\n{EXACT}" * (result["estimates"] == "exact") + f"\nThe plot is {out / 'sweep.svg'}")

"""`gpuyard sweep`."""

from typing import Annotated, Any

import typer

from gpuyard.cli.arguments import (
    POLICY,
    SCENARIO,
    TEST_SEEDS,
    Changes,
    ObjectiveFlag,
    Out,
    Seeds,
    Threads,
    flag,
)
from gpuyard.cli.display import runs_bar, say, show_tables, show_verdict
from gpuyard.errors import InputError

SETTING = "KEY=V1,V2,..."


def command(
    scenario: Annotated[str, typer.Argument(help=SCENARIO)],
    over: Annotated[
        list[str],
        typer.Argument(
            metavar=f"{SETTING} [{SETTING}]",
            help="As in rules.max_min_runtime=1h,4h,8h or policy=fifo,slurm. Two make a grid.",
        ),
    ],
    out: Out,
    policy: Annotated[list[str] | None, flag(f"{POLICY} Repeat it for more.", metavar="P")] = None,
    measure: Annotated[
        list[str] | None, flag("cost, or a key of metrics.json, to plot. The first one decides.")
    ] = None,
    objective: ObjectiveFlag = None,
    today: Annotated[
        str | None, flag("The scenario to measure against; an import's today.yaml by default.")
    ] = None,
    changes: Changes = None,
    seeds: Seeds = TEST_SEEDS,
    threads: Threads = None,
) -> None:
    """Try several values of one setting, or two, against today's, and recommend one."""
    from gpuyard.scenarios import load_scenario, parse_changes
    from gpuyard.what_if import sweep
    from gpuyard.what_if.results import Sweep
    from gpuyard.what_if.sweep_tables import points_table
    from gpuyard.what_if.sweep_verdict import verdict_on

    first, *others = map(_parse_setting, over)
    if len(others) > 1:
        raise InputError(f"{over[2]!r}: a sweep takes one key, or two for a grid")
    with runs_bar("Sweeping") as count:
        found = sweep(
            load_scenario(scenario, parse_changes(changes)),
            *first,
            list(dict.fromkeys(policy or ())),
            second=others[0] if others else None,
            today=today,
            objective=objective or "cost",
            measures=measure or (),
            seeds=seeds,
            out=out,
            threads=threads,
            progress=count,
        )
    result = Sweep(**found)
    show_tables(points_table(result))
    show_verdict(verdict_on(result))
    say(f"\nThe report is {out / 'report.html'}, and the plot {out / 'sweep.svg'}")


def _parse_setting(text: str) -> tuple[str, list[Any]]:
    """A comma inside brackets, or between a baseline's options, does not end a value."""
    from gpuyard.scenarios import parse_changes

    key, _, listed = map(str.strip, text.partition("="))
    values: list[str] = []
    for piece in map(str.strip, listed.split(",")):
        last = values[-1] if values else ""
        is_open = sum(map(last.count, "[{")) > sum(map(last.count, "]}"))
        if is_open or ("=" in last and "=" in piece and ":" not in piece):
            values[-1] += f",{piece}"
        else:
            values.append(piece)
    if not (key and all(values)):
        raise InputError(f"{text!r}: write {SETTING}, as in rules.max_min_runtime=1h,4h,8h")
    return key, [parse_changes([f"{key}={value}"])[key] for value in dict.fromkeys(values)]

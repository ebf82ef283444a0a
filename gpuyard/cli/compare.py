"""`gpuyard compare`."""

import os
from typing import Annotated, Any

import typer

from gpuyard.cli.arguments import (
    TEST_SEEDS,
    Changes,
    Measures,
    ObjectiveFlag,
    Out,
    Seeds,
    Threads,
    flag,
)
from gpuyard.cli.display import runs_bar, say, show_table, show_verdict

MOST_TEAMS = 10
SIDE = "SCENARIO:P, or a scenario alone for its own policy."


def command(
    a: Annotated[str, typer.Argument(metavar="A.yaml:P", help=f"Before. {SIDE}")],
    b: Annotated[str, typer.Argument(metavar="B.yaml:Q", help=f"After. {SIDE}")],
    out: Out,
    changes: Changes = None,
    set_a: Annotated[list[str] | None, flag("Change A alone.", metavar="KEY=VALUE")] = None,
    set_b: Annotated[
        list[str] | None,
        flag("Change B alone, as in workload.load_scale=1.2.", metavar="KEY=VALUE"),
    ] = None,
    objective: ObjectiveFlag = None,
    measure: Measures = None,
    seeds: Seeds = TEST_SEEDS,
    threads: Threads = None,
) -> None:
    """Say what would change from A to B, for the cluster and for each team."""
    from gpuyard.scenarios import load_scenario, parse_changes
    from gpuyard.what_if import compare

    sides = [
        (load_scenario(scenario, parse_changes([*(changes or ()), *(own or ())])), policy)
        for (scenario, policy), own in ((_split(a), set_a), (_split(b), set_b))
    ]
    with runs_bar("Comparing") as count:
        result = compare(
            *sides,
            seeds=seeds,
            objective=objective or "cost",
            measures=measure or (),
            out=out,
            threads=threads,
            progress=count,
        )
    _show(result)
    say(f"\nThe report is {out / 'report.html'}")


def _show(stored: dict[str, Any]) -> None:
    from gpuyard.eval.teams import worst_hit_first
    from gpuyard.reports import teams
    from gpuyard.what_if import compare_tables as tables
    from gpuyard.what_if.compare_verdict import verdict_on
    from gpuyard.what_if.results import Comparison

    result = Comparison(**stored)
    say("\n".join([*tables.sides(result), f"Played: {tables.played(result)}"]))
    ordered = worst_hit_first(result.a.teams, result.b.teams)
    brief = [c for c in teams.columns_of(ordered) if c[0] == "wait_mean" or c[1] == "change"]
    made = [tables.measures(result), tables.recorded(result), tables.money(result)]
    made += [teams.team_table(ordered, brief, MOST_TEAMS, "")]
    made += [tables.guesses(result), tables.resuming(result)]
    for table in filter(None, made):
        show_table(table.title, table.headings, table.rows, table.text_columns)
    show_verdict(verdict_on(result))


def _split(side: str) -> tuple[str, str | None]:
    """A path may have colons, and so may a policy. The scenario is the first part that exists."""
    for at in [*(at for at, mark in enumerate(side) if mark == ":"), len(side)]:
        if at > 1 and os.path.exists(side[:at]):
            return side[:at], side[at + 1 :] or None
    scenario, _, policy = side.partition(":")
    return scenario, policy or None

"""`gpuyard compare`."""

import os
from typing import Annotated

import typer

from gpuyard.cli.arguments import TEST_SEEDS, Changes, Out, Seeds, Threads, flag
from gpuyard.cli.display import runs_bar, say, show_table

MOST_TEAMS = 20
SIDE = "SCENARIO:P, or a scenario alone for its own policy."


def command(
    a: Annotated[str, typer.Argument(metavar="A.yaml:P", help=f"Before. {SIDE}")],
    b: Annotated[str, typer.Argument(metavar="B.yaml:Q", help=f"After. {SIDE}")],
    out: Out,
    changes: Changes = None,
    set_a: Annotated[list[str] | None, flag("Change A alone.", metavar="KEY=VALUE")] = None,
    set_b: Annotated[list[str] | None, flag("Change B alone.", metavar="KEY=VALUE")] = None,
    seeds: Seeds = TEST_SEEDS,
    threads: Threads = None,
) -> None:
    """Run the same jobs under two sets of rules, and say what changes for each team."""
    from gpuyard.reports import wording
    from gpuyard.scenarios import load_scenario, parse_changes
    from gpuyard.what_if import compare, tables

    sides = [
        (load_scenario(scenario, parse_changes([*(changes or ()), *(own or ())])), policy)
        for (scenario, policy), own in ((_split(a), set_a), (_split(b), set_b))
    ]
    with runs_bar("Comparing") as count:
        result = compare(*sides, seeds=seeds, out=out, threads=threads, progress=count)
    show_table(
        "\n".join(tables.names(result)), ["", "A", "B", "Change"], tables.measure_rows(result)
    )
    if "recorded" in result:
        rows = wording.wait_rows(result["recorded"], [result[side]["metrics"] for side in "ab"])
        show_table("Against the log", ["", "recorded", "A", "B"], rows)
    teams = tables.team_rows(result)
    title = "Teams" if len(teams) <= MOST_TEAMS else f"The {MOST_TEAMS} largest teams"
    show_table(f"{title}, A -> B", tables.TEAM_HEADINGS, teams[:MOST_TEAMS])
    say("\n".join(["", *tables.verdicts(result), "", f"The report is {out / 'report.html'}"]))


def _split(side: str) -> tuple[str, str | None]:
    """A path may have colons, and so may a policy. The scenario is the first part that exists."""
    for at in [*(at for at, mark in enumerate(side) if mark == ":"), len(side)]:
        if at > 1 and os.path.exists(side[:at]):
            return side[:at], side[at + 1 :] or None
    scenario, _, policy = side.partition(":")
    return scenario, policy or None

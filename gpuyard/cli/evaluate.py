"""`gpuyard eval`."""

from typing import Annotated

import typer

from gpuyard.cli.arguments import (
    POLICY,
    SCENARIO,
    TEST_SEEDS,
    Changes,
    Measures,
    ObjectiveFlag,
    Out,
    Ray,
    Seeds,
    Threads,
)
from gpuyard.cli.display import runs_bar, say, show_results


def command(
    scenarios: Annotated[list[str], typer.Argument(metavar="SCENARIO...", help=SCENARIO)],
    policy: Annotated[list[str], typer.Option(metavar="P", help=f"{POLICY} Repeat it for more.")],
    out: Out,
    seeds: Seeds = TEST_SEEDS,
    objective: ObjectiveFlag = None,
    measure: Measures = None,
    changes: Changes = None,
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """Compare policies with fair share on the same jobs: a table, results.json and report.html."""
    from gpuyard.evaluation import evaluate
    from gpuyard.scenarios import load_scenario, parse_changes

    with runs_bar("Evaluating") as count:
        results = evaluate(
            [load_scenario(name, parse_changes(changes)) for name in scenarios],
            list(dict.fromkeys(policy)),
            seeds=seeds,
            objective=objective or "cost",
            measures=measure or (),
            out=out,
            threads=threads,
            ray=ray,
            progress=count,
        )
    show_results(results)
    say(f"\nThe report is {out / 'report.html'}")

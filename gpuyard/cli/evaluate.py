"""`gpuyard eval`."""

from typing import Annotated, Any

import typer

from gpuyard.cli.arguments import POLICY, SCENARIO, Out, Ray, Threads
from gpuyard.cli.display import runs_bar, say, show_table


def command(
    scenarios: Annotated[list[str], typer.Argument(metavar="SCENARIO...", help=SCENARIO)],
    policy: Annotated[list[str], typer.Option(metavar="P", help=f"{POLICY} Repeat it for more.")],
    out: Out,
    seeds: Annotated[str, typer.Option(metavar="A:B", help="B is excluded.")] = "1000000:1000020",
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """Compare policies with fair share on the same jobs: a table, results.json and report.html."""
    from gpuyard.eval.comparison import evaluate

    with runs_bar("Evaluating") as count:
        results = evaluate(
            scenarios,
            list(dict.fromkeys(policy)),
            seeds=seeds,
            out=out,
            threads=threads,
            ray=ray,
            progress=count,
        )
    _show(results)
    say(f"\nThe report is {out / 'report.html'}")


def _show(results: dict[str, Any]) -> None:
    from gpuyard.eval import wording

    for entries in wording.by_scenario(results):
        rows = [
            *wording.cost_rows(entries),
            *(
                [term.label, *(wording.shown(key, entry["metrics"][key]) for entry in entries)]
                for key, term in wording.TERMS.items()
            ),
        ]
        title = f"{entries[0]['scenario']}, {len(results['seeds'])} seeds"
        show_table(title, ["", *(entry["policy"] for entry in entries)], rows)
        say()
        for line in [*map(wording.verdict, entries[1:]), *wording.caveats(entries[0])]:
            say(line)

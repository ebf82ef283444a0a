"""`gpuyard eval`."""

from typing import Annotated, Any

import typer

from gpuyard.cli.arguments import POLICY, SCENARIO, TEST_SEEDS, Changes, Out, Ray, Seeds, Threads
from gpuyard.cli.display import runs_bar, say, show_table


def command(
    scenarios: Annotated[list[str], typer.Argument(metavar="SCENARIO...", help=SCENARIO)],
    policy: Annotated[list[str], typer.Option(metavar="P", help=f"{POLICY} Repeat it for more.")],
    out: Out,
    seeds: Seeds = TEST_SEEDS,
    changes: Changes = None,
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """Compare policies with fair share on the same jobs: a table, results.json and report.html."""
    from gpuyard.reports.evaluation import evaluate
    from gpuyard.scenarios import load_scenario, parse_changes

    with runs_bar("Evaluating") as count:
        results = evaluate(
            [load_scenario(name, parse_changes(changes)) for name in scenarios],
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
    from gpuyard.reports import wording

    for entries in wording.by_scenario(results):
        rows = [
            *wording.cost_rows(entries),
            *(
                [term.label, *(wording.shown(key, entry["metrics"][key]) for entry in entries)]
                for key, term in wording.terms_for(*(e["metrics"] for e in entries)).items()
            ),
        ]
        title = f"{entries[0]['scenario']}, {len(results['seeds'])} seeds"
        show_table(title, ["", *(entry["policy"] for entry in entries)], rows)
        if "recorded" in entries[0]:
            rows = wording.wait_rows(
                entries[0]["recorded"], [entry["metrics"] for entry in entries]
            )
            show_table("Against the log", ["", "recorded", *(e["policy"] for e in entries)], rows)
        say()
        for line in [*map(wording.verdict, entries[1:]), *wording.caveats(entries[0])]:
            say(line)

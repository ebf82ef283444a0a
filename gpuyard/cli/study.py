"""`gpuyard study`."""

from typing import Annotated

import typer

from gpuyard.cli.arguments import Out, Seeds, Threads
from gpuyard.cli.display import runs_bar, say, show_table


def command(
    name: Annotated[str, typer.Argument(help="ai2, dharma, cheating or protection.")],
    out: Out,
    seeds: Seeds = "1000000:1000010",
    threads: Threads = None,
) -> None:
    """Run one of the fixed studies, and write its table and its plot."""
    from gpuyard.studies.runner import caption, run_study, table

    with runs_bar("Studying") as count:
        result = run_study(name, out, seeds, threads, count)
    show_table(result["title"], *table(result))
    say(f"\n{caption(result)}\nThe plot is {out / 'study.svg'}")
